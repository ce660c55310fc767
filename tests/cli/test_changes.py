"""Data that changes: expiry, ranges and counts."""

import os
import time

from harness import DEADLINE_SECONDS, CommandTest

KEYS = [b"", b"a", b"ab", b"a\xff", b"b", b"c", b"\xff", b"\xff\0"]


class Expiry(CommandTest):
    def test_expired_keys_are_absent_for_every_command(self):
        self.siftkv("put", "db", "put", "1")
        for suffix, ttl in (b"", "1ms"), (b"-late", "7d"):
            self.siftkv("put", "db", b"put" + suffix, "2", "--ttl", ttl)
            self.siftkv("load", "db", "--ttl", ttl, stdin=b"load" + suffix)
            self.siftkv("dedup", "db", "--ttl", ttl, stdin=b"dedup" + suffix)
        # Three commands have run since the last short life began, which takes over a millisecond.
        self.assertEqual(list(self.contents()), [b"dedup-late", b"load-late", b"put-late"])
        self.assertEqual(self.siftkv("count", "db"), b"3\n")
        self.siftkv("get", "db", "put", status=1)
        self.siftkv("has", "db", stdin=b"put\nload\ndedup\n", status=1)
        self.assertEqual(self.siftkv("dedup", "db", stdin=b"dedup\ndedup-late\n"), b"dedup\n")
        self.siftkv("put", "db", "load", "3", "--if-absent")

    def test_repeats_do_not_extend_the_window(self):
        process = self.start("dedup", "db", "--ttl", "100ms")
        self.ask(process, b"a\n", b"a\n")
        deadline, number, output = time.monotonic() + DEADLINE_SECONDS, 0, b""
        while b"a\n" not in output:  # it is repeated without a pause until it passes again
            self.assertLess(time.monotonic(), deadline)
            number += 1
            process.stdin.write(b"a\n%d\n" % number)
            output = self.read_until(process.stdout.fileno(), b"%d\n" % number)

    def test_a_copy_that_drops_an_expiry_warns(self):
        self.siftkv("put", "db", "a", "")
        copies = "dump db", "dump db --format ldb", "export-lmdb db env"
        for words in copies:
            self.siftkv(*words.split())
            self.assertNotIn("warning", self.said)
        self.siftkv("load", "db", "--ttl", "1h", stdin=b"b\nc\n")
        self.siftkv("put", "db", "d", "", "--ttl", "1h")
        self.assertRegex(self.siftkv("stats", "db"), rb"with an expiry in the runs: [23]\.")
        for words in copies:
            self.siftkv(*words.split())
            self.assertRegex(self.said, "warning: .*expiry.* 3 keys")

    def test_a_bad_duration_changes_nothing(self):
        for duration, cause in [
            ("0s", "longer than zero"), ("-5m", "above zero"), ("90", "its unit"), ("", "its unit"),
            ("1.5h", "whole number"), ("5M", "15m"), ("1h30m", "15m"), (" 5m", "15m"), ("d", "7d"),
            ("365001d", "at most"), ("18446744073709551616ms", "at most"),
        ]:
            for words in "put db k v --ttl", "load db --ttl", "dedup db --ttl", "put db k v --wait":
                self.fails(f"{words.split()[-1]} .*{cause}", *words.split(), duration, stdin=b"k\n")
        self.assertEqual(os.listdir(), [])


class Ranges(CommandTest):
    def test_count_and_delete_take_the_same_keys(self):
        for flags, expected in [
            ("--prefix 61", KEYS[1:4]), ("--prefix ff", KEYS[6:]), ("--prefix 6", KEYS[1:6]),
            ("--from 6162 --to 63", KEYS[2:5]), ("--to 62", KEYS[:4]), ("--from 63", KEYS[5:]),
            ("--prefix 61 --from 6162", KEYS[2:4]), ("--prefix 61 --from 62", []),
            ("--from 62 --to 62", []),
        ]:
            with self.subTest(flags):
                self.fill(dict.fromkeys(KEYS, b""))
                flags = ["--hex-keys", *flags.split()]
                self.assertEqual(int(self.siftkv("count", "db", *flags)), len(expected))
                self.siftkv("delete", "db", *flags)
                self.assertEqual(list(self.contents()), [k for k in KEYS if k not in expected])
                self.assertEqual(int(self.siftkv("count", "db")), len(KEYS) - len(expected))

    def test_a_slip_deletes_nothing(self):
        self.fill(dict.fromkeys(KEYS, b""))
        for words, cause in [
            ("delete db", "needs KEY"), ("delete db --prefix=", "--prefix is empty"),
            ("delete db --from=", "--from is empty"), ("delete db --from a --to=", "--to is empty"),
            ("delete db --from c --to a", "--from is above --to"),
            ("count db --from c --to a", "--from is above --to"),
            ("delete db a --prefix a", "only one"), ("delete db --to c --keys-from -", "only one"),
            ("delete db a --format csv", "needs --keys-from"),
            ("delete db --hex --prefix 6g1", "hex digits"),
        ]:
            self.assertEqual(self.fails(cause, *words.split()), b"")
        self.assertEqual(list(self.contents()), KEYS)
