"""Runs each benchmark at a tiny size. It checks answers and counts, and never a time."""

import bz2
import gzip
import json
import lzma
import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

BENCH, LYING_BENCH, SIFTKV = (os.environ[name] for name in ("BENCH", "LYING_BENCH", "SIFTKV"))
SCRIPTS = Path(__file__).resolve().parents[2] / "bench"
WORDS = "/usr/share/dict/american-english-insane"
# Syncs cost nothing in memory, but a container may have too little of it.
FAST_FOLDER = "/dev/shm" if shutil.disk_usage("/dev/shm").free > 2**30 else None
PEERS = ("lmdb", "rocksdb", "leveldb", "sqlite")
QUICK = ["--benchmark_min_time=0.002", "--benchmark_repetitions=1"]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)


def figures(text):
    return {"/".join(each["name"].split("/")[:2]): each for each in json.loads(text)["benchmarks"]}


class BenchTest(unittest.TestCase):
    def setUp(self):
        self.folder = self.make_folder(None)
        self.scratch = self.make_folder(FAST_FOLDER)

    def tearDown(self):
        self.assertEqual(list(self.scratch.iterdir()), [], "the run left files behind")

    def make_folder(self, parent):
        folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
        self.addCleanup(shutil.rmtree, folder)
        return folder

    def bench(self, *flags, program=BENCH, **options):
        return run(program, "--dir", self.scratch, *QUICK, *flags, **options)

    def succeeded(self, done):
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def measure(self, *flags, **options):
        return figures(self.succeeded(self.bench("--benchmark_format=json", *flags, **options)))

    def refused(self, done, cause):
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertIn(cause, done.stderr)

    def write(self, name, data):
        (self.folder / name).write_bytes(data)
        return self.folder / name

    def test_default_table_shows_reads_and_rates(self):
        out = self.folder / "out.json"
        table = self.succeeded(self.bench("--keys", "20K", f"--benchmark_out={out}"))
        for words in ("ns a miss", "block reads a miss", "false positives %", "predicted %",
                      "filter bytes a key", "speed-up over off", "probe path"):
            self.assertIn(words, table)
        got = figures(out.read_text())
        census = got["filters-rate/on"]
        self.assertEqual(census["iterations"], 400_000)
        self.assertAlmostEqual(census["false_positive_percent"], 0.967, delta=0.12)
        self.assertAlmostEqual(census["predicted_percent"], 0.967, delta=0.02)
        self.assertAlmostEqual(census["filter_bytes"], 1.25, delta=0.02)
        self.assertAlmostEqual(100 * census["block_reads"], census["false_positive_percent"])
        self.assertIn(f"{census['false_positive_percent']:.3f}", table)
        self.assertEqual(got["filters/off"]["block_reads"], 1, "an absent key was out of range")

    def test_every_suite_runs_with_every_peer_and_is_drawn(self):
        names = {line.split()[0] for line in self.succeeded(run(BENCH, "--help")).splitlines()
                 if line.startswith("      ") and line[6] != " "}
        suites = ",".join(names - {"cold", "bloom-1970", "shared"})  # these have tests of their own
        out = self.folder / "out.json"
        tables = self.succeeded(
            self.bench("--keys", "1000", "--peers", "--suite", suites, f"--benchmark_out={out}"))
        got = figures(out.read_text())
        for row in ("miss", "batch", "hit", "hit-batch", "hit-small", "seek", "scan",
                    "lookups", "mix-50", "open-reader", "open-writer", "url", "small-tenth",
                    "small-hundredth", "ycsb-a", "ycsb-b", "ycsb-c", "ycsb-e"):
            for store in ("siftkv", *PEERS):
                self.assertIn(f"{row}/{store}", got)
        for name in ("shape/rocksdb", "scale-miss/10x", "bits-18/siftkv-fuse", "busy/leveldb",
                     "threads-2/lmdb", "compacted/leveldb", "prefix/rocksdb-prefix",
                     "window/siftkv", "window/siftkv-deletes", "window/sqlite", "range/by-range",
                     "limits-files/leveldb", "guard/guarded", "hit/siftkv-mmap", "filter/libbloom",
                     "filter/classic", "write/leveldb", "write/sqlite-tenth", "paced/rocksdb",
                     "scan-insert/siftkv-resident", "scan-insert/lmdb", "hot/siftkv-resident"):
            self.assertIn(name, got)
        self.assertAlmostEqual(got["compacted-rate/rocksdb"]["block_reads"], 0.01, delta=0.005)
        self.assertLess(got["compacted-rate/siftkv-fuse-14"]["block_reads"], 0.003)
        self.assertLess(got["large-budget-1.5/siftkv"]["block_reads"],
                        got["large-budget-0.3/siftkv"]["block_reads"])
        self.assertIn("large-first/lmdb", got)
        self.assertEqual(got["window/lmdb"]["alive"], 2800)
        self.assertEqual(got["filter-add/hash-set"]["false_positive_percent"], 0)
        self.assertEqual(got["scale-load/10x"]["keys"], 10_000)
        self.assertNotIn("target", tables)
        fastest = min(PEERS, key=lambda peer: got[f"miss/{peer}"]["real_time"])
        heading, _, ours = tables.split("Misses with no manual compaction\n\n")[1].splitlines()[:3]
        self.assertIn(f"speed-up over {fastest}", heading)
        ratio = got[f"miss/{fastest}"]["real_time"] / got["miss/siftkv"]["real_time"]
        self.assertAlmostEqual(float(ours.split("|")[3]), ratio, delta=0.01 * ratio + 0.001)

        self.succeeded(run(SCRIPTS / "charts", self.folder, out))
        for chart, label in (("misses", "LMDB"), ("peers", "RocksDB"), ("filters", "filters off"),
                             ("wasted-reads", "RocksDB, Bloom"), ("mix", "LevelDB"),
                             ("budget", "siftkv, fuse")):
            drawing = ElementTree.parse(self.folder / f"{chart}.svg").getroot()
            self.assertIn(label, "".join(drawing.itertext()))

    def test_a_page_gets_its_tables_and_keeps_no_stale_one(self):
        tables = self.write("tables", b"Old\n\n| 1 |\n\nNew times\n\n| 2020 a |  12345.6 |\n")
        page = self.write("page", b"<!-- table: New -->\n\n| 2 |\n| 3 |\n\nText\n")
        filled = "<!-- table: New -->\n\n| 2020 a | 12,345.6 |\n\nText\n"
        self.succeeded(run(SCRIPTS / "page", page, tables))
        self.assertEqual(page.read_text(), filled)
        page.write_text(filled.replace("New", "Gone"))
        self.assertIn("Gone", run(SCRIPTS / "page", page, tables).stderr)
        self.assertEqual(page.read_text(), "<!-- table: Gone -->\n\nText\n")

    def test_cold_misses_go_to_the_device(self):
        if run("stat", "-f", "-c", "%T", ".").stdout.strip() == "tmpfs":
            self.skipTest("the build folder is in memory")
        self.scratch = self.make_folder(".")
        got = self.measure("--keys", "2000", "--cold", "--peers")
        self.assertEqual(got["cold/siftkv-filters-off"]["block_reads"], 1)
        self.assertIn("cold-batch/rocksdb", got)

    def test_cold_refuses_memory(self):
        self.refused(run(BENCH, "--keys", "100", "--cold", "--dir", "/dev/shm"), "needs a disk")

    def test_1970_savings_are_within_a_point_of_the_table(self):
        got = self.measure("--bloom-1970", "--keys-from", WORDS)
        self.assertAlmostEqual(got["bloom-1970/no filter"]["block_reads"], 500_000, delta=100)
        for error, bits, saved in ((2, 72_800, 45.0), (4, 145_600, 67.5), (8, 218_400, 78.7),
                                   (16, 291_200, 84.4), (32, 364_000, 87.2), (64, 509_800, 88.5)):
            line = got[f"bloom-1970/1 in {error}"]
            self.assertEqual(line["bits"], bits)
            self.assertAlmostEqual(100 - line["block_reads"] / 5000, saved, delta=1)

    def test_one_wrong_answer_fails_the_run(self):
        self.succeeded(self.bench("--keys", "500", program=LYING_BENCH))
        # By the wall clock a repeat can expire during the call, and then both answers are right.
        without_clock = "--benchmark_filter=/siftkv-deletes/"
        for lie, *suite in (("invent", "filters"), ("deny", "filters"), ("lose", "hit"),
                            ("invent-in-batch", "batch"), ("garble", "hit"), ("skip", "scan"),
                            ("skip", "seek"), ("garble-in-batch", "hit"), ("refuse-new", "churn"),
                            ("admit-repeat", "churn", without_clock),
                            ("lose", "lookups", "--hit-ratio=0.5"),
                            ("invent-in-batch", "lookups", "--hit-ratio=0.1"),
                            ("garble", "hit", "--value-size=3"),
                            ("forget", "shared", "--benchmark_filter=^shared-1/siftkv/"),
                            ("refuse-one", "shared", "--benchmark_filter=^shared-1/siftkv/")):
            with self.subTest(lie):
                done = self.bench("--keys", "500", "--suite", *suite, "--benchmark_min_time=0.2",
                                  program=LYING_BENCH, env=os.environ | {"LIE": lie})
                self.refused(done, "wrong answer")

    def test_runs_share_their_stores(self):
        done = self.bench("--keys", "500", "--suite", "miss", "--runs", "3",
                          "--benchmark_filter=/siftkv/", "--benchmark_format=json")
        self.assertEqual(len(json.loads(self.succeeded(done))["benchmarks"]), 3)
        self.assertEqual(done.stderr.count("Loading"), 1)

    def test_a_filter_loads_only_what_it_names(self):
        done = self.bench("--keys", "500", "--peers", "--benchmark_filter=^miss/lmdb/")
        self.assertIn("| lmdb", self.succeeded(done))
        self.assertEqual(done.stderr, "Loading 500 keys into lmdb\n")

    def test_untidy_lines_give_the_same_keys(self):
        lines = [b"caf\xe9 #%d" % number for number in range(400)]
        tidy = self.write("tidy", b"\n".join(lines) + b"\n")
        untidy = self.write("untidy", b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines + lines[::-1]))
        with open(untidy) as piped:
            firsts = [self.succeeded(self.bench("--keys-from", tidy)),
                      self.succeeded(self.bench("--keys-from", "-", stdin=piped))]
        firsts = [text.splitlines()[0].replace(str(tidy), "-") for text in firsts]
        self.assertEqual(firsts[0], firsts[1])
        self.assertIn("200 lines of", firsts[0])

    def test_a_users_store_is_measured_and_unchanged(self):
        # Counters leave no gap for an absent key of the same length.
        for name, pattern in (("sparse", b"user%09d\n"), ("dense", b"%03d\n")):
            store, step = self.folder / name, 7919 if name == "sparse" else 1
            keys = self.write("keys", b"".join(pattern % (step * i) for i in range(1000)))
            self.succeeded(run(SIFTKV, "load", store, keys))

            def state():
                return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
                        for path in [store, *store.iterdir()]}

            before = state()
            got = self.measure("--store", store, "--suite", "filters,hit")
            self.assertEqual(got["filters/off"]["block_reads"], 1)
            self.assertGreater(got["filters-rate/on"]["iterations"], 900)
            self.assertEqual(state(), before)

    def test_a_users_queries_are_made_in_every_store(self):
        keys = [b"\x00\n%d" % number for number in range(0, 6000, 2)]
        queries = keys[:300] * 2 + [b"\x00\n%d" % number for number in range(1, 2800, 2)]
        keys, queries = (self.write(name, b"\r\n".join(key.hex().encode() for key in lines))
                         for name, lines in (("keys", keys), ("queries", queries)))
        store = self.folder / "store"
        self.succeeded(run(SIFTKV, "load", store, keys, "--hex"))
        # The sample of the store must take in the keys that are asked for.
        for source in (["--keys-from", keys], ["--store", store, "--keys", "50"]):
            got = self.measure(*source, "--queries", queries, "--hex-keys", "--peers")
            for line in ("siftkv", "siftkv-filters-off", *PEERS):
                self.assertEqual(got[f"lookups/{line}"]["iterations"], 2000)
                self.assertIn(f"2000 queries of {queries}, of which 600 are stored",
                              got[f"lookups/{line}"]["label"])
        self.assertAlmostEqual(got["lookups/siftkv"]["block_reads"], 0.307, delta=0.007)
        self.assertAlmostEqual(got["lookups/siftkv-filters-off"]["block_reads"], 1, delta=0.01)

    def test_the_options_shape_the_workload(self):
        store = self.folder / "store"
        self.succeeded(run(SIFTKV, "load", store, WORDS))
        got = self.measure("--store", store, "--keys", "20K", "--hit-ratio", "0.25",
                           "--benchmark_min_time=1")
        self.assertAlmostEqual(got["lookups/siftkv"]["block_reads"], 0.257, delta=0.02)
        got = self.measure("--keys", "5000", "--bits-per-key", "16")
        self.assertAlmostEqual(got["filters-rate/on"]["filter_bytes"], 2, delta=0.05)
        for size in (0, 5, 9, 3000):
            got = self.measure("--keys", "1000", "--value-size", str(size), "--peers",
                               "--suite", "write,hit", "--benchmark_filter=^(write|hit)/")
            self.assertAlmostEqual(got["write/siftkv-bulk"]["disk_bytes"], size + 20,
                                   delta=8 + size / 50)

    def test_a_table_says_what_it_measured(self):
        keys = self.write("keys", b"".join(b"user%09d\n" % (7919 * i) for i in range(20000)))
        got = self.measure("--keys-from", keys, "--suite", "bits")
        self.assertEqual(got["bits-6/siftkv"]["label"], f"1000 lines of {keys} with 100-byte "
                         "values, compacted, Bloom filters of 6 bits a key")
        self.assertLessEqual(got["bits-6/siftkv"]["iterations"], 10_000, "not the held-out lines")
        store = self.folder / "store"
        self.succeeded(run(SIFTKV, "load", store, keys, "--bits-per-key", "16"))
        out = self.folder / "out.json"
        tables = self.succeeded(self.bench("--store", store, "--suite", "shape,mix", "--peers",
                                           f"--benchmark_out={out}"))
        self.assertIn(f"- siftkv, siftkv-filters-off: the store {store} as it is, with 20000 keys "
                      "and 16.0 filter bits a key\n", tables)
        self.assertIn(f"- rocksdb: 20000 keys copied from {store} with 0-byte values, written in "
                      "random order, Bloom filters of 16 bits a key\n", tables)
        got = figures(out.read_text())
        self.assertAlmostEqual(got["shape/siftkv"]["filter_bits"], 16, delta=0.1)
        self.assertLess(got["shape/rocksdb"]["block_reads"], 0.003)
        self.assertIn("- siftkv-fuse: every key is still in the write buffer", tables)
        self.assertNotIn("- siftkv: every key", tables)
        self.succeeded(run(SIFTKV, "load", store, self.write("more", b"a\n"), "--bits-per-key=0"))
        self.assertIn("bits a key, but some files have no filter\n",
                      self.succeeded(self.bench("--store", store)))

    def test_all_leaves_out_what_cannot_honour_an_option(self):
        done = self.bench("--keys-from", WORDS, "--suite", "all", "--benchmark_list_tests",
                          "--dir", ".")
        self.assertIn("miss/siftkv/", self.succeeded(done))
        self.assertNotIn("url/", done.stdout)
        self.assertIn("The suite url is left out: it cannot honour --keys-from", done.stderr)

    def test_processes_share_a_store(self):
        got = self.measure("--keys", "2000", "--peers", "--suite", "shared",
                           "--benchmark_min_time=0.01")
        self.assertIn("shared-1/siftkv", got)
        for store in ("siftkv-shared", "lmdb", "sqlite"):
            for row in ("1", "4", "16", "batch", "sync-4", "sync-16", "miss-1", "miss-4"):
                self.assertGreater(got[f"shared-{row}/{store}"]["keys"], 0)
            self.assertEqual(got[f"shared-miss-0/{store}"]["keys"], 0)

    def test_bad_requests_name_their_cause(self):
        text = "".join(f"{number}\n" for number in range(100))
        for flags, cause in (
                (["--keys", "0"], "whole number"), (["--keys", "-5"], "whole number"),
                (["--keys", "1e6"], "whole number"), (["--keys", "9" * 30], "whole number"),
                (["--suite", "mis"], "no suite 'mis'"), (["--frobnicate"], "--frobnicate"),
                (["words.txt"], "unexpected argument"), (["--benchmark_min_time=x"], "seconds"),
                (["--benchmark_filter=nothing"], "nothing was measured"),
                (["--dir", self.folder / "missing"], "--dir"),
                (["--store", self.folder / "missing"], "missing"),
                (["--store", "a", "--keys-from", "b"], "give one"),
                (["--hit-ratio", "5%"], "from 0 to 1"), (["--hit-ratio", "nan"], "from 0 to 1"),
                (["--bits-per-key", "65"], "1 to 64"), (["--value-size", "1M"], "0 to 100000"),
                (["--hex-keys"], "neither is given"), (["--queries", "a"], "give --keys-from"),
                (["--store", "a", "--queries", "b", "--hit-ratio", "0"], "give one"),
                (["--keys-from", "-", "--queries", "-"], "standard input"),
                (["--keys-from", WORDS, "--queries", self.write("none", b"\n")], "no keys"),
                (["--keys-from", WORDS, "--queries", self.write("mac", b"a\rb\r")], "CR alone"),
                (["--keys-from", self.write("odd", b"00\nabc\n"), "--hex-keys"], "line 2 is not"),
                (["--suite", "bits", "--bits-per-key", "8"], "bits cannot honour --bits-per-key"),
                (["--suite", "miss", "--hit-ratio", "0.5"], "miss cannot honour --hit-ratio"),
                (["--suite", "window", "--value-size", "8"], "window cannot honour --value-size"),
                (["--keys-from", WORDS, "--suite", "url"], "url cannot honour --keys-from"),
                (["--bloom-1970", "--store", "a"], "bloom-1970 cannot honour --store"),
                (["--keys-from", self.folder / "missing"], "No such file"),
                (["--keys-from", self.folder], "Is a directory"),
                (["--keys-from", "/dev/zero"], "line 1 is longer"),
                (["--keys-from", self.write("few", b"a\nb\na\n")], "2 distinct lines"),
                (["--keys-from", self.write("wide", text.encode("utf-16"))], "UTF-16"),
                (["--keys-from", self.write("packed", gzip.compress(text.encode()))], "zcat"),
                (["--keys-from", self.write("xz", lzma.compress(text.encode()))], "xzcat"),
                (["--keys-from", self.write("bz", bz2.compress(text.encode()))], "bzcat"),
                *((["--keys-from", self.write(tool, subprocess.check_output(
                    [tool, "-c"], input=text.encode()))], f"{tool}cat")
                  for tool in ("zstd", "lz4"))):
            with self.subTest(flags):
                self.refused(self.bench(*flags), cause)

    def test_a_run_too_big_for_the_disk_is_refused_at_once(self):
        if shutil.disk_usage(self.scratch).free > 10**12:
            self.skipTest("this disk has room for any run")
        done = self.bench("--keys", "1000M", "--peers", "--suite", "url", timeout=10)
        self.refused(done, "MiB free")
        self.assertNotIn("Loading", done.stderr)

    def test_ctrl_c_removes_the_stores(self):
        command = [BENCH, "--dir", self.scratch, "--keys", "1000", "--peers", "--suite", "miss",
                   "--benchmark_repetitions=1000"]

        def accept_ctrl_c():
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                              start_new_session=True, preexec_fn=accept_ctrl_c) as bench:
            self.assertIn(b"into siftkv", bench.stderr.readline())
            self.assertIn(b"Loading", bench.stderr.readline())
            self.assertNotEqual(list(self.scratch.glob("*/*/*")), [])
            os.killpg(bench.pid, signal.SIGINT)
            self.assertEqual(bench.wait(), -signal.SIGINT)

    def test_the_command_is_compared_with_grep_and_awk(self):
        flags = ["--keys", "2000", "--dir", self.scratch]
        table = self.succeeded(run(SCRIPTS / "command", SIFTKV, *flags))
        for name in ("siftkv has", "grep -Fxf", "awk"):
            self.assertIn(name, table)
        self.assertIn("wrong answer", run(SCRIPTS / "command", "true", *flags).stderr)


if __name__ == "__main__":
    unittest.main()
