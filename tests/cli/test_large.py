"""Real and large input, in the shipped build."""

import gzip
import json
import os
import pathlib
import re
import resource
import subprocess

from harness import PIPE, SIFTKV, CommandTest, as_lines

WORDS = "/usr/share/dict/american-english-insane"


class Large(CommandTest):
    def test_half_of_a_word_list_is_found_exactly(self):
        words = pathlib.Path(WORDS).read_bytes().splitlines()
        self.assertGreater(len(words), 600000)
        half = as_lines(words[::2])
        self.siftkv("load", "db", stdin=half)
        # Not assertEqual, which would take minutes to describe a difference.
        self.assertTrue(self.siftkv("has", "db", WORDS) == half)
        self.assertTrue(self.siftkv("has", "db", WORDS, "--no-filters") == half)
        self.assertTrue(self.siftkv("dedup", "db", WORDS) == as_lines(words[1::2]))
        self.siftkv("has", "db", WORDS, "--absent", status=1)

    def test_a_budget_bounds_the_filters_and_changes_no_answer(self):
        def loaded_kib():
            size, unit = re.search(r"([\d.]+) (.)iB of filters and indexes", self.said).groups()
            return float(size) * {"K": 1, "M": 1024}[unit]

        words = pathlib.Path(WORDS).read_bytes().splitlines()
        half = as_lines(words[::2])
        self.siftkv("load", "db", "--bits-per-key", "64", stdin=half)
        self.assertTrue(self.siftkv("has", "db", WORDS, "--stats") == half)
        self.assertGreater(loaded_kib(), 2048)
        self.assertTrue(self.siftkv("has", "db", WORDS, "--stats", "--filter-budget-mib=1") == half)
        self.assertLessEqual(loaded_kib(), 1024)
        self.assertTrue(
            self.siftkv("dedup", "db", WORDS, "--filter-budget-mib=1") == as_lines(words[1::2]))

    def test_a_small_archive_of_an_endless_record_is_refused_in_bounded_memory(self):
        def limit_memory():
            resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))

        self.fill({b"a": b""})
        for start, filler, words, cause in [
            (b"", b"x", "has db", "line is longer than the limit of 67,108,864"),
            (b"", b"x", "load db --format hosts", "line is longer"),
            (b'{"a":"', b"x", "dedup db --format jsonl --key-field a", "line is longer"),
            (b'a,"', b"x\n" * 32 + b"y" * 960, "has db --format csv", "row is longer"),
            (b"a", b",", "load db --format csv", "more fields than the limit"),
        ]:
            with self.subTest(words):
                bomb = gzip.compress(start) + gzip.compress(filler * (2**22 // len(filler))) * 1000
                self.fails(cause, *words.split(), stdin=bomb, preexec_fn=limit_memory)

    def test_stats_fits_a_screen_with_many_files(self):
        with subprocess.Popen(["seq", "-f", "%.0f" + "x" * 64, "3600000"], stdout=PIPE) as keys:
            subprocess.run([SIFTKV, "load", "db", "--quiet"], stdin=keys.stdout, check=True)
        self.siftkv("put", "db", "a", "b")
        self.assertGreater(json.loads(self.siftkv("stats", "db", "--json"))["file_count"], 7)
        lines = self.siftkv("stats", "db").decode().splitlines()
        self.assertLess(len(lines), 24)
        self.assertLessEqual(max(map(len, lines)), 80)
        self.assertRegex(lines[2], "^run 0 .* 3,600,000 ")
        self.assertNotIn(".table", "".join(lines))

    def test_a_store_is_mapped_for_a_long_list_and_a_cut_file_is_still_an_error(self):
        keys = [b"%0200d" % (i * 7919**20) + b"x" * 200 for i in range(150000)]
        pathlib.Path("list").write_bytes(as_lines(keys))
        self.siftkv("load", "db", "list")
        self.assertTrue(self.siftkv("has", "db", "list") == as_lines(keys))
        process = self.start("has", "db", "list")
        self.read_until(process.stdout.fileno(), b"\n")  # and now it waits for us to read on
        self.assertIn(".table", pathlib.Path(f"/proc/{process.pid}/maps").read_text())
        for table in pathlib.Path("db").glob("*.table"):
            os.truncate(table, 0)
        self.assertIn(b"cut short", process.communicate()[1])
        self.assertEqual(process.returncode, 2)

    def test_an_endless_value_is_refused_at_the_limit(self):
        process = self.start("load", "db", "--format", "tsv")
        process.stdin.write(b"key\t")
        with self.assertRaises(BrokenPipeError):
            for _ in range(258):
                process.stdin.write(b"v" * 2**20)
        self.assertIn(b"line 1: the field is longer than the limit", process.stderr.read())
        self.assertEqual(process.wait(), 2)
