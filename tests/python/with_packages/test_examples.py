"""The programs in docs/examples/python and the documents' code, run as a user would."""

import itertools
import os
import random
import re
import signal
import socket
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

from harness import ROOT, StoreTest

EXAMPLES = ROOT / "docs/examples/python"


def random_lines(seed, count):
    chance = random.Random(seed)
    return [b"%040d\n" % chance.randrange(count) for _ in range(count)]


class ExampleTest(StoreTest):
    def run_example(self, name, *arguments, status=0):
        done = subprocess.run([sys.executable, EXAMPLES / name, *arguments], cwd=self.folder,
                              capture_output=True, text=True, timeout=200)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout


class DocumentsTest(StoreTest):
    def test_they_print_what_their_comments_say(self):
        for name in ("README.md", "docs/python.md"):
            code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.DOTALL))
            expected = re.findall(r"print\(.*\) +# (.*)", code)
            self.assertTrue(expected, name)
            self.assertEqual(self.run_program(code).splitlines(), expected)


# Runs dedup_file.py, and kills it at the Nth of its own calls into C that could touch a file.
KILLED_DEDUP = """
    import os, runpy, sys
    left = {count}

    def watch(frame, event, function):
        global left
        if event == "c_return" and function.__name__ in (
                "_add_many", "_get_or_put", "truncate", "writelines", "flush", "_write"):
            if (left := left - 1) == 0:
                os.kill(os.getpid(), 9)

    sys.argv[1:] = ["db{count}", "input", "output{count}"]
    sys.setprofile(watch)
    runpy.run_path({path!r}, run_name="__main__")
    """


class DedupFileTest(ExampleTest):
    def test_a_kill_at_any_step_loses_and_doubles_nothing(self):
        lines = random_lines(1, 30_000)  # two batches
        (self.folder / "input").write_bytes(b"".join(lines)[:-1])
        expected = b"there before\n" + b"".join(dict.fromkeys(lines))
        for count in range(1, 9):
            output = self.folder / f"output{count}"
            output.write_bytes(b"there before\n")
            program = KILLED_DEDUP.format(count=count, path=str(EXAMPLES / "dedup_file.py"))
            self.run_program(program, status=-signal.SIGKILL)
            self.run_example("dedup_file.py", f"db{count}", "input", output)
            self.assertTrue(output.read_bytes() == expected, count)

    def test_an_output_that_has_shrunk_is_refused(self):
        (self.folder / "input").write_bytes(b"a\n")
        self.run_example("dedup_file.py", "db", "input", "output")
        self.assertIn("but 2 were written",
                      self.run_example("dedup_file.py", "db", "input", "other", status=1))


class PoolTest(ExampleTest):
    def test_of_equal_files_one_is_the_original_in_every_run(self):
        files = self.folder / "files"
        files.mkdir()
        for number in range(300):
            (files / str(number)).write_text(str(number % 100))
        runs = [sorted(self.run_example("pool.py", "db", "files").splitlines()) for _ in range(2)]
        self.assertEqual(runs[0], runs[1])
        originals = dict(map(int, re.findall(r"/(\d+)(?= |$)", line)) for line in runs[0])
        self.assertEqual(len(originals), 200)
        for copy, original in originals.items():
            self.assertTrue(copy % 100 == original % 100 and original not in originals)


class GunicornTest(ExampleTest):
    def start(self, *options):
        with socket.socket(socket.AF_UNIX) as listener:  # so that requests may come at once
            listener.bind(str(self.folder / "app.sock"))
            listener.listen(64)
            server = subprocess.Popen(
                [sys.executable, "-m", "gunicorn", "--workers", "4", "--pythonpath", EXAMPLES,
                 "--bind", f"fd://{listener.fileno()}", *options, "replay_guard:app"],
                cwd=self.folder, pass_fds=[listener.fileno()], stderr=subprocess.PIPE, text=True)
        self.enterContext(server)
        self.addCleanup(server.terminate)
        return server

    def post(self, token):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(100)
            connection.connect(str(self.folder / "app.sock"))
            connection.sendall(f"POST / HTTP/1.0\r\nToken: {token}\r\n\r\n".encode())
            with connection.makefile() as response:
                return int(response.read().split()[1])

    def check_through_reloads(self, *options):
        server, log, is_done = self.start(*options), [], threading.Event()

        def await_workers():
            boot_count = 0
            while boot_count < 4:
                log.append(server.stderr.readline())
                self.assertTrue(log[-1], "".join(log))
                boot_count += "Booting worker" in log[-1]

        def send_tokens():  # each sender has the same ones, so they race
            return [self.post(number) for number in
                    itertools.takewhile(lambda _: not is_done.is_set(), itertools.count())]

        with ThreadPoolExecutor(4) as threads:
            senders = [threads.submit(send_tokens) for _ in range(4)]
            try:
                for generation in range(4):
                    if generation > 0:
                        os.kill(server.pid, signal.SIGHUP)
                    await_workers()
                    for number in range(100):
                        self.assertEqual(self.post(f"{generation}/{number}"), 200)
                        self.assertEqual(self.post(f"0/{number}"), 409)
            finally:
                is_done.set()
        self.assertEqual(self.post(""), 400)
        answers = list(itertools.zip_longest(*(each.result() for each in senders), fillvalue=409))
        self.assertEqual({tuple(sorted(each)) for each in answers}, {(200, 409, 409, 409)})
        server.terminate()
        self.assertNotRegex("".join(log) + server.stderr.read(), "Traceback|siftkv")
        self.assertEqual(len(self.open("tokens.db")), len(answers) + 400)

    def test_each_token_is_accepted_once(self):
        self.check_through_reloads()

    def test_each_token_is_accepted_once_with_preload(self):
        self.check_through_reloads("--preload")


class DaskTest(ExampleTest):
    def test_each_line_comes_out_once_over_runs_and_reruns(self):
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        from distributed import LocalCluster
        cluster = self.enterContext(LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None,
            local_directory=self.folder, silence_logs=50))
        days = {f"day{number}": random_lines(number, 3000) for number in range(3)}
        for name, lines in days.items():
            (self.folder / name).write_bytes(b"".join(lines))
        command = ("dask_shards.py", cluster.scheduler_address, "stores", "output")
        first = set(days["day0"] + days["day1"])
        self.assertEqual(self.run_example(*command, "day0", "day1"), f"{len(first)} new lines\n")
        self.run_example(*command, "day1", "day2")
        written = [line for path in (self.folder / "output").iterdir()
                   for line in path.read_bytes().splitlines(keepends=True)]
        self.assertTrue(sorted(written) == sorted(first | set(days["day2"])))
        shards = [set(self.open(f"stores/{name}", read_only=True)) - {b"shard"} for name in "01"]
        self.assertTrue(all(shards) and not shards[0] & shards[1])

        cluster.scale(1)
        cluster.sync(cluster._correct_state)
        self.assertIn("the workers have changed", self.run_example(*command, "day0", status=1))
