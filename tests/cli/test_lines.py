"""Lists with a key on each line."""

import io
import os
import pathlib
import tarfile
import zlib

from harness import CommandTest, as_lines, numbered

CLEAN = {b"apple": b"", b"pear": b""}
BUFFER_SIZE = 256 * 1024


class Lines(CommandTest):
    def test_ordinary_files_load_like_clean_ones(self):
        for text in (b"apple\npear", b"apple\r\npear\r\n", b"apple\r\npear\n",
                     b"\xef\xbb\xbfapple\npear\n", b"\xef\xbb\xbf\r\n\napple\n\r\n\npear\n\n",
                     b"\xef\xbb\xbfapple\r\n\xef\xbb\xbf\xef\xbb\xbfpear\r\n\xef\xbb\xbf",
                     b"apple\r\r\npear\r\r\n", b"apple\n\rpear\n\r"):
            self.loads(text, "", CLEAN)
            self.assertEqual(self.siftkv("has", "db", stdin=text), b"apple\npear\n")
            self.assertEqual(self.said, "")

    def test_a_line_end_or_mark_inside_a_line_is_data_and_gets_one_warning(self):
        for joint, name in (b"\r", "a CR"), (b"\xef\xbb\xbf", "a byte-order mark"):
            keys = [b"a", b"b" + joint + b"c", b"d" + joint + b"e"]
            self.assertEqual(self.siftkv("dedup", name, stdin=as_lines(keys)), as_lines(keys))
            self.assertRegex(self.said, f"^siftkv: warning: .*line 2: {name} inside[^\n]*\n$")

    def test_comments_start_a_line_or_follow_a_blank(self):
        text = b"// list\n  // more\na//b\nc \t// note\nd \n// " + b"x" * 300000 + b"\n"
        self.loads(text, "--comment //", {b"a//b": b"", b"c": b"", b"d ": b""})
        self.assertEqual(self.siftkv("has", "db", "--comment", "//", stdin=text),
                         b"a//b\nc \t// note\nd \n")
        self.refuses(text, "--comment=", "--comment needs")

    def test_several_files_make_one_load(self):
        pathlib.Path("one").write_bytes(b"\xef\xbb\xbfapple")
        pathlib.Path("empty").write_bytes(b"")
        self.loads(b"\xef\xbb\xbfpear\napple\n", "one -", CLEAN)
        self.fails("missing", "load", "db", "-", "missing", stdin=b"plum\n")
        self.fails("empty holds no keys", "load", "db", "--replace", "one", "empty")
        self.assertEqual(self.contents(), CLEAN)
        self.siftkv("load", "db", "one", "empty", "one")
        self.assertEqual(self.said, "siftkv: 2 lines read, 1 key stored, 1 duplicate\n")

    def test_a_line_too_long_to_be_a_key_is_a_miss(self):
        self.fill(CLEAN)
        for size in 65536, BUFFER_SIZE, 3 * BUFFER_SIZE + 1:
            text = b"apple\n" + b"x" * size + b"\r\npear\n"
            for flags in [], ["--domains"], ["--format", "csv"], ["--format", "tsv"]:
                self.assertEqual(self.siftkv("has", "db", *flags, stdin=text), b"apple\npear\n")
                absent = self.siftkv("has", "db", "--absent", *flags, stdin=text)
                self.assertTrue(absent == b"x" * size + b"\n")

    def test_a_failed_download_does_not_replace_a_store_unless_forced(self):
        for text, name in [
            (b"\n<!DOCTYPE html>\n<p>\nsign.in\n", "HTML"),
            (b"\xef\xbb\xbf <HTML lang=en>", "HTML"),
            (b'<?xml version="1.0"?>\n<Error/>', "HTML"), (b"404: Not Found", "error message"),
            (b'{"message":"Not Found"}', "error message"), (zlib.compress(b"apple\n"), "binary"),
            (as_lines(numbered(30000)) + bytes(100), "binary"),
        ]:
            self.loads(b"apple\npear\n", "", CLEAN)
            for flags in [], ["--format", "hosts"]:
                self.fails(f"(.*\n)?.*{name}.*--force", "load", "db", "--replace", *flags,
                           stdin=text)
            self.assertEqual(self.contents(), CLEAN)
            self.siftkv("load", "db", stdin=text)
            self.assertRegex(self.said, f"warning: .*{name}")
            self.siftkv("load", "db", "--replace", "--force", stdin=text)
            self.assertNotIn(b"pear", self.contents())
        for key in b"<p1@mail.example>", b"caf\xe9", b"\x1b[1mbold", b"404":
            self.loads(key, "", {key: b""})

    def test_all_other_bytes_are_data(self):
        keys = [b" a ", b" ", b"# b", b"c\\n", b'"d"', b"e\tf", b"g\rh", b"i\xef\xbb\xbf",
                b"caf\xe9", bytes(byte for byte in range(256) if byte != 10)]
        self.loads(as_lines(keys), "", dict.fromkeys(keys, b""))
        self.assertEqual(self.siftkv("has", "db", stdin=as_lines([b"a", *keys])), as_lines(keys))

    def test_has_and_dedup_read_lines_as_load_does(self):
        text = b"\xef\xbb\xbfapple\r\n\r\npear"
        self.assertEqual(self.siftkv("dedup", "db", stdin=text), b"apple\npear\n")
        self.assertEqual(self.siftkv("has", "db", stdin=text), b"apple\npear\n")
        self.fails("line 1: .*UTF-16", "dedup", "db", stdin="a\n".encode("utf-16"))

    def test_a_line_end_may_straddle_the_buffer(self):
        for shift in range(3):
            keys = [b"x" * (BUFFER_SIZE % 12 + shift + 9), *numbered(BUFFER_SIZE // 12 + 9)]
            pathlib.Path("list").write_bytes(b"\r\n".join(keys))
            self.assertEqual(self.siftkv("dedup", f"db{shift}", "list"), as_lines(keys))

    def test_what_is_not_plain_text_is_refused_with_the_cure(self):
        text = "apple\npear\n"
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.addfile(tarfile.TarInfo("list"))
        for data, pattern in [
            (text.encode("utf-16"), "UTF-16.*iconv"),
            (b"\xfe\xff" + text.encode("utf-16-be"), "UTF-16"),
            (text.encode("utf-16-le"), "iconv -f UTF-16LE "),
            (text.encode("utf-16-be"), "iconv -f UTF-16BE "),
            (text.encode("utf-32"), "iconv -f UTF-32 "),
            (archive.getvalue(), "tar archive"),
            (b"PK\3\4\x14\0", "spreadsheet"),
            (b"apple\rpear\r", "CR alone.*tr "),
        ]:
            self.refuses(data, "", "line 1: .*" + pattern)

    def test_other_formats_need_a_format_flag(self):
        self.refuses(b"VERSION=3\nformat=print\n", "", "line 1: .*--format mdb")
        self.refuses(b"0x61 ==> 0x62\nKeys in range: 1\n", "", "line 1: .*--format ldb")
        self.refuses(b"0x61 : 0x62\n", "", "line 1: .*--format ldb")
        self.refuses(b"AB" * 20 + b":17\r\n", "", "line 1: .*--format csv --delimiter : --hex")
        for name, flag in ("a.csv", "csv"), ("B.CSV", "csv"), ("c.tsv", "tsv"):
            pathlib.Path(name).write_bytes(b"a,b\n")
            self.refuses(b"", name, f"{name}: line 1: .*--format {flag}.*--format lines")
        self.loads(b"", "a.csv --format lines", {b"a,b": b""})
        self.refuses(b"a,b\n", "--delimiter ,", "--delimiter needs --format csv")

    def test_hex_keys_load_and_are_found(self):
        self.loads(b"000a \n\t\n FFfe\n", "--hex", {b"\0\n": b"", b"\xff\xfe": b""})
        self.assertEqual(self.siftkv("has", "db", "--hex", stdin=b"FFFE\n00\n000A\n"),
                         b"FFFE\n000A\n")
        self.assertEqual(self.siftkv("dedup", "db", "--hex", stdin=b"fffe\nab\nAB\n"), b"ab\n")
        self.refuses(b"00\n\nabc\n", "--hex", "line 3: .*'abc' has an odd number, 3")
        answered = self.fails("line 2: .*'0g'", "has", "db", "--hex", stdin=b"ab\n0g\nab\n")
        self.assertEqual(answered, b"ab\n")

    def test_the_longest_key_loads_and_a_longer_one_is_refused(self):
        self.loads(b"k" * 65535 + b"\r\n", "", {b"k" * 65535: b""})
        self.loads(b"6b" * 65535 + b"\r\n", "--hex", {b"k" * 65535: b""})
        self.refuses(b"a\n" + b"k" * 65536 + b"\n", "", "line 2: .*65,535 bytes")

    def test_an_endless_key_is_refused_after_a_little_of_it(self):
        mdb = b"VERSION=3\nHEADER=END\n "
        for start, words in [(b"", "dedup db"), (b"", "load db"), (b"", "load db --format csv"),
                             (b'"', "load db --format csv"), (b"", "load db --format tsv"),
                             (mdb, "load db --format mdb"), (b"0x", "load db --format ldb")]:
            with self.subTest(words):
                process = self.start(*words.split())
                with self.assertRaises(BrokenPipeError):
                    process.stdin.write(start)
                    for _ in range(16):
                        process.stdin.write(b"a" * 65536)
                self.assertRegex(process.stderr.read(), rb"line \d: the key is longer than")
                self.assertEqual(process.wait(), 2)

    def test_a_load_reports_lines_keys_and_duplicates(self):
        self.assertEqual(self.siftkv("load", "db", stdin=b"a\n\nb\na\na"), b"")
        self.assertEqual(self.said, "siftkv: 5 lines read, 2 keys stored, 2 duplicates\n")
        self.siftkv("load", "db", "-", "--quiet", stdin=b"c\n")
        self.assertEqual(self.said, "")
        self.assertEqual(list(self.contents()), [b"a", b"b", b"c"])

    def test_replace_refuses_empty_input_unless_allowed(self):
        self.fill(CLEAN)
        self.fails("--allow-empty", "load", "db", "--replace", stdin=b"\n")
        self.assertEqual(self.contents(), CLEAN)
        self.loads(b"", "", {})

    def test_a_failed_load_leaves_things_as_they_were(self):
        bad = b"00\n01\nzz\n02\n"
        self.fill(CLEAN)
        for flags in [], ["--replace"]:
            self.fails("line 3", "load", "db", "--hex", *flags, stdin=bad)
            self.assertEqual(self.contents(), CLEAN)
        self.fill({}, "hollow")
        self.fails("line 3", "load", "hollow", "--hex", stdin=bad)
        self.assertEqual(self.contents("hollow"), {})
        os.mkdir("empty")
        self.fails("line 3", "load", "empty", "--hex", stdin=bad)
        self.assertEqual(os.listdir("empty"), [])
        self.refuses(b"", "missing.txt", "missing.txt: No such file")
        self.refuses(b"", "empty", "empty: Is a directory")
