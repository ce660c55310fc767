"""Each call's promises, where a dict is no model."""

import array
import copy
import ctypes
import math
import mmap
import os
import pickle
import re
import time
from collections.abc import Mapping, MutableMapping
from datetime import datetime, timedelta, timezone
from unittest import mock

import siftkv
from harness import ROOT, StoreTest, numbered


class ArgumentsTest(StoreTest):
    def test_a_key_is_text_or_anything_bytes_like(self):
        db = self.open()
        db["é"] = "ü"
        for key in (b"\xc3\xa9", bytearray(b"\xc3\xa9"), memoryview(b"\xc3-\xa9")[::2],
                    array.array("B", b"\xc3\xa9"), type("Text", (str,), {})("é")):
            self.assertEqual(db[key], "ü".encode())

    def test_nothing_else_is_a_key_or_value(self):
        db = self.open()
        for wrong in (3, None, [1, 2], 1.5):
            for call in (db.get, db.__contains__, db.add, db.delete, db.has_prefix, db.expiry,
                         lambda value: db.put("k", value), lambda key: db.add_many(["k", key])):
                self.assertRaisesRegex(TypeError, "str or bytes-like", call, wrong)
        self.assertRaises(UnicodeEncodeError, db.add, "\udc80")
        self.assertFalse(db)

    def test_a_buffer_of_pointers_is_no_key_or_value(self):
        def record(name, field):
            return type("Record", (ctypes.Structure,), {"_fields_": [(name, field)]})

        db = self.open()
        for wrong in ((ctypes.py_object * 3)("a", "b", "c"), ctypes.c_char_p(b"a"),
                      ctypes.c_wchar_p("a"), ctypes.pointer(ctypes.c_int(1)),
                      record("name", ctypes.py_object)("a"), memoryview(ctypes.py_object("a"))):
            for call in (db.get, db.__contains__, db.add, db.delete, db.has_prefix,
                         lambda value: db.put("k", value), lambda key: db.add_many([key]),
                         lambda key: db.load([key]), lambda value: db.load({"k": value})):
                self.assertRaisesRegex(TypeError, "pointers", call, wrong)
        self.assertFalse(db)
        db.add(record("Order_size", ctypes.c_uint8)(7))  # O and z, but in a name
        self.assertEqual(list(db), [b"\x07"])

    def test_a_load_takes_every_type_of_key(self):
        for text in (b"k", b"ke", b"key"):  # two bytes are not a pair
            mapped = mmap.mmap(-1, len(text))
            mapped.write(text)
            with self.open() as db:
                for key in (text.decode(), bytearray(text), memoryview(text), mapped,
                            array.array("B", text), ctypes.create_string_buffer(text, len(text))):
                    db.load([key], replace=True)
                    self.assertEqual(db, {text: b""})

    def test_one_string_is_not_taken_for_many(self):
        db = self.open()
        for call in (db.add_many, db.has_many, db.get_many, db.load):
            self.assertRaisesRegex(TypeError, "not one", call, "abc")
        self.assertRaises(siftkv.InvalidError, db.add_many, ["a", "b"], ["1"])

    def test_get_takes_its_default_by_keyword(self):
        db = self.open()
        self.assertEqual(db.get("k", default=5), 5)
        for arguments, keywords in [((), {}), (("k", 1, 2), {}), (("k",), {"other": 1}),
                                    ((), {"default": 1}), (("k", 1), {"default": 1})]:
            self.assertRaises(TypeError, db.get, *arguments, **keywords)

    def test_a_path_may_be_any_path(self):
        for path in (self.folder / "a", str(self.folder / "é"), bytes(self.folder) + b"/\xff"):
            with siftkv.open(path) as db:
                self.assertEqual(os.fsencode(db.path), os.fsencode(os.path.realpath(path)))
                with self.assertRaises(siftkv.LockedError) as caught:
                    siftkv.open(path)
                self.assertIn(os.fsdecode(path), str(caught.exception))
        self.assertRaises(ValueError, siftkv.open, f"{self.folder}/a\0b")

    def test_a_bad_option_is_named_and_creates_nothing(self):
        for name, value in [("access", "fast"), ("filtering", "cuckoo"), ("compression", "zip"),
                            ("cache_bytes", -1), ("hash_seed", 2**64), ("write_buffer_bytes", 3),
                            ("filter_bits_per_key", 99), ("prefix_size", 70000), ("ttl", -1),
                            ("ttl", math.nan), ("wait", -1), ("wait", math.nan),
                            ("filter_budget_bytes", -1)]:
            self.assertRaisesRegex(siftkv.InvalidError, name, self.open, **{name: value})
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_options_reach_the_files(self):
        with self.open(filtering="fuse", prefix_size=3, filter_bits_per_key=20) as db:
            db.load(numbered(5000))
            (file,) = db.files()
            self.assertEqual((file.filtering, file.prefix_size, file.entry_count, file.run),
                             ("fuse", 3, 5000, 0))
            self.assertEqual((file.smallest_key, file.largest_key), (b"00000000", b"00004999"))
            self.assertEqual(file.disk_bytes, (self.folder / "db" / file.name).stat().st_size)
            self.assertTrue(15 < file.filter_bits_per_key < 25 and 0 < file.expected_rate < 0.001)
        with self.open(prefix_size=siftkv.PREFIX_NONE, compression="lz4") as db:
            db.compact()
            self.assertEqual([(each.filtering, each.prefix_size) for each in db.files()],
                             [("fuse", 0)])


