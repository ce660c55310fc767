"""Dumps, to and from the real tools of LMDB and RocksDB."""

import random
import subprocess

from harness import CommandTest, as_ldb, numbered

EVERY_BYTE = {bytes([byte]): bytes(range(byte)) for byte in range(256)}
MDB, LDB = "--format mdb", "--format ldb"
HEADER = b"VERSION=3\nformat=bytevalue\ntype=btree\nHEADER=END\n"
PRINT_HEADER = HEADER.replace(b"bytevalue", b"print")


def tool(command, stdin=b""):
    return subprocess.run(command.split(), input=stdin, stdout=subprocess.PIPE, check=True).stdout


class Dumps(CommandTest):
    def test_dump_load_dump_is_identical(self):
        entries = {**EVERY_BYTE, b"": b"", b"k" * 65535: random.Random(1).randbytes(300000)}
        self.fill(entries)
        self.assertEqual(self.siftkv("dump", "db", *LDB.split()), as_ldb(entries))
        dump = self.siftkv("dump", "db")
        self.assertIn("2 keys outside LMDB's", self.said)
        self.siftkv("load", "copy", *MDB.split(), stdin=dump)
        self.assertEqual(self.siftkv("dump", "copy"), dump)
        self.assertEqual(self.contents("copy"), entries)

    def test_round_trip_through_lmdb(self):
        self.fill(EVERY_BYTE)
        tool("mdb_load -n env", self.siftkv("dump", "db"))
        self.loads(tool("mdb_dump -n env"), MDB, EVERY_BYTE)

    def test_the_map_size_holds_a_store_that_is_small_only_on_disk(self):
        entries = dict.fromkeys(numbered(99), bytes(40000))
        self.siftkv("load", "db", *LDB.split(), "--compression", "lz4", stdin=as_ldb(entries))
        tool("mdb_load -n env", self.siftkv("dump", "db"))
        self.assertIn(b"Entries: 99\n", tool("mdb_stat -n env"))

    def test_printable_and_named_lmdb_dumps(self):
        entries = {b"a b": b"", b"\0\xff": b"line\nend"}
        self.fill(entries)
        dump = self.siftkv("dump", "db")
        tool("mdb_load -n -s one env", dump)
        self.loads(tool("mdb_dump -n -p -s one env"), MDB, entries)
        tool("mdb_load -n -s two env", dump)
        self.refuses(tool("mdb_dump -n -a env"), MDB, r"line \d+: .*several databases")

    def test_backslashes_in_a_printable_dump(self):
        self.loads(PRINT_HEADER + b" a\\\\b\n " + b"\\00\\\\x" * 150000 + b"\nDATA=END\n", MDB,
                   {b"a\\b": b"\0\\x" * 150000})
        for key in b"C:\\Users", b"end\\":
            self.refuses(PRINT_HEADER + b" " + key + b"\n \nDATA=END\n", MDB,
                         "line 5: .*without -p")
        self.siftkv("load", "db", *MDB.split(), stdin=PRINT_HEADER + b" C:\\data\n \nDATA=END\n")
        self.assertIn("without -p is safer", self.said)

    def test_round_trip_through_rocksdb(self):
        entries = {**EVERY_BYTE, b"": b"empty key"}
        self.fill(entries)
        tool("ldb --db=rocks --create_if_missing load --hex",
             self.siftkv("dump", "db", *LDB.split()))
        self.loads(tool("ldb --db=rocks dump --hex"), LDB, entries)
        self.loads(tool("ldb --db=rocks scan --hex"), LDB + " --no-count", entries)

    def test_dumps_saved_on_windows_or_by_other_versions(self):
        expected = {b"\xab": b""}
        self.loads(b"\xef\xbb\xbf" + (HEADER + b" AB\n \nDATA=END\n\n").replace(b"\n", b"\r\n"),
                   MDB, expected)
        self.loads(b"0xab ==> 0x\r\n\r\nKeys in range: 1", LDB, expected)
        self.loads(b"0xAB : 0x\n", LDB, expected)
        self.loads(b"0xAB ==> 0x\n", LDB + " --no-count", expected)

    def test_a_dump_cut_anywhere_is_refused(self):
        self.fill({b"kept": b"1"})
        mdb = HEADER + b" 61\n 62\nDATA=END"
        ldb = b"0x61 ==> 0x62\nKeys in range: 1"
        cuts = [(MDB, mdb[:size]) for size in [0, 9, 20, *range(len(HEADER) - 1, len(mdb) - 6)]]
        cuts += [(LDB, ldb[:size]) for size in [0, 3, 6, 11, 12, 13, 14, 20, len(ldb) - 1]]
        for flags, text in [*cuts, (LDB, b"0x61 : 0x62")]:
            with self.subTest(text):
                self.fails(r"line \d+: ", "load", "db", "--replace", *flags.split(), stdin=text)
        self.assertEqual(self.contents(), {b"kept": b"1"})

    def test_bad_dumps_are_refused_by_line_and_cause(self):
        for text, flags, pattern in [
            (b"VERSION=3\ndupsort=1\nHEADER=END\n", MDB, "line 2: .*dupsort"),
            (b"VERSION=3\ntype=hash\n", MDB, "line 2: 'type=hash' is not supported"),
            (b"VERSION=4\n", MDB, "line 1: .*VERSION=3"),
            (HEADER + b" 61\n 6x\n 62\n 63\nDATA=END\n", MDB, "line 6: '6x' is not hex"),
            (HEADER + b" 611\n 62\nDATA=END\n", MDB, "line 5: .*odd"),
            (HEADER + b" 61\nDATA=END\n", MDB, "line 6: expected a space and a value"),
            (HEADER + b"DATA=END\nmore\n", MDB, "line 6: 'more' follows"),
            (b"0x61 ==> 0x62\nKeys in range: 2\n", LDB, "line 2: the dump holds 1 key"),
            (b"0x61 ==> 0x62\n", LDB, "line 1: .*cut short.*--no-count"),
            (b"a ==> b\n", LDB, "line 1: .*ldb dump --hex"),
            (b"Keys in range: 0\n0x61 ==> 0x62\n", LDB, "line 2: .*follows the count"),
        ]:
            self.refuses(text, flags, pattern)
