"""Runs the command in a scratch folder."""

import os
import pathlib
import select
import signal
import subprocess
import tempfile
import time
import unittest

SIFTKV = os.environ["SIFTKV"]
SOURCE = pathlib.Path(__file__).resolve().parents[2]
DEADLINE_SECONDS = 120  # only ever reached by a test that has failed
PIPE = subprocess.PIPE

# A sanitizer's report must not pass for the exit status 1 of "nothing found".
for sanitizer in "ASAN", "UBSAN", "TSAN":
    os.environ[f"{sanitizer}_OPTIONS"] = "exitcode=99"


def as_lines(keys):
    return b"".join(key + b"\n" for key in keys)


def as_ldb(entries):
    lines = [f"0x{key.hex().upper()} ==> 0x{entries[key].hex().upper()}\n"
             for key in sorted(entries)]
    return f"{''.join(lines)}Keys in range: {len(entries)}\n".encode()


def numbered(count):
    return [b"key%07d" % i for i in range(count)]


class CommandTest(unittest.TestCase):
    said = ""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="siftkv-cli-")
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def siftkv(self, *words, stdin=b"", status=0, stdout=PIPE, **options):
        """Checks the exit status, keeps the messages in self.said and returns the output."""
        done = subprocess.run([SIFTKV, *words], input=stdin, stdout=stdout, stderr=PIPE,
                              timeout=DEADLINE_SECONDS, **options)
        self.said = done.stderr.decode(errors="replace")
        self.assertEqual(done.returncode, status, f"{words}: {self.said}")
        return done.stdout

    def fails(self, pattern, *words, **options):
        output = self.siftkv(*words, status=2, **options)
        self.assertRegex(self.said, "^siftkv: .*" + pattern)
        return output

    def start(self, *words, **options):
        options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "bufsize": 0, **options}
        process = self.enterContext(subprocess.Popen([SIFTKV, *words], **options))
        self.addCleanup(process.kill)
        return process

    def start_interruptible(self, *words, **options):
        return self.start(*words, **options,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def start_script(self, script, **variables):
        """Starts bash with the command on its path."""
        path = os.path.dirname(SIFTKV) + os.pathsep + os.environ["PATH"]
        process = self.enterContext(subprocess.Popen(
            ["bash", "-c", script], env={**os.environ, "PATH": path, **variables},
            stdin=subprocess.DEVNULL, stdout=PIPE, stderr=PIPE))
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        """As siftkv(), for a process that was started."""
        output, said = process.communicate(timeout=DEADLINE_SECONDS)
        self.said = said.decode(errors="replace")
        self.assertEqual(process.returncode, status, f"{process.args}: {self.said}")
        return output

    def wait_until(self, condition):
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.0002)

    def enterContext(self, manager):  # unittest has this only from Python 3.11
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def read_until(self, descriptor, ending):
        text = b""
        while ending not in text:
            self.assertTrue(select.select([descriptor], [], [], DEADLINE_SECONDS)[0], text)
            more = os.read(descriptor, 65536)
            self.assertTrue(more, text)
            text += more
        return text

    def ask(self, process, lines, answer):
        """Writes to a running command, which must answer while its input is still open."""
        process.stdin.write(lines)
        self.assertEqual(self.read_until(process.stdout.fileno(), answer), answer)

    def fill(self, entries, store="db"):
        self.siftkv("load", store, "--format", "ldb", stdin=as_ldb(entries))

    def contents(self, store="db"):
        """Leaves self.said to the command before."""
        said = self.said
        lines = self.siftkv("dump", store, "--format", "ldb").decode().splitlines()[:-1]
        self.said = said
        pairs = (line.split(" ==> ") for line in lines)
        return {bytes.fromhex(key[2:]): bytes.fromhex(value[2:]) for key, value in pairs}

    def loads(self, text, flags, expected):
        with self.subTest(text=text[:80], flags=flags):
            self.siftkv("load", "db", "--replace", "--allow-empty", *flags.split(), stdin=text)
            self.assertEqual(self.contents(), expected)

    def refuses(self, text, flags, pattern):
        with self.subTest(text=text[:80], flags=flags):
            self.fails(pattern, "load", "new", *flags.split(), stdin=text)
            self.assertFalse(os.path.exists("new"))
