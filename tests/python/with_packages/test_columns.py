"""has_column and add_column on NumPy, pandas and Arrow, and how the other calls take NumPy."""

import random
import struct
import sys
import threading
import time

import numpy
import pandas
from numpy.lib.recfunctions import repack_fields

import siftkv
from arrow_by_hand import INTEGER_CODES, Array, Release, Stream
from harness import StoreTest

TEXTS = ["", "a", "é", "a\0b", "\x7f\x80\u07ff\u0800\uffff\U00010000\U0010ffff", "twelve bytes",
         "thirteen byte", "a", "long enough for a heap", "é"]
UTF8 = [text.encode() for text in TEXTS]


def eight_bytes(numbers):
    return [(int(number) % 2**64).to_bytes(8, "little") for number in numbers]


def objects(*elements):
    array = numpy.empty(len(elements), dtype=object)
    for at, element in enumerate(elements):
        array[at] = element
    return array


class ColumnTest(StoreTest):
    def setUp(self):
        super().setUp()
        self.db = self.open()

    def assert_keys(self, column, keys):
        """`column` may be a function that makes it, for one that can be read only once."""
        make = column if callable(column) else lambda: column
        self.db.clear()
        seen = set(keys[1::3])
        self.db.add_many(seen)
        mask = self.db.has_column(make())
        self.assertEqual((type(mask), mask.dtype), (numpy.ndarray, numpy.dtype(bool)))
        self.assertTrue(mask.flags.writeable)
        self.assertTrue(mask.tolist() == [key in seen for key in keys])
        is_new = [key not in seen and not seen.add(key) for key in keys]
        self.assertTrue(self.db.add_column(make()).tolist() == is_new)
        self.assertTrue(set(self.db) == seen)

    def assert_refused(self, column, words, error=TypeError):
        make = column if callable(column) else lambda: column
        self.db.clear()
        for call in (self.db.has_column, self.db.add_column):
            self.assertRaisesRegex(error, words, call, make())
        self.assertFalse(self.db)


