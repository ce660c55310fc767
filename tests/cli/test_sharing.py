"""Several commands that write one store at the same time."""

import pathlib
import random
import signal
import subprocess

from harness import CommandTest, as_lines, numbered


class Sharing(CommandTest):
    def start_sharer(self):
        """As tail -f | siftkv dedup --shared, with the store open."""
        process = self.start_interruptible("dedup", "db", "--shared")
        self.ask(process, b"first\n", b"first\n")
        return process

    def test_parallel_runs_print_each_record_once_and_whole(self):
        chance = random.Random(1)
        rows = [key + b"\t" + key * chance.choice([1] * 200 + [1000]) for key in numbered(8000)]
        for number in range(8):
            pathlib.Path(f"part{number}").write_bytes(as_lines(chance.sample(rows, 4000)))
        pathlib.Path("part8").write_bytes(as_lines(rows))
        xargs = "ls part* | xargs -n 1 -P 4 siftkv dedup $db --shared --format tsv"
        for store, script in ("piped", xargs), ("filed", xargs + " > out; s=$?; cat out; exit $s"):
            process = self.start_script(script, db=store)
            printed, said = process.communicate()
            self.assertEqual(said, b"")
            self.assertIn(process.returncode, (0, 123))  # 123 if a run had nothing new
            self.assertTrue(sorted(printed.splitlines()) == rows)
            self.assertTrue(list(self.contents(store)) == numbered(8000))

    def test_other_commands_join_and_the_sharer_sees_what_they_did(self):
        sharer = self.start_sharer()
        self.fill({b"imported": b""}, "other")
        self.siftkv("export-lmdb", "other", "env")
        for flags in [], ["--shared"]:
            for words in "delete db first", "delete db --prefix f", "load db --replace":
                self.siftkv(*words.split(), *flags, stdin=b"loaded\n")
                self.ask(sharer, b"first\n", b"first\n")
            for words in "put db put v", "import-lmdb db env", "compact db":
                self.siftkv(*words.split(), *flags)
            self.siftkv("put", "db", "first", "v", "--if-absent", *flags, status=1)
            new = b"new%d\n" % len(flags)
            self.ask(sharer, b"loaded\nput\nimported\nfirst\n" + new, new)
        self.finish(sharer)
        self.siftkv("verify", "db")

    def test_dedup_and_repair_never_join_and_nobody_joins_an_exclusive_writer(self):
        sharer = self.start_sharer()
        self.fails("locked by another writer.*--shared", "dedup", "db", stdin=b"a\n")
        self.assertEqual(self.siftkv("dedup", "db", "--shared", stdin=b"a\nfirst\n"), b"a\n")
        for words in "dedup db --output out", "repair db":
            self.fails("locked by another writer[^,]*$", *words.split())
        self.fails("no option '--shared'", "repair", "db", "--shared")
        self.finish(sharer)

        holder = self.start("dedup", "db")
        self.ask(holder, b"b\n", b"b\n")
        self.fails("start that writer with --shared", "put", "db", "c", "", "--shared")
        waiting = self.start("put", "db", "c", "", "--shared", "--wait", "1h")
        self.finish(holder)
        self.finish(waiting)
        self.assertEqual(list(self.contents()), [b"a", b"b", b"c", b"first"])

    def test_one_that_shares_or_joins_never_removes_the_store(self):
        self.fails("line 1", "load", "db", "--hex", "--shared", stdin=b"zz\n")
        self.assertEqual(self.contents(), {})
        sharer = self.start("dedup", "db", "--shared", "--format", "csv", "--header")
        self.ask(sharer, b"id\n", b"id\n")
        self.fails("line 1", "load", "db", "--hex", stdin=b"zz\n")
        self.ask(sharer, b"a\n", b"a\n")
        self.assertEqual(list(self.contents()), [b"a"])

    def test_a_kill_loses_at_most_one_small_batch_and_repeats_nothing(self):
        keys = numbered(30000)
        pathlib.Path("list").write_bytes(as_lines(keys))
        survivor, process = self.start_sharer(), self.start("dedup", "db", "list", "--shared")
        printed = self.read_until(process.stdout.fileno(), b"key0009000\n")
        process.kill()
        printed += self.finish(process, -signal.SIGKILL)
        self.ask(survivor, b"key0009000\nlast\n", b"last\n")
        lines = (printed + self.siftkv("dedup", "db", "list", "--shared")).splitlines()
        self.assertEqual(len(lines), len(set(lines)))
        self.assertLessEqual(set(lines), set(keys))
        self.assertGreaterEqual(len(lines), len(keys) - 64)

    def test_ctrl_c_ends_a_wait_for_a_process_that_is_stopped(self):
        waiting = self.start_sharer()
        [log] = pathlib.Path("db").resolve().glob("*.wal")
        # The tracer holds this one just before it writes to the log, and so with the write lock.
        frozen = self.start_script(
            "exec strace -P $log -e trace=/^pwrite -e inject=/^pwrite:delay_enter=1000s "
            "siftkv dedup db --shared <<< second", log=str(log))
        self.read_until(frozen.stderr.fileno(), b"pwrite")

        waiting.stdin.write(b"held up\n")
        joining = self.start_interruptible("put", "db", "held up too", "")
        self.siftkv("get", "db", "first")  # lookups never wait
        for process in waiting, joining:
            with self.assertRaises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(signal.SIGINT)
            self.assertEqual((self.finish(process, -signal.SIGINT), self.said), (b"", ""))
        frozen.kill()  # the tracer, so that the command goes on
        self.assertEqual(self.finish(frozen, -signal.SIGKILL), b"second\n")
        self.assertEqual(list(self.contents()), [b"first", b"second"])