class StoreApiTest(StoreTest):
    def test_a_store_is_a_mutable_mapping_and_a_snapshot_a_mapping(self):
        db = self.open()
        self.assertIsInstance(db, MutableMapping)
        with db.snapshot() as snapshot:
            self.assertIsInstance(snapshot, Mapping)
            self.assertNotIsInstance(snapshot, MutableMapping)
        self.assertTrue(snapshot.closed and not db.closed)

    def test_truth_does_not_count_the_keys(self):
        db = self.open()
        with mock.patch.object(siftkv.Store, "_count", side_effect=AssertionError):
            self.assertFalse(db)
            db[""] = ""
            self.assertTrue(db)
            self.assertRaises(AssertionError, len, db)

    def test_failures_have_their_classes(self):
        self.assertRaises(siftkv.NoStoreError, self.open, must_exist=True)
        self.assertRaises(siftkv.Error, self.open, "no/parent")
        db = self.open()
        self.assertRaises(siftkv.TooBigError, db.add, bytes(65536))
        self.assertRaises(siftkv.TooBigError, db.load, ["a", bytes(65536)])
        self.assertNotIn(bytes(65536), db)
        self.assertRaises(siftkv.ReadOnlyError, self.open(read_only=True).add, "k")
        self.assertRaises(siftkv.BusyError, db.load, (db.load([key]) for key in "a"))
        self.assertFalse(db)

    def test_expiry_is_in_seconds(self):
        db = self.open(ttl=100)
        before = time.time()
        db["default"] = ""
        db.add("added")
        db.get_or_put("got", "")
        db.put("own", "", ttl=timedelta(minutes=1))
        db.add("own added", ttl=20)
        db.add_many(["own", "own many"], ttl=40)
        db.get_or_put("own got", "", ttl=50)
        db.load(["loaded"], ttl=30.5)
        with db.batch() as batch:
            batch.put("batched", "", ttl=10)
        after = time.time()
        for key, ttl in {"default": 100, "added": 100, "own": 60, "loaded": 30.5,
                         "batched": 10, "got": 100, "own added": 20, "own many": 40,
                         "own got": 50}.items():
            self.assertTrue(before - 0.02 <= db.expiry(key) - ttl <= after + 0.02, key)
        db.put("x/dated", "1", expires_at=datetime(2100, 1, 1, tzinfo=timezone.utc))
        db.put("x/lasting", "2", ttl=math.inf)
        db.put("x/past", "3", expires_at=-math.inf)
        self.assertEqual(list(db.scan_with_expiry(prefix="x/")),
                         [(b"x/dated", b"1", 4102444800), (b"x/lasting", b"2", None)])
        self.assertRaises(KeyError, db.expiry, "x/past")
        for wrong in ({"ttl": 0}, {"ttl": -1}, {"expires_at": 0}, {"expires_at": math.nan},
                      {"ttl": 1, "expires_at": 1}):
            self.assertRaises(siftkv.InvalidError, db.put, "k", "v", **wrong)

    def test_get_or_put_gives_the_value_that_was_there(self):
        db = self.open()
        self.assertIsNone(db.get_or_put("k", ""))
        self.assertEqual(db.get_or_put("k", "other", ttl=5), b"")
        self.assertEqual((db["k"], db.expiry("k")), (b"", None))
        db.put("expired", "old", expires_at=1)
        self.assertIsNone(db.get_or_put("expired", "new", expires_at=4102444800))
        self.assertEqual((db.get_or_put("expired", ""), db.expiry("expired")), (b"new", 4102444800))
        self.assertRaises(TypeError, db.get_or_put, "k", None)

    def test_events_tell_what_the_store_did(self):
        db, before = self.open(), time.time()
        for key in "ab":
            db[key] = "v"
            db.flush()
        db.compact()
        events = db.events()
        self.assertEqual([each.number for each in events], list(range(1, len(events) + 1)))
        self.assertEqual({each.kind for each in events}, {"flush", "compaction"})
        for event in events:
            self.assertTrue(before - 0.02 <= event.time <= time.time() + 0.02)
            self.assertTrue(0 < event.duration < time.time() - before and " " in event.message)
        self.assertEqual(db.events(after=1), events[1:])
        self.assertEqual((db.stats()["writes"], db.stats()["flushes"]), (2, 2))
        self.assertRaises(siftkv.InvalidError, db.events, -1)

    def test_stats_and_kinds_of_events_are_those_of_the_header(self):
        header = re.sub(r"/\*.*?\*/", "", (ROOT / "engine/include/siftkv/siftkv.h").read_text(),
                        flags=re.DOTALL)
        fields = re.search(r"struct_size;([^{]*)} siftkv_stats;", header)[1]
        self.assertEqual(list(self.open().stats()), re.findall(r"(\w+)[,;]", fields))
        self.assertEqual([kind.upper() for kind in siftkv._reports.EVENT_KINDS],
                         re.findall(r"SIFTKV_EVENT_(\w+)", header))

    def test_health_raises_the_failure_that_ended_writing(self):
        self.run_program("""
            import resource, siftkv, unittest
            db, raises = siftkv.open("db"), unittest.TestCase().assertRaisesRegex
            assert db.health() is None
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
            for call in (lambda: db.put("k", bytes(1 << 20)), db.health):
                raises(siftkv.NoSpaceError, "db/", call)
            assert "failure" in [event.kind for event in db.events()]
            raises(siftkv.NoSpaceError, "db/", db.close, quickly=True)
            """)

    def test_a_quick_close_keeps_all_and_compacts_nothing(self):
        run_counts = []
        for quickly in (True, False):
            for number in range(3):
                with self.open(str(quickly)) as db:
                    db.add_many(b"%s%d" % (key, number) for key in numbered(60000))
                    db.close(quickly=quickly)
            reader = self.open(str(quickly), read_only=True)
            self.assertEqual(len(reader), 180000)
            run_counts.append(reader.stats()["run_count"])
        self.assertGreater(*run_counts)

    def test_a_budget_bounds_the_filters_and_changes_no_answer(self):
        with self.open() as db:
            db.load(numbered(200_000))
        loaded = []
        for budget in (0, 150_000):
            db = self.open(read_only=True, filter_budget_bytes=budget)
            db.preload()
            self.assertEqual(db.has_many([b"00000007", b"00000007?"]), [True, False])
            loaded.append(db.stats()["loaded_bytes"])
        self.assertTrue(loaded[0] > 150_000 >= loaded[1] > 0, loaded)

    def test_a_batch_is_written_only_on_a_clean_exit(self):
        db = self.open()
        with self.assertRaises(ZeroDivisionError), db.batch() as batch:
            batch.put("a", "1")
            raise ZeroDivisionError
        self.assertRaises(siftkv.InvalidError, batch.put, "a", "1")
        value = bytearray(b"1")
        with batch:
            batch.put("b", value)
            value[0] = 0
            self.assertFalse(db)
        self.assertEqual(db, {b"b": b"1"})

    def test_only_clear_deletes_everything(self):
        db = self.open()
        db["k"] = "v"
        for bounds in ({}, {"prefix": ""}, {"start": b""}, {"stop": ""}, {"prefix": None},
                       {"start": "", "stop": "z"}):
            self.assertRaises(siftkv.InvalidError, db.delete_range, **bounds)
        self.assertTrue(db)
        db.clear()
        self.assertRaises(KeyError, db.popitem)

    def test_a_load_takes_mappings_pairs_and_keys(self):
        db = self.open()
        self.assertEqual(db.load({"a": "1"}), 1)
        self.assertEqual(db.load([("b", "2"), ["c", "3"], "de", b"de"]), 3)
        self.assertRaises(siftkv.InvalidError, db.load, [("x", "y", "z")])
        self.assertEqual(db, {b"a": b"1", b"b": b"2", b"c": b"3", b"de": b""})

    def test_loads_and_scans_span_their_chunks(self):
        db = self.open()
        pairs = [(key, key * (50000 if key.endswith(b"0000") else 1)) for key in numbered(30000)]
        self.assertEqual(db.load(pairs), len(pairs))
        self.assertTrue(list(db.scan()) == pairs)

    def test_a_reader_catches_up_when_refreshed(self):
        db = self.open(sync_writes=True)
        reader = self.open(read_only=True)
        db["k"] = "v"
        db.sync()
        self.assertNotIn("k", reader)
        reader.refresh()
        self.assertIn("k", reader)

    def test_filters_can_be_watched_and_turned_off(self):
        db = self.open(hash_seed=1, filter_bits_per_key=30)
        db.load(numbered(1000))
        db.wait_idle()
        db.preload()
        absent = [key + b"?" for key in numbered(999)]
        db.has_many(absent)
        self.assertEqual(db.stats()["lookups"], 999)
        self.assertGreater(db.stats()["filter_rejections"], 990)
        self.assertEqual(db.explain(absent[0]), [("rejected", False, 0, db.files()[0].name)])
        self.assertEqual(db.explain("z"), [("out_of_range", False, 0, None)])
        db.use_filters(False)
        db.has_many(absent)
        self.assertGreaterEqual(db.stats()["block_reads"], 999)
        db["k"] = "v"
        self.assertEqual(db.explain("k")[0][:2], ("found", True))

    def test_a_backup_has_its_moment(self):
        db = self.open()
        db["a"] = "1"
        snapshot = db.snapshot()
        db["b"] = "2"
        snapshot.backup(self.folder / "then")
        db.backup(self.folder / "now")
        self.assertEqual((self.open("then"), self.open("now")), ({b"a": b"1"}, db))
        self.assertRaisesRegex(siftkv.Error, "now", db.backup, self.folder / "now")

    def test_damage_is_raised_found_and_repaired(self):
        with self.open() as db:
            db.load(numbered(20000))
            path = self.folder / "db" / db.files()[0].name
        data = bytearray(path.read_bytes())
        data[len(data) // 3] ^= 1
        path.write_bytes(data)
        with self.open() as db:
            self.assertRaisesRegex(siftkv.CorruptError, path.name, db.has_many, numbered(20000))
            scan = db.scan()
            self.assertRaises(siftkv.CorruptError, list, scan)
            self.assertRaises(siftkv.ClosedError, next, scan)
            with self.assertRaisesRegex(siftkv.CorruptError, path.name) as caught:
                db.verify()
        self.assertEqual(caught.exception.findings[0].kind, "damage")
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).findings,
                         caught.exception.findings)
        self.assertIn("may_be_lost", [finding.kind for finding in siftkv.repair(path.parent)])
        siftkv.verify(path.parent)
        self.assertTrue(19000 < len(self.open()) < 20000)
        self.assertRaises(siftkv.NoStoreError, siftkv.verify, self.folder / "none")

    def test_only_the_package_makes_its_objects(self):
        db = self.open()
        for thing in (db, db.snapshot(), db.scan()):
            for make in (type(thing), lambda: object.__new__(type(thing)),
                         lambda: copy.copy(thing), lambda: pickle.dumps(thing)):
                self.assertRaises(TypeError, make)
