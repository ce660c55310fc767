"""What dedup promises when it is stopped, killed or out of room."""

import fcntl
import gzip
import os
import pathlib
import random
import resource
import signal
import subprocess

from harness import DEADLINE_SECONDS, SIFTKV, CommandTest, as_lines, numbered

OUT = pathlib.Path("out")


def size_limit(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


class Stops(CommandTest):
    def test_a_stop_remembers_exactly_what_was_printed(self):
        keys = numbered(30000)  # several times what a pipe holds
        pathlib.Path("list").write_bytes(as_lines(keys))
        for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            for flags in [], ["--shared"]:
                store = f"db{stop}{len(flags)}"
                process = self.start_interruptible("dedup", store, "list", *flags)
                printed = self.read_until(process.stdout.fileno(), b"key0009000\n")
                process.send_signal(stop)
                self.assertEqual(process.wait(), -stop)
                printed += process.stdout.read()
                self.assertTrue(printed == as_lines(self.contents(store)))
                self.assertTrue(printed + self.siftkv("dedup", store, "list") == as_lines(keys))

    def test_a_stop_finishes_a_record_that_is_larger_than_the_pipe(self):
        rows = [key + b"\t" + b"v" * 200000 for key in numbered(20)]
        pathlib.Path("list").write_bytes(as_lines(rows))
        process = self.start("dedup", "db", "list", "--format", "tsv")
        printed = self.read_until(process.stdout.fileno(), b"\t")
        process.terminate()
        printed += self.finish(process, -signal.SIGTERM)
        self.assertTrue(printed == as_lines(rows[:len(self.contents())]))

    def test_a_failed_write_forgets_the_records_that_are_not_whole(self):
        keys = numbered(100)
        for flags in [], ["--shared"]:
            store = f"db{len(flags)}"
            with open("out", "wb") as output:
                output.seek((1 << 20) - len(as_lines(keys[:70])) - 3)
                self.fails("too large", "dedup", store, *flags, stdin=as_lines(keys), stdout=output,
                           **size_limit(1 << 20))
            self.assertEqual(list(self.contents(store)), keys[:70])


class Output(CommandTest):
    def append(self, text, *flags, status=0, output="out"):
        self.assertEqual(
            self.siftkv("dedup", "db", "--output", output, *flags, stdin=text, status=status), b"")

    def tear(self, text, *flags):
        """Leaves `out` with the first three bytes of the new records, as a kill could."""
        OUT.write_bytes(b"x" * 65535 + b"\n")
        self.fails("cannot write to out", "dedup", "db", "--output", "out", *flags, stdin=text,
                   **size_limit(65536 + 3))
        self.assertEqual(OUT.read_bytes()[65536:], text[:3])

    def test_random_kills_never_lose_double_or_tear_a_record(self):
        chance = random.Random(1)
        rows = [b'%d,"%d\n%s"' % (chance.randrange(30000), i, b"v" * chance.randrange(99))
                for i in range(40000)]
        names = [b":: a%d.example b%d.example c%d.example" % (i, i, i) for i in range(20000)]
        first_rows = {}
        for row in rows:
            first_rows.setdefault(row.split(b",")[0], row)
        for flags, records, expected, key_count in [
            ("--format csv --key-column id --value-column 2", [b"id,text", *rows],
             [b"id,text", *first_rows.values()], len(first_rows)),
            ("--format hosts", names, names, 3 * len(names)),
        ]:
            store, expected = flags.split()[1], as_lines(expected)
            pathlib.Path("list").write_bytes(as_lines(records))
            OUT.write_bytes(b"")
            words, kill_count = ["dedup", store, "list", "--output", "out", *flags.split()], 0
            while OUT.stat().st_size < len(expected):
                goal = OUT.stat().st_size + chance.randrange(-20000, 200000)
                process = self.start(*words)
                self.wait_until(lambda: OUT.stat().st_size > goal or process.poll() is not None)
                process.kill()
                self.assertEqual(process.communicate()[1], b"")
                kill_count += process.returncode == -signal.SIGKILL
                self.assertTrue(expected.startswith(OUT.read_bytes()))
            self.siftkv(*words, status=1)
            self.assertTrue(OUT.read_bytes() == expected)
            self.assertEqual(int(self.siftkv("count", store)), key_count)
            self.assertGreater(kill_count, 0)

    def test_a_kill_before_any_call_that_changes_a_file_is_made_good(self):
        text = b"sep=;\nid;n\n" + b"".join(b"%d;%s\n" % (i, b"v" * 50000) for i in range(8))
        pathlib.Path("list").write_bytes(text)
        kill_count = 0
        for call in "write", "pwrite64", "ftruncate", "fdatasync", "fsync", "/^rename", "/^unlink":
            for number in range(1, 100):
                store = f"db{kill_count}-{number}"
                words = ["dedup", store, "list", "--format=csv", "--header", "--output=out"]
                tracer = ["strace", "-o", os.devnull, "-e", f"trace={call}",
                          "-e", f"inject={call}:signal=KILL:when={number}", SIFTKV]
                OUT.unlink(missing_ok=True)
                # The second run is killed too, perhaps while it makes good the first.
                runs = [subprocess.run([*tracer, *words], timeout=DEADLINE_SECONDS, env={
                    **os.environ, "LSAN_OPTIONS": "detect_leaks=0"}) for _ in range(2)]
                last = subprocess.run([SIFTKV, *words], capture_output=True)
                self.assertEqual(last.stderr, b"", (call, number))
                self.assertTrue(OUT.read_bytes() == text, (call, number))
                self.assertEqual(list(self.contents(store)), [b"%d" % i for i in range(8)])
                self.assertNotIn("dedup.journal", os.listdir(store))
                if runs[0].returncode != -signal.SIGKILL:
                    self.assertEqual(runs[0].returncode, 0)
                    break
                kill_count += 1
        self.assertGreater(kill_count, 10)

    def test_a_torn_batch_is_finished_whatever_the_next_input_and_output(self):
        for output in "out", "other":
            rows = f"{output} 1\tv\n{output} 2\tw\n"
            self.tear(rows.encode(), "--format=tsv", "--value-column=2")
            self.append(f"{output} 2\n".encode(), output=output, status=1)
            self.assertEqual(OUT.read_text()[65536:], rows)
            self.assertEqual(self.siftkv("get", "db", f"{output} 1"), b"v\n")
        self.assertEqual(pathlib.Path("other").read_bytes(), b"")

    def test_a_finished_batch_keeps_its_expiry(self):
        self.tear(b"brief\n", "--ttl", "1ms")
        self.append(b"lasting\n")
        self.assertEqual(OUT.read_bytes()[65536:], b"brief\nlasting\n")
        self.assertEqual(list(self.contents()), [b"lasting"])

    def test_a_file_that_was_changed_after_a_kill_is_left_alone_with_a_warning(self):
        for number, changed in enumerate([b"", b"x" * 65535 + b"\nmine\n"]):
            self.tear(b"record%d\n" % number)
            OUT.write_bytes(changed)
            self.append(b"record%d\n" % number)
            self.assertRegex(self.said, "warning: .*moved or changed")
            self.assertEqual(OUT.read_bytes(), changed + b"record%d\n" % number)

    def test_the_file_keeps_what_it_had_and_gets_one_header(self):
        flags = "--format", "csv", "--header"
        self.append(b"id\n", *flags, status=1)
        self.append(b"id\na\n", *flags)
        self.assertEqual(self.said, "")
        OUT.write_bytes(OUT.read_bytes() + b"mine")
        self.append(b"name\na\nb\n", *flags)
        self.assertRegex(self.said, "warning: out does not start with the header")
        self.assertEqual(OUT.read_bytes(), b"id\na\nmine\nb\n")
        self.assertEqual(list(self.contents()), [b"a", b"b"])

    def test_a_slow_pipe_is_answered_at_once_and_the_file_may_be_emptied(self):
        process = self.start("dedup", "db", "--output", "out")
        for text, new in (b"a\n", b"a\n"), (b"a\nb\n", b"b\n"):
            process.stdin.write(text)
            self.wait_until(lambda: OUT.exists() and OUT.read_bytes() == new)
            os.truncate(OUT, 0)
        self.finish(process)

    def test_what_cannot_keep_the_promise_is_refused(self):
        pathlib.Path("list").write_bytes(b"a\n")
        pathlib.Path("old.gz").write_bytes(gzip.compress(b"b\n"))
        os.mkfifo("pipe")
        with open("taken", "wb") as taken:
            fcntl.flock(taken, fcntl.LOCK_EX)
            for flags, cause in [("out --shared", "cannot go with --shared"), ("-", "regular file"),
                                 ("pipe", "regular file"), ("list", "the input too"),
                                 ("old.gz", "gzip archive"), ("no/out", "No such file"),
                                 ("taken", "another process")]:
                self.fails(cause, "dedup", "db", "list", "--output", *flags.split())
        self.assertEqual(set(os.listdir()), {"list", "old.gz", "pipe", "taken"})
