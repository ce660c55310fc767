"""What each command does."""

import json
import os
import pathlib
import random
import re
import signal
import subprocess

from harness import CommandTest, as_lines, numbered


def files_of(store):
    return {path.name: path.read_bytes() for path in pathlib.Path(store).iterdir()}


def flip_a_bit_in_the_first_block(store):
    [table] = pathlib.Path(store).glob("*.table")
    damaged = bytearray(table.read_bytes())
    damaged[100] ^= 1
    table.write_bytes(damaged)
    return table


class Commands(CommandTest):
    def stats(self):
        return json.loads(self.siftkv("stats", "db", "--json"))

    def test_put_get_delete(self):
        self.siftkv("put", "db", "key", "a\tb")
        self.assertEqual(self.siftkv("get", "db", "key"), b"a\tb\n")
        self.siftkv("put", "db", "key", "other", "--if-absent", status=1)
        self.assertEqual(self.siftkv("get", "db", "key", "--no-newline"), b"a\tb")
        for _ in range(2):
            self.siftkv("delete", "db", "key")
        self.assertEqual((self.siftkv("get", "db", "key", status=1), self.said), (b"", ""))

    def test_empty_binary_and_dashed_keys(self):
        self.siftkv("put", "db", "", "")
        self.siftkv("put", "db", "--hex", "00FF", "0a00")
        self.siftkv("put", "db", "--", "--hex", "-1")
        self.assertEqual(self.contents(), {b"": b"", b"\0\xff": b"\n\0", b"--hex": b"-1"})
        self.assertEqual(self.siftkv("get", "db", ""), b"\n")
        self.assertEqual(self.siftkv("get", "db", "00ff", "--hex"), b"0a00\n")
        self.siftkv("delete", "db", "--hex", "00ff")
        self.siftkv("get", "db", "--hex", "00ff", status=1)
        self.fails("hex digits, not '41zz'", "get", "db", "--hex", "41zz")
        self.fails("65,?535", "put", "db", "k" * 65536, "")

    def test_only_commands_that_add_keys_create_a_store(self):
        for words in ("get db k", "has db", "scan db", "dump db", "explain db k", "stats db",
                      "verify db", "repair db", "compact db", "delete db k", "backup db copy",
                      "count db", "delete db --prefix k"):
            self.fails("db", *words.split())
            self.assertEqual(os.listdir(), [], words)

    def test_what_is_not_a_store_is_left_alone(self):
        os.mkdir("home")
        pathlib.Path("home/1.table").write_bytes(b"mine")
        self.fails("home", "load", "home", stdin=b"a\n")
        self.fails("1.table", "load", "home/1.table", "home/1.table")
        self.assertEqual(files_of("home"), {"1.table": b"mine"})

    def test_has_keeps_order_and_repeats(self):
        self.fill({b"a": b"", b"c": b""})
        asked = b"c\nb\na\nc\nd\n"
        self.assertEqual(self.siftkv("has", "db", stdin=asked), b"c\na\nc\n")
        self.assertEqual(self.siftkv("has", "db", "--absent", stdin=asked), b"b\nd\n")
        self.siftkv("has", "db", stdin=b"b\n", status=1)
        self.siftkv("has", "db", "--absent", stdin=b"a\n", status=1)

    def test_has_stats_shows_the_reads_that_filters_save(self):
        keys = numbered(4001)
        self.siftkv("load", "db", stdin=as_lines(keys[::2]))

        def count(noun):
            return int(re.search(rf"([\d,]+) {noun}", self.said).group(1).replace(",", ""))

        self.siftkv("has", "db", "--stats", stdin=as_lines(keys[1::2]), status=1)
        self.assertEqual((count("lookups"), count("absent")), (2000, 2000))
        self.assertEqual(count("block read"), count("false positive"))
        self.assertLess(count("block read"), 100)
        self.assertRegex(self.said, r"\d\.\d{3} s in all.* [1-9][\d,]* ns each")
        self.siftkv("has", "db", "--stats", "--no-filters", stdin=as_lines(keys[1::2]), status=1)
        self.assertEqual(count("filter probe"), 0)
        self.assertGreater(count("block read"), 1000)

    def test_dedup_prints_each_line_once_ever(self):
        lines = random.Random(1).choices(numbered(6000), k=12000)
        output = b"".join(self.siftkv("dedup", "db", stdin=as_lines(part))
                          for part in (lines[:9000], lines[9000:]))
        self.assertEqual(output, as_lines(dict.fromkeys(lines)))
        self.assertEqual(self.siftkv("dedup", "db", stdin=as_lines(lines), status=1), b"")

    def test_scan_bounds(self):
        keys = [b"", b"a", b"ab", b"a\xff", b"a\xff\xff", b"b", b"c", b"\xff", b"\xff\0"]
        self.fill(dict.fromkeys(keys, b"v"))
        for flags, expected in [
            ("", keys), ("--from 6162 --to 63", keys[2:6]), ("--prefix 61", keys[1:5]),
            ("--prefix 61ff", keys[3:5]), ("--prefix ff --reverse", keys[:6:-1]),
            ("--prefix 61 --from 6162 --to 61ffff", keys[2:4]),
            ("--from 00 --to 63 --prefix 62", [b"b"]),
            ("--to 62 --reverse --limit 2", keys[4:2:-1]), ("--from 63 --to 61", []), ("--to=", []),
            ("--limit 0", []), ("--prefix 6", keys[1:7]), ("--prefix 61F", keys[3:5]),
            ("--prefix f", keys[7:]), ("--prefix 616", keys[2:3]), ("--prefix 5", []),
        ]:
            output = self.siftkv("scan", "db", "--hex", *flags.split(), status=0 if expected else 1)
            lines = [f"{key.hex()}\t76\n" for key in expected]
            self.assertEqual(output.decode(), "".join(lines), flags)
        self.assertEqual(self.siftkv("scan", "db", "--prefix", "ab", "--keys-only"), b"ab\n")

    def test_scan_and_explain_escape_what_would_mangle_a_line(self):
        key = "a\tb\\\u00e9\u009b\x1b".encode() + b"\xff"
        shown = r"a\tb\\" "\u00e9" r"\xc2\x9b\x1b\xff"
        self.fill({key: bytes(range(256))})
        shown_key, value = self.siftkv("scan", "db").decode().removesuffix("\n").split("\t")
        self.assertEqual(shown_key, shown)
        self.assertTrue(value.isprintable())
        self.assertEqual(subprocess.check_output(["printf", "%b", value]), bytes(range(256)))
        self.assertIn(shown + " is in the store\n", self.siftkv("explain", "db", key).decode())

    def test_explain_names_each_outcome(self):
        keys = numbered(401)
        self.siftkv("load", "db", "--bits-per-key", "64", stdin=as_lines(keys[::2]))
        self.assertRegex(self.siftkv("explain", "db", keys[0]), rb"run 0 +\d+\.table +found\n")
        self.assertIn(b"rejected by the filter", self.siftkv("explain", "db", keys[1], status=1))
        self.assertIn(b"out of range", self.siftkv("explain", "db", "zebra", status=1))
        self.siftkv("delete", "db", keys[0])
        self.assertRegex(self.siftkv("explain", "db", keys[0], status=1), rb"memtable .* deleted\n")
        self.siftkv("compact", "db", "--bits-per-key", "0")
        self.assertIn(b"without a filter", self.siftkv("explain", "db", keys[3], status=1))
        self.siftkv("compact", "db", "--bits-per-key", "1")
        self.assertTrue(any(b"false positive" in self.siftkv("explain", "db", key, status=1)
                            for key in keys[3::2]))

    def test_stats_has_every_field_and_draws_every_file(self):
        self.siftkv("load", "db", stdin=as_lines(numbered(5000)))
        self.siftkv("load", "db", stdin=b"key0000100x\n")
        stats = self.stats()
        self.assertEqual(set(stats), set(
            "lookups filter_probes filter_rejections false_positives block_reads bytes_written "
            "entry_count file_count run_count disk_bytes filter_bytes index_bytes memtable_bytes "
            "cache_bytes cache_hits writes syncs flushes compaction_steps stalls stall_ns "
            "compaction_due_bytes room_bytes loaded_bytes files".split()))
        self.assertEqual((stats["entry_count"], len(stats["files"])), (5001, stats["file_count"]))
        oldest = stats["files"][-1]
        self.assertAlmostEqual(oldest["filter_bits_per_key"], 10, delta=0.5)
        self.assertAlmostEqual(oldest["expected_rate"], 0.0097, delta=0.002)
        self.assertEqual(bytes.fromhex(oldest["largest_key_hex"]), b"key0004999")

        picture = self.siftkv("stats", "db", env={**os.environ, "LC_ALL": "C"}).decode("ascii")
        self.assertEqual(len(re.findall(r"^run \d+ +#", picture, re.M)), stats["run_count"])
        for file in stats.pop("files"):
            self.assertRegex(picture, rf"{file['name']} .* {file['filter_bits_per_key']:.1f} .*%")
        for name in "entry_count file_count run_count disk_bytes filter_bytes index_bytes".split():
            self.assertRegex(picture, rf"\n{name} +{stats[name]}\b")
        self.assertRegex(picture, rf"\ncompaction_due_bytes +{stats['compaction_due_bytes']}\b")
        self.assertRegex(picture, r"\nroom_bytes +[1-9]")
        self.assertNotRegex(picture, "loaded_bytes|lookups|block_reads|in the log")
        self.siftkv("put", "db", "a", "b")
        self.assertIn(b"\n1 entry is still in the log", self.siftkv("stats", "db"))

    def test_explain_draws_the_block_and_the_bit_that_said_no(self):
        keys = numbered(401)
        self.siftkv("load", "db", stdin=as_lines(keys[::2]))
        verdicts = set()
        for index, key in enumerate(keys[:20]):
            text = self.siftkv("explain", "db", key, "--bits", status=index % 2).decode()
            cells = "".join(re.findall(r"^ +\d+((?: [.+YN]{8}){8})$", text, re.M)).replace(" ", "")
            tested = [int(bit) for bit in re.search("Bits tested:(.*)", text).group(1).split()]
            self.assertEqual(len(cells), 512)
            self.assertEqual({bit for bit, cell in enumerate(cells) if cell in "YN"}, set(tested))
            clear = [bit for bit in tested if cells[bit] == "N"]
            self.assertEqual(bool(clear), "rejected by the filter" in text)
            self.assertIn(f"Bit {clear[0]} says no" if clear else "All are set", text)
            verdicts.add(bool(clear))
        self.assertEqual(verdicts, {True, False})

    def test_fuse_and_prefix_filters_are_remembered_and_shown(self):
        def filters():
            return {(file["filtering"], file["prefix_size"]) for file in self.stats()["files"]}

        keys = numbered(50000)
        self.siftkv("load", "db", "--filter", "fuse", "--prefix-size", "9", stdin=as_lines(keys))
        self.siftkv("compact", "db", "--bits-per-key", "14")
        self.assertEqual(filters(), {("fuse", 9)})
        self.assertRegex(self.siftkv("stats", "db"), rb"a fuse in 1 of 1 file.\n.*prefixes of 9 b")
        self.assertRegex(self.siftkv("explain", "db", keys[7], "--bits"),
                         rb"found \(fuse filter\)\n.*no block of bits")
        self.assertEqual(self.siftkv("count", "db", "--prefix", "key000001"), b"10\n")
        self.siftkv("compact", "db", "--filter", "bloom", "--prefix-size", "0")
        self.assertEqual(filters(), {("bloom", 0)})
        self.fails("cannot go with --filter", *"compact db --filter fuse --bits-per-key 0".split())

    def test_repeated_hits_come_from_the_cache_unless_it_is_off(self):
        keys = numbered(2000)
        self.siftkv("load", "db", stdin=as_lines(keys))
        for flags, pattern in ([], r"with \d,\d{3} cache hits"), (["--cache-mib=0"], "with 0 c"):
            self.siftkv("has", "db", "--stats", *flags, stdin=as_lines(keys) * 5)
            self.assertRegex(self.said, pattern)

    def test_compact_rewrites_under_new_options(self):
        entries = dict.fromkeys(numbered(2000), b"v" * 100)
        self.fill(entries)
        self.siftkv("put", "db", "key0000000", "v" * 100)
        before = self.stats()
        self.siftkv("compact", "db", "--bits-per-key", "16", "--compression", "lz4")
        after = self.stats()
        self.assertEqual((after["run_count"], after["entry_count"]), (1, 2000))
        self.assertAlmostEqual(after["files"][0]["filter_bits_per_key"], 16, delta=0.5)
        self.assertLess(after["disk_bytes"], before["disk_bytes"] / 3)
        self.assertEqual(self.contents(), entries)

    def test_a_failed_load_leaves_the_remembered_options(self):
        self.siftkv("load", "db", stdin=as_lines(numbered(2000)))
        self.fails("line 1", "load", "db", "--hex", "--bits-per-key", "0", stdin=b"zz\n")
        self.siftkv("compact", "db")
        self.assertAlmostEqual(self.stats()["files"][0]["filter_bits_per_key"], 10, delta=0.5)

    def test_readers_work_beside_a_writer_and_a_second_writer_is_refused(self):
        self.fill({b"old": b""})
        fixed, following = self.start("has", "db"), self.start("has", "db", "--refresh")
        for reader in fixed, following:
            self.ask(reader, b"new\nold\n", b"old\n")
        writer = self.start("dedup", "db")
        self.ask(writer, b"new\n", b"new\n")
        self.ask(writer, b"new\nnewer\n", b"newer\n")  # so the first is remembered by now
        self.ask(fixed, b"new\nold\n", b"old\n")
        self.ask(following, b"new\nold\n", b"new\nold\n")
        self.fails("writer", "put", "db", "a", "b")
        self.siftkv("verify", "db")
        self.siftkv("backup", "db", "copy")
        self.assertLessEqual({b"old", b"new"}, set(self.contents("copy")))
        self.fails("copy", "backup", "db", "copy")
        self.fails("a file exists", "backup", "db", "/dev/null/copy")

    def test_a_writer_can_wait_for_the_lock(self):
        holder = self.start("dedup", "db")
        self.ask(holder, b"a\n", b"a\n")
        for words in "put db k v", "delete db k", "load db", "dedup db", "compact db", "repair db":
            self.fails("writer", *words.split(), "--wait", "30ms")
        waiting, stopped = (self.start("put", "db", key, "", "--wait", "1h") for key in "bc")
        self.fails("writer", "put", "db", "d", "", "--wait", "200ms")  # so those two have tried
        self.assertIsNone(waiting.poll())
        stopped.terminate()
        self.assertEqual(stopped.wait(), -signal.SIGTERM)
        holder.stdin.close()
        self.assertEqual(waiting.wait(), 0)
        self.assertEqual(list(self.contents()), [b"a", b"b"])

    def test_a_failed_first_load_never_takes_another_writers_store(self):
        for attempt in range(15):
            store = f"db{attempt}"
            failing = self.start("load", store, "--hex", "--wait", "1m")
            writers = [self.start("put", store, key, "", "--wait", "1m") for key in "ab"]
            failing.communicate(b"not hex\n")
            for writer in writers:
                self.assertEqual((writer.communicate()[1], writer.returncode), (b"", 0))
            self.assertEqual(list(self.contents(store)), [b"a", b"b"])

    def test_damage_met_by_a_helper_thread_is_reported(self):
        keys = numbered(20000)
        self.siftkv("load", "db", stdin=as_lines(keys))
        table = flip_a_bit_in_the_first_block("db")
        pathlib.Path("list").write_bytes(as_lines([*keys[-8191:], keys[0]]))  # two batches of hits
        self.assertEqual(self.fails(table.name, "has", "db", "list"), as_lines(keys[-8191:-4095]))

    def test_verify_finds_damage_and_repair_saves_the_rest(self):
        keys = numbered(5000)
        self.siftkv("load", "db", stdin=as_lines(keys))
        sound = files_of("db")
        for command in "verify", "repair":
            self.assertEqual(self.siftkv(command, "db"), b"")
            self.assertIn("is sound", self.said)
        self.assertEqual(files_of("db"), sound)

        table = flip_a_bit_in_the_first_block("db")
        self.assertRegex(self.fails("is damaged", "verify", "db").decode(),
                         f"^damage: .*{table.name}.*offset")
        for words in "get db key0000000", "scan db", "dump db --format ldb", "has db", "dedup db":
            self.assertEqual(self.fails(table.name, *words.split(), stdin=b"key0000000\n"), b"")

        self.assertRegex(self.siftkv("repair", "db"), rb"(?m)^may be lost: ")
        self.siftkv("verify", "db")
        saved = list(self.contents())
        self.assertEqual(saved, keys[-len(saved):])
        self.assertGreater(len(saved), 3000)
