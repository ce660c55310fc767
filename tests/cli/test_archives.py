"""Compressed input."""

import bz2
import gzip
import lzma
import pathlib
import random
import struct
import subprocess
import zlib

from harness import CommandTest, as_lines, numbered


def through(*command):
    return lambda data: subprocess.check_output(command, input=data)


PACKERS = {"gzip": gzip.compress, "zstd": through("zstd", "-q"), "xz": lzma.compress,
           "bzip2": lambda data: bz2.compress(data, 1), "lz4": through("lz4", "-q")}
KEPT = {b"kept": b""}


class Archives(CommandTest):
    def test_each_kind_is_read_in_any_size_and_joined(self):
        chance = random.Random(1)  # so that the packed bytes fill several buffers too
        text = as_lines(chance.randbytes(20).hex().encode() for _ in range(16000))
        for name, pack in PACKERS.items():
            with self.subTest(name):
                packed = pack(text[:1001]) + pack(b"") + bytes(8) + pack(text[1001:]) + bytes(512)
                self.assertTrue(self.siftkv("dedup", name, stdin=packed) == text)
                self.loads(pack(b""), "", {})
        mixed = b"".join(pack(f"{name}\n".encode()) for name, pack in PACKERS.items())
        skippable = struct.pack("<II", 0x184D2A50, 2) + b"ab"
        self.loads(skippable + mixed, "", {name.encode(): b"" for name in PACKERS})

    def test_a_cut_archive_changes_nothing(self):
        self.fill(KEPT)
        for name, pack in PACKERS.items():
            packed = pack(as_lines(numbered(300)))
            for size in 3, 5, 11, len(packed) // 2, *range(len(packed) - 9, len(packed)):
                with self.subTest(name=name, size=size):
                    self.fails(f"the {name} archive is cut short", "load", "db", "--replace",
                               stdin=packed[:size])
        self.assertEqual(self.contents(), KEPT)

    def test_a_cut_between_the_members_of_bgzip_or_pzstd_is_refused(self):
        self.fill(KEPT)
        text = as_lines(numbered(20000))
        blocks, frames = through("bgzip")(text), through("pzstd", "-q", "-c")(text)
        first_block = blocks[:struct.unpack_from("<H", blocks, 16)[0] + 1]
        for name, cut in [("bgzip", blocks[:-28]), ("bgzip", first_block),
                          ("bgzip", first_block + bytes(512)), ("bgzip", blocks + first_block),
                          ("bgzip", first_block + gzip.compress(b"a\n")), ("gzip", blocks[:-20]),
                          ("pzstd", frames[:12]), ("pzstd", frames + frames[:12]),
                          ("pzstd", frames[:12] + frames), ("zstd", frames + frames[:6])]:
            self.fails(f"the {name} archive is cut short", "load", "db", "--replace", stdin=cut)
        self.assertEqual(self.contents(), KEPT)
        whole = blocks + frames + blocks + gzip.compress(b"") + frames
        self.assertTrue(self.siftkv("dedup", "new", stdin=whole) == text)

    def test_a_wrong_checksum_changes_nothing(self):
        self.fill(KEPT)
        for name, pack in PACKERS.items():
            packed = bytearray(pack(as_lines(numbered(300))))
            # The checksum of the contents. In xz an index and a footer follow it.
            packed[{"gzip": -8, "xz": -25, "bzip2": 10}.get(name, -1)] ^= 1
            self.fails(f"the {name} archive is damaged", "load", "db", "--replace", stdin=packed)
        self.assertEqual(self.contents(), KEPT)

    def test_what_is_joined_to_an_archive_or_packed_twice_is_refused(self):
        packed = gzip.compress(b"a\n", mtime=0)
        self.refuses(packed + b"b\n", "", "other bytes follow the end of the gzip archive")
        self.refuses(lzma.compress(packed), "", "gzip archive inside another")
        self.fill(KEPT)
        self.fails("compressed", "load", "db", "--replace", stdin=b"b\n" + packed)

    def test_a_window_past_the_limit_is_refused(self):
        self.refuses(through("zstd", "-q", "--long=30")(b"a\n"), "", "limit of 128.0 MiB")

    def test_keys_may_start_as_an_archive_does(self):
        for text in b"B", b"(", b"P", b"BZh\n", b"BZh9 and more\n":
            self.loads(text, "", {text.strip(): b""})

    def test_a_packed_table_is_known_by_its_name(self):
        pathlib.Path("top.csv.gz").write_bytes(gzip.compress(b"a,1\n"))
        self.refuses(b"", "top.csv.gz", "--format csv")
        self.loads(b"", "top.csv.gz --format csv", {b"a": b"1"})

    def test_a_slow_pipe_is_answered_at_once(self):
        self.fill({b"B": b"", b"b": b""})
        self.ask(self.start("has", "db"), b"B\n", b"B\n")
        process, packer = self.start("has", "db"), zlib.compressobj(wbits=31)
        for line in b"B\n", b"b\n":
            self.ask(process, packer.compress(line) + packer.flush(zlib.Z_SYNC_FLUSH), line)
