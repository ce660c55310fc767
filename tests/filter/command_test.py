"""siftkv filter size, build, query and info."""

import gzip
import os
import re
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SIFTKV = os.environ["SIFTKV"]
SMALL = "--items 1000 --rate 0.01"


def numbers(start, end):
    return b"".join(b"key-%d\n" % number for number in range(start, end))


class FilterCommands(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_filter(self, words, keys=b"", status=0, **options):
        result = subprocess.run([SIFTKV, "filter", *words.split()], input=keys, cwd=self.folder,
                                capture_output=True, timeout=60, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def fields(self, words):
        lines = self.run_filter(words).stdout.decode().splitlines()
        return dict(line.split(": ") for line in lines)

    def assert_refused(self, words, cause, keys=b"", **options):
        result = self.run_filter(words, keys, status=2, **options)
        self.assertIn(cause, result.stderr.decode())
        self.assertEqual(result.stdout, b"")

    def test_every_kind_builds_answers_and_describes_itself(self):
        for kind in "blocked", "classic", "counting", "guava", "bip37":
            named = f"--kind {kind}" * (kind in ("guava", "bip37"))
            built = self.run_filter(f"build f {SMALL} --kind {kind}", numbers(0, 1000))
            self.assertEqual(built.stdout + built.stderr, b"")
            asked = numbers(0, 6000)
            passed = self.run_filter(f"query f {named}", asked).stdout
            absent = self.run_filter(f"query f --absent {named}", asked).stdout
            self.assertTrue(passed.startswith(numbers(0, 1000)))
            self.assertAlmostEqual(passed.count(b"\n"), 1050, delta=30)
            self.assertEqual(sorted((passed + absent).split()), sorted(asked.split()))

            size, info = self.fields(f"size {SMALL} --kind {kind}"), self.fields(f"info f {named}")
            for name in "kind", "bits", "probes", "bytes", "file bytes":
                self.assertEqual(size[name], info[name])
            self.assertEqual(int(size["file bytes"]), (self.folder / "f").stat().st_size)
            self.assertAlmostEqual(int(info["estimated items"]), 1000, delta=40)

    def test_nothing_found_is_status_one(self):
        self.assertIn(b"no keys", self.run_filter(f"build f {SMALL}").stderr)
        self.run_filter("query f", b"a\n", status=1)
        self.run_filter("query f --absent", b"a\n")

    def test_the_bip37_values_of_bitcoin_core(self):
        items = (b"99108ad8ed9bb6274d3980bab5a85c048f0950c8\n"
                 b"b5a2c786d9ef4658287ced5914b37a1b4aa32eee\n"
                 b"b9300670b4c5366e95b2699e8b18bc75e5f729c5\n")
        words = "build - --items 3 --rate 0.01 --kind bip37 --hex --flags 1 --tweak"
        self.assertEqual(self.run_filter(f"{words} 0", items).stdout.hex(),
                         "03614e9b050000000000000001")
        self.assertEqual(self.run_filter(f"{words} 2147483649", items).stdout.hex(),
                         "03ce4299050000000100008001")

    def test_files_as_people_save_them_give_the_same_filter(self):
        clean = self.run_filter(f"build - {SMALL}", b"caf\xe9\n# b \n").stdout
        for keys in b"\xef\xbb\xbfcaf\xe9\r\n\r\n# b \r\n", b"\ncaf\xe9\n# b ":
            self.assertEqual(self.run_filter(f"build - {SMALL}", keys).stdout, clean)
        self.assertEqual(
            self.run_filter("build - --items 1000 --rate 1% --hex", b"636166E9\n23206220").stdout,
            clean)

    def test_too_many_keys_warn_with_the_rate_and_repeats_do_not(self):
        self.assertEqual(self.run_filter(f"build f {SMALL}", numbers(0, 1000) * 3).stderr, b"")
        for size, count in (SMALL, 1050), (SMALL, 20000), ("--items 1000 --rate 0.9", 5000):
            warning = self.run_filter(f"build f {size}", numbers(0, count)).stderr.decode()
            self.assertIn(f"{count:,} keys", warning)
            self.assertIn(f"rate is {self.fields('info f')['present rate']} ", warning)

    def test_a_low_rate_points_to_classic(self):
        self.assertIn(b"--kind classic", self.run_filter("size --items 99999 --rate 1e-6").stderr)
        self.assertEqual(self.run_filter("size --items 99999 --rate 0.001").stderr, b"")

    def test_bad_requests_name_the_cause(self):
        for words, cause in [
            ("size --items 5", "--rate or --bits"),
            ("size --items 5 --rate 1", "above 0 and below 1"),
            ("size --items 5 --rate nan", "above 0 and below 1"),
            ("size --items 5 --rate 0,01", "such as 0.01"),
            ("size --items -5 --rate 0.1", "whole number"),
            ("size --items 18446744073709551615 --rate 0.1", "no blocked filter"),
            (f"size {SMALL} --probes 9", "at most 8"),
            (f"build f {SMALL} --tweak 1", "--kind bip37"),
            (f"build f {SMALL} --kind guava --seed 1", "no seed"),
            (f"build missing/f {SMALL}", "No such file"),
            (f"build f missing {SMALL}", "No such file"),
            (f"build /dev/full {SMALL}", "No space"),
            ("info .", "directory"),
            ("info /dev/zero", "regular file"),
        ]:
            with self.subTest(words):
                self.assert_refused(words, cause)
        self.assertEqual(os.listdir(self.folder), [])

    def test_bad_files_name_the_cause(self):
        good = self.run_filter(f"build - {SMALL}", numbers(0, 100)).stdout
        guava = self.run_filter(f"build - {SMALL} --kind guava").stdout
        for content, cause in [
            (b"", "empty"),
            (numbers(0, 100), "not a siftkv filter"),
            (good[:-1], "cut short"),
            (good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
            (guava, "try --kind guava"),
        ]:
            (self.folder / "f").write_bytes(content)
            self.assert_refused("query f", cause, numbers(0, 100))
        (self.folder / "f").write_bytes(good)
        os.truncate(self.folder / "f", 1 << 36)
        self.assert_refused("info f", "too long")

    def test_a_failed_build_leaves_the_old_filter(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

        self.run_filter(f"build f {SMALL}", b"old\n")
        old = (self.folder / "f").read_bytes()
        self.assert_refused(f"build f {SMALL} --hex", "line 2", b"00\nzz\n")
        self.assert_refused(f"build f {SMALL}", "too large", b"new\n", preexec_fn=limit_file_size)
        self.assert_refused(f"build f ./f {SMALL}", "the input too")
        with subprocess.Popen([SIFTKV, "filter", "build", "f", *SMALL.split()], cwd=self.folder,
                              stdin=subprocess.PIPE) as build:
            build.stdin.write(numbers(0, 50000))  # more than a pipe holds, so it is under way
            build.stdin.flush()
            build.send_signal(signal.SIGTERM)
        self.assertEqual(build.returncode, -signal.SIGTERM)
        self.assertEqual(os.listdir(self.folder), ["f"])
        self.assertEqual((self.folder / "f").read_bytes(), old)

    def test_a_build_replaces_only_a_filter_and_only_from_a_list(self):
        (self.folder / "words").write_bytes(b"ant\nbee\n")
        self.run_filter(f"build f words {SMALL}")
        old = (self.folder / "f").read_bytes()
        self.assert_refused(f"build words f {SMALL}", "--force")
        self.assert_refused(f"build f {SMALL}", "--allow-empty", b"\n")
        self.assert_refused(f"build f {SMALL}", "--force", b"<html>\n")
        self.assert_refused(f"build f {SMALL}", "cut short", gzip.compress(numbers(0, 99))[:-1])
        self.assertEqual((self.folder / "words").read_bytes(), b"ant\nbee\n")
        self.assertEqual((self.folder / "f").read_bytes(), old)
        self.run_filter(f"build f {SMALL} --allow-empty")
        self.run_filter(f"build words {SMALL} --force", b"<html>\n")
        self.run_filter("query words", b"<html>\n")
        (self.folder / "blank").touch()
        self.run_filter(f"build blank {SMALL}", b"ant\n")

    def test_records_are_read_as_load_reads_them(self):
        table = b"rank,name\n1,a.example\n2,b.example\n"
        self.assertIn(b"--format csv", self.run_filter(f"build f {SMALL}", table).stderr)
        flags = "--format csv --key-column name"
        self.assertEqual(self.run_filter(f"build f {SMALL} {flags}", table).stderr, b"")
        self.assertEqual(self.run_filter(f"query f {flags}", table + b"3,c\n").stdout, table)
        self.assertIn(b"--format csv", self.run_filter("query f", table, status=1).stderr)
        self.assertEqual(self.run_filter("query f", b"x" * 70000 + b"\nb.example\n").stdout,
                         b"b.example\n")

    def test_a_filter_may_come_from_standard_input(self):
        self.run_filter(f"build f {SMALL}", b"ant\n")
        saved = (self.folder / "f").read_bytes()
        self.assertEqual(self.run_filter("info -", saved).stdout, self.run_filter("info f").stdout)
        self.assert_refused("info -", "cut short", saved[:-1])
        self.assert_refused("query -", "both", saved)

    def test_a_rebuild_keeps_the_mode_and_the_link(self):
        self.run_filter(f"build f {SMALL}")
        (self.folder / "f").chmod(0o600)
        (self.folder / "link").symlink_to("f")
        self.run_filter(f"build link {SMALL}", b"new\n")
        self.run_filter("query f", b"new\n")
        self.assertEqual((self.folder / "f").stat().st_mode & 0o777, 0o600)

    def test_the_manual_has_the_sizes_that_the_command_gives(self):
        manual = (Path(__file__).parents[2] / "docs/filter.md").read_text("utf-8")
        rows = re.findall(r"^\| ([\d.]+%) \| (\S+) \| (\d+) \| (\S+) \| (\d+) \|$", manual, re.M)
        self.assertGreater(len(rows), 5)
        for rate, *cells in rows:
            sizes = [self.fields(f"size --items 1000000 --rate {rate} --kind {kind}")
                     for kind in ("blocked", "classic")]
            self.assertEqual(cells, [size[name] for size in sizes
                                     for name in ("bits a key", "probes")])


if __name__ == "__main__":
    unittest.main()