class NumPyTest(ColumnTest):
    def test_an_integer_of_any_width_and_order_is_eight_bytes(self):
        for dtype in (order + kind + size for order in "<>" for kind in "iu" for size in "1248"):
            limits = numpy.iinfo(dtype)
            numbers = [limits.min, limits.max, 0, 1, limits.max - 1, 1, limits.min // 3]
            self.assert_keys(numpy.array(numbers, dtype), eight_bytes(numbers))

    def test_they_are_the_keys_that_add_many_stores(self):
        self.db.add_many(numpy.array([-5, 7], "i8"))
        self.assertEqual(self.db.has_column(numpy.array([7, 6, -5], "i1")).tolist(),
                         [True, False, True])

    def test_new_rows_get_the_ttl(self):
        self.db.add("old")
        self.db.add_column(numpy.array(["old", "new"]), ttl=100)
        self.assertIsNone(self.db.expiry("old"))
        self.assertAlmostEqual(self.db.expiry("new"), time.time() + 100, delta=50)

    def test_rows_may_lie_anywhere(self):
        numbers = numpy.arange(-30, 30)
        packed = numpy.zeros(60, [("flag", "u1"), ("id", "i4"), ("wide", "i8")])
        packed["id"] = packed["wide"] = numbers
        for column in (numbers[::-1], numbers[5::7], numbers.reshape(20, 3)[:, 1], packed["id"],
                       packed["wide"], numpy.broadcast_to(7, 5), numpy.ma.array(numbers)):
            self.assert_keys(column, eight_bytes(column))

    def test_text_is_utf8(self):
        for dtype in ("<U30", ">U30", object):
            self.assert_keys(numpy.array(TEXTS, dtype), UTF8)
            self.assert_keys(numpy.array(TEXTS, dtype)[::-2], UTF8[::-2])
            self.assert_refused(numpy.array(["a", "\udc80"], dtype), "row 1", siftkv.InvalidError)
        self.assert_refused(numpy.array([0x110000], "u4").view("U1"), "row 0", siftkv.InvalidError)

    def test_the_cures_for_s_work(self):
        keys = [b"ab\0\0", "éé".encode(), bytes(4)]
        column = numpy.array(keys, "S4")
        self.assert_refused(column, r"view\('V4'\) for digests.* text .astype\(object\)")
        self.assert_keys(column.view("V4"), keys)
        self.assert_keys(column.astype(object), [b"ab", "éé".encode(), b""])
        self.assert_keys(column[:1].astype("U"), [b"ab"])

    def test_the_cure_for_two_dimensions_works_on_a_frame(self):
        rows = pandas.DataFrame({"a": [1, 2], "b": [3, 4]}).to_numpy()
        self.assert_refused(rows, r"with \.copy\(\)\.view\('V16'\)\.ravel\(\)")
        self.assert_keys(rows.copy().view("V16").ravel(), [row.tobytes() for row in rows])

    def test_a_record_is_its_bytes_unless_equal_ones_could_differ(self):
        fields = [("flag", "u1"), ("pair", "<u2", 2)]
        rows = [(1, (2, 3)), (1, (2, 4))]
        keys = [b"\1\2\0\3\0", b"\1\2\0\4\0"]
        self.assert_keys(numpy.array(rows, fields), keys)
        padded = numpy.array(rows, numpy.dtype(fields, align=True))
        self.assert_refused(padded, "padding")
        self.assert_refused(numpy.array(rows, fields)[["flag"]], "padding")
        self.assert_refused(objects(padded[0]), "row 0.*padding")
        self.assert_keys(repack_fields(padded, recurse=True), keys)
        self.assert_refused(numpy.array([("a", 1)], "O,i8"), "pointers")

    def test_objects_are_keys_by_their_own_types(self):
        self.assert_keys(
            objects("a", b"b\0", bytearray(b"c"), numpy.str_("é"), numpy.void(b"d\0"), -1,
                    2**64 - 1, -2**63, numpy.int8(-2), numpy.uint32(5)),
            [b"a", b"b\0", b"c", "é".encode(), b"d\0", *eight_bytes([-1, -1, -2**63, -2, 5])])
        for wrong in (None, float("nan"), 1.0, numpy.float64(1), True, numpy.bool_(True), ("a",),
                      pandas.NA, pandas.NaT, numpy.timedelta64(1, "s"), numpy.arange(2),
                      memoryview(objects("a"))):
            self.assert_refused(objects("a", "b", wrong), "row 2")
        for wrong in (2**64, -2**63 - 1):
            self.assert_refused(objects(1, wrong), "row 1", siftkv.InvalidError)

    def test_anything_else_is_refused_by_name(self):
        for dtype in ("float64", "float16", "bool", "complex64", "datetime64[s]", "timedelta64[s]"):
            self.assert_refused(numpy.zeros(2, dtype), dtype.partition("[")[0])
        self.assert_refused(numpy.zeros((3, 16), "u1"), r"\(3, 16\)")
        self.assert_refused(numpy.array(5), r"\(\)")
        self.assert_refused(numpy.ma.array([1, 2, 3], mask=[0, 0, 1]), "row 2 is null")
        self.assert_refused(numpy.ma.array([(1, 2)] * 2, "u1,u1", mask=[(0, 0), (0, 1)]), "row 1")
        for wrong in (["a"], "text", b"bytes", None):
            self.assert_refused(wrong, "has_many")

    def test_an_empty_column_has_an_empty_mask(self):
        for column in (numpy.array([]), numpy.array([], "U1"), pandas.Series([], dtype=object),
                       Array("u", []), Array("n", []), Stream(Array("l", []), [])):
            self.assert_keys(column, [])

    def test_a_key_that_is_too_long_is_absent_and_cannot_be_added(self):
        longest = "x" * 65535
        self.db.add(longest)
        for column in (numpy.array(["a", longest, longest + "x"]),
                       objects("a", longest, longest + "xx"),
                       Array("u", [b"a", longest.encode(), longest.encode() + b"x"])):
            self.assertEqual(self.db.has_column(column).tolist(), [False, True, False])
            self.assertRaisesRegex(siftkv.TooBigError, "row 2", self.db.add_column, column)
        self.assertEqual(len(self.db), 1)

    def test_a_column_spans_batches(self):
        numbers = numpy.random.default_rng(1).integers(100_000, size=140_000, dtype="i4")
        self.assert_keys(numbers, eight_bytes(numbers))
        self.assert_keys(numbers.astype("i8"), eight_bytes(numbers))
        texts = numbers.astype(str).astype(object)
        self.assert_keys(texts, [text.encode() for text in texts])
        texts[-1] = None
        self.assert_refused(texts, "row 139999")

    def test_the_other_calls_take_numpy_as_raw_memory(self):
        for array, keys in [(numpy.array([1, 2], "<i2"), [b"\1\0", b"\2\0"]),
                            (numpy.array([[1, 2, 3]], "u1"), [b"\1\2\3"]),
                            (numpy.array([b"a\0"], "S2"), [b"a"]),
                            (numpy.array([b"a\0"], "V2"), [b"a\0"]),
                            (numpy.array(["é"]), ["é".encode()]),
                            (numpy.array([1j], "c8"), [numpy.complex64(1j).tobytes()])]:
            for call in (self.db.add_many, self.db.load):
                self.db.clear()
                call(array)
                self.assertEqual(list(self.db), keys)

    def test_rows_of_objects_are_no_keys_but_may_be_pairs(self):
        frame = pandas.DataFrame({"user": ["u1", "u2"], "page": ["/one", "/two"]}, dtype=object)
        for rows in (frame.to_numpy(), frame.to_records(index=False)):
            for call in (self.db.add_many, self.db.has_many, self.db.get_many, self.db.add):
                self.assertRaisesRegex(TypeError, "pointers", call, rows)
            self.db.load(rows, replace=True)
            self.assertEqual(self.db, {b"u1": b"/one", b"u2": b"/two"})
        self.assertRaisesRegex(TypeError, "pointers", self.db.load, frame.assign(n=1).to_numpy())
        self.db.load(numpy.array([[1, 2]], "u1"), replace=True)
        self.assertEqual(self.db, {b"\1": b"\2"})


class PandasTest(ColumnTest):
    def test_the_mask_selects_rows_whatever_the_index(self):
        frame = pandas.DataFrame({"id": [5, 6, 5, 7]}, index=[9, 9, 0, 1])
        self.assertEqual(frame[self.db.add_column(frame["id"])]["id"].tolist(), [5, 6, 7])
        self.assert_refused(frame, "DataFrame|table")

    def test_every_dtype_of_text_and_integers(self):
        numbers = [2**62 + 1, -1, 2**62 + 1, 3]
        for make in (pandas.Series, pandas.Index, pandas.array):
            for dtype in (object, "string", "category"):
                self.assert_keys(make(TEXTS[4:], dtype=dtype), UTF8[4:])
                self.assert_refused(make(["a", "b", None], dtype=dtype), "row 2")
            for dtype in (object, "int64", "Int64", "category"):
                self.assert_keys(make(numbers, dtype=dtype), eight_bytes(numbers))
        for dtype in ("Int64", "category"):
            self.assert_refused(pandas.Series([1, None], dtype=dtype), "row 1 is null")
        self.assert_refused(pandas.Series([1, None]), "float64")
        self.assert_refused(pandas.Series([True], dtype="boolean"), "bool")
        self.assert_refused(pandas.Series(pandas.to_datetime([0], utc=True)), "Timestamp|time")


class ArrowTest(ColumnTest):
    def test_every_layout_whole_and_sliced(self):
        cases = [(format, UTF8, UTF8) for format in ("u", "U", "z", "Z", "vu", "vz")]
        cases += [("u", [b""] * 4, [b""] * 4), ("w:0", [b""] * 4, [b""] * 4)]
        digests = [b"ab\0", bytes(3), b"xyz", b"ab\0", b"\0ab"]
        cases.append(("w:3", digests, digests))
        for format, code in INTEGER_CODES.items():
            numbers = [numpy.iinfo(code).min, 1, 1, numpy.iinfo(code).max, numpy.iinfo(code).min]
            cases.append((format, numbers, eight_bytes(numbers)))
        for format, rows, keys in cases:
            with self.subTest(format):
                self.assert_keys(Array(format, rows, null_count=0), keys)
                self.assert_keys(Array(format, [None] * 11 + rows, offset=13), keys[2:])
                self.assert_refused(Array(format, rows * 3 + [None], offset=3),
                                    f"row {len(rows) * 3 - 3} is null")

    def test_a_dictionary_gives_its_values(self):
        words = Array("u", [b"skipped", b"a", None, b"b"], offset=1)
        for format in "cCil":
            self.assert_keys(Array(format, [1, 2, 0, 2], 1, words), [b"b", b"a", b"b"])
        self.assert_keys(Array("c", [1, 0], 0, Array("s", [-1, 9])), eight_bytes([9, -1]))
        self.assert_refused(Array("c", [0, None], 0, words), "row 1 is null")
        self.assert_refused(Array("c", [0, 1], 0, words), "row 1 is null")
        for index in (3, -1):
            self.assert_refused(Array("c", [index], 0, words), "row 0", siftkv.InvalidError)
        self.assert_refused(Array("c", [0], 0, Array("g", [1.0])), "float")

    def test_other_types_are_refused_by_name(self):
        for format, name in {"g": "float", "b": "bool", "tsn:": "time", "d:9,2": "decimal",
                             "+l": "nested", "+s": "one of its columns", "n": "row 0"}.items():
            self.assert_refused(Array(format, [0]), name)
        used = Array("l", [1])
        used.raw.release = Release()
        self.assert_refused(used, "used already", siftkv.InvalidError)

    def test_of_the_extension_types_only_uuid_is_a_key(self):
        def extension(name):
            array = Array("w:2", [b"ab"])
            array.schema.metadata = struct.pack("i", 2) + b"".join(
                struct.pack("i", len(each)) + each
                for each in (b"remark", b"odd", b"ARROW:extension:name", name))
            return array

        self.assert_keys(extension(b"arrow.uuid"), [b"ab"])
        self.assert_refused(extension(b"addresses.of.objects"), "addresses.of.objects")
        as_in_polars = Array("w:8", [bytes(8)])
        as_in_polars.dtype = "Object"
        self.assert_refused(as_in_polars, "Object")

    def test_a_stream_is_its_chunks_in_order(self):
        chance = random.Random(1)
        for count in range(10):
            parts = [chance.choices(UTF8, k=chance.randrange(4)) for _ in range(count)]
            self.assert_keys(lambda: Stream(Array("u", []), [Array("u", part) for part in parts]),
                             sum(parts, []))

    def test_only_some_chunks_may_have_a_bitmap(self):
        self.assert_keys(
            lambda: Stream(Array("l", []), [Array("l", [1, 2]), Array("l", [None, 3, 4, 5], 1),
                                            Array("l", [6, 7, 2])]),
            eight_bytes([1, 2, 3, 4, 5, 6, 7, 2]))

    def test_a_stream_that_fails_late_adds_nothing_and_all_is_released_once(self):
        for last, failure, error, words in [(None, None, TypeError, "row 2 is null"),
                                            (3, b"no such file", OSError, "no such file")]:
            model, chunks = Array("l", []), [Array("l", [1, 2]), Array("l", [last])]
            self.assert_refused(lambda: Stream(model, chunks, failure), words, error)
            self.assertEqual([each.releases for each in (model, *chunks)],
                             [["schema"] * 2, ["array"] * 2, ["array"] * 2])


class SafetyTest(ColumnTest):
    def test_snapshots_readers_and_closed_stores(self):
        column = numpy.arange(3)
        snapshot = self.db.snapshot()
        self.db.add_column(column)
        reader = self.open(read_only=True)
        self.assertFalse(snapshot.has_column(column).any())
        self.assertTrue(reader.has_column(column).all())
        self.assertRaises(siftkv.ReadOnlyError, reader.add_column, column)
        self.db.close()
        for call in (self.db.has_column, self.db.add_column, snapshot.has_column):
            for rows in (column, column[:0]):
                self.assertRaises(siftkv.ClosedError, call, rows)

    def test_a_write_that_fails_adds_no_row(self):
        self.run_program("""
            import numpy, resource, siftkv
            db = siftkv.open("full")
            resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))
            for call in (lambda: db.add_column(numpy.arange(500_000)), db.close):
                try:
                    call()
                except siftkv.NoSpaceError:
                    pass
            """)
        self.assertFalse(self.open("full"))

    def test_has_column_sees_one_moment(self):
        db = self.db

        class Spy(str):
            @property
            def __class__(self):  # isinstance asks for this, between two batches of lookups
                db.add("k")
                return str

        self.assertFalse(db.has_column(objects(*["k"] * 140_000, Spy("k"), "k")).any())
        self.assertIn("k", db)

    def test_other_threads_run_and_may_change_the_column(self):
        column, is_done = numpy.arange(50_000), threading.Event()

        def change():
            while not is_done.is_set():
                numpy.negative(column, out=column)

        thread = threading.Thread(target=change)
        thread.start()
        try:
            added = sum(self.db.add_column(column).sum() for _ in range(5))
        finally:
            is_done.set()
            thread.join()
        keys = list(self.db)
        self.assertEqual(added, len(keys))
        self.assertTrue(all(self.db.has_many(keys)))

    def test_ctrl_c_stops_a_long_column_that_takes_no_memory(self):
        # The thread gets its turn only when has_column gives up the GIL.
        self.run_program("""
            import numpy, os, siftkv, signal, sys, threading
            db, column = siftkv.open("other"), numpy.broadcast_to(7, 1 << 30)
            db.has_column(column[:1])
            sys.setswitchinterval(1000)

            def interrupt():
                while db.stats()["lookups"] < 2:
                    pass
                os.kill(os.getpid(), signal.SIGINT)

            threading.Thread(target=interrupt).start()
            try:
                db.has_column(column)
            except KeyboardInterrupt:
                pass
            assert 2 <= db.stats()["lookups"] < len(column)
            """)

    def test_no_reference_is_kept(self):
        text, number, wrong = "é" * 9, 2**40, 1.5
        columns = [objects(text, number), objects(text, wrong), numpy.arange(3), numpy.zeros(3)]
        watched = [text, number, wrong, *columns, self.db]

        def counts():
            for column in columns * 20:
                for call in (self.db.has_column, self.db.add_column):
                    try:
                        call(column)
                    except TypeError:
                        pass
            return [sys.getrefcount(each) for each in watched]

        self.assertEqual(counts(), counts())
