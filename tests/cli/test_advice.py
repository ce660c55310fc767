"""Each refusal's advice, taken from its message and followed."""

import gzip
import lzma
import os
import pathlib
import re
import shlex
import subprocess

from harness import CommandTest, as_lines, numbered

CLEAN = {b"apple": b"1", b"pear": b"2"}
TABLE = b"apple,1\npear,2\n"
TABS = TABLE.replace(b",", b"\t")
JSON = {b"1": b'{"id":1}', b"2": b'{"id":2}'}
CSV, TSV, JSONL = "--format csv ", "--format tsv ", "--format jsonl --key-field id "
OPTIONS = r"--[a-z-]+(?: '[^']+'| (?:\d+m?|skip|keep|trim|csv|tsv|lines|mdb|ldb|:)(?!\w))?"


class Advice(CommandTest):
    def advised(self, start):
        """The options in the latest message from `start` on, as a shell would take them."""
        found = re.search(rf"(?={re.escape(start)}){OPTIONS}(?: {OPTIONS})*", self.said)
        self.assertTrue(found, self.said)
        return shlex.split(found.group())

    def test_options_that_a_load_advises(self):
        for text, flags, start, expected in [
            (b"# made today, by hand\n" + TABS, TSV, "--comment", CLEAN),
            (b"# a; b, c\n" * 12 + TABLE, CSV, "--comment", CLEAN),
            (b'# the "stock\n' + TABLE, CSV, "--comment", CLEAN),
            (b"# Stock\nfruit,n\n" + TABLE, CSV + "--key-column fruit", "--comment", CLEAN),
            (b"apple\t1\n# and\npear\t2\n", TSV, "--comment", CLEAN),
            (b"# Events\n" + as_lines(JSON.values()), JSONL, "--comment", JSON),
            (b"Stock, in May\n" + TABS, TSV, "--skip-lines", CLEAN),
            (b"Stock, in May\n" + TABLE, CSV, "--skip-lines", CLEAN),
            (b'Stock\n"the\nfruit",n\n' + TABLE, CSV + "--header", "--skip-lines", CLEAN),
            (b"Stock,\nfruit,n\n" + TABLE, CSV + "--header", "--skip-lines", CLEAN),
            (b"Stock\nfruit,n\n" + TABLE, CSV + "--key-column fruit", "--skip-lines", CLEAN),
            (b"Stock\n" + TABLE, CSV + "--value-column 2", "--skip-lines", CLEAN),
            (TABS, CSV, "--delimiter", CLEAN), (TABLE, TSV, "--delimiter", CLEAN),
            (b"a;b\n", CSV, "--delimiter ','", {b"a;b": b""}),
            (b"a,b\n", TSV, "--delimiter '\\t'", {b"a,b": b""}),
            (b"apple, 1\npear, 2\n", CSV, "--spaces trim", CLEAN),
            (b"a, 1\n", CSV, "--spaces keep", {b"a": b" 1"}),
            (b'a,5" long\n', CSV, "--no-quotes", {b"a": b'5" long'}),
            (b'a,"5\n', CSV, "--no-quotes", {b"a": b'"5'}),
            (b'a\t"5\n', TSV, "--no-quotes", {b"a": b'"5'}),
            (b"a\nb\rc\n", CSV, "--no-quotes", {b"a": b"", b"b\rc": b""}),
            (b'a\t"1\n2"\n', TSV, "--format csv", {b"a": b"1\n2"}),
            (TABLE + b",3\n", CSV, "--empty-keys skip", CLEAN),
            (b"{}\n", JSONL, "--empty-keys keep", {b"": b"{}"}),
            (TABS + b"plum\n", TSV, "--bad-records", CLEAN),
            (b'{"id":1}\n{"id\n{"id":2}\n', JSONL, "--bad-records", JSON),
            (TABLE + b"plum\n", CSV + "--bad-records skip", "--no-quotes", CLEAN),
            (b"hash,n\nab,1\n", CSV + "--hex", "--header", {b"\xab": b"1"}),
            (b"a,A\n" + TABLE, CSV + "--key-column a", "--header", None),
            (b"ab" * 20 + b":7\n", "", "--format csv", {b"\xab" * 20: b"7"}),
            (b"VERSION=3\n", "", "--format lines", {b"VERSION=3": b""}),
            (b"VERSION=3\nHEADER=END\n 61\n 62\nDATA=END\n", "", "--format mdb", {b"a": b"b"}),
            (b"0x61 ==> 0x62\nKeys in range: 1\n", "", "--format ldb", {b"a": b"b"}),
            (b"0x61 ==> 0x62\n", "--format ldb", "--no-count", {b"a": b"b"}),
            (b"404: Not Found", "", "--force", {b"404: Not Found": b""}),
            (b"", "", "--allow-empty", {}),
        ]:
            with self.subTest(text=text, flags=flags):
                self.fill({b"old": b""})
                words = ["load", "db", "--replace", *flags.split()]
                self.siftkv(*words, stdin=text, status=2)
                words += self.advised(start)
                if expected is None:  # the advice is also to give the column's number
                    words, expected = [*words, "--key-column", "1"], CLEAN
                self.siftkv(*words, stdin=text)
                self.assertEqual(self.contents(), expected)

    def test_commands_that_a_load_advises_also_for_an_archive(self):
        lines = {b"aa": b"", b"b": b""}
        for text, flags, expected in [
            *(("aa\nb\n".encode(code), "", lines) for code in ("utf-16", "utf-16-be", "utf-32")),
            (b"aa\rb\r", "", lines), (b"aa\nb\rb\n", CSV, lines),
            (b' [\n{"id": 1},\n{"id": 2}]\n', JSONL, JSON), (b'{"id":1}{"id":2}', JSONL, JSON),
            (b'{\n"id": 1\n}\n{"id": 2}\n', JSONL, JSON),
        ]:
            for pack in bytes, gzip.compress, lzma.compress:
                self.follow_pipe(pack(text), flags, expected)
        self.follow_pipe(subprocess.check_output(["bgzip"], input=b"aa\nb\n")[:-28], "", lines)

    def follow_pipe(self, text, flags, expected):
        with self.subTest(text=text, flags=flags):
            pathlib.Path("list").write_bytes(text)
            self.fails("pipe it through", "load", "db", "list", *flags.split())
            command = re.search(r"pipe it through (.*?)( \(|;|$)", self.said, re.M).group(1)
            script = f"cat list | {command} | siftkv load db --replace {flags}"
            self.finish(self.start_script(script))
            self.assertEqual(self.contents(), expected)

    def test_hex_is_named_as_it_was_given(self):
        for option in "--hex", "--hex-keys":
            self.fails(f"leave out {option} to", "load", "db", option, stdin=b"abc\n")

    def test_a_repeated_key_column_points_to_a_key_of_both(self):
        for flags, text in [(CSV + "--key-column", b"a,b\n1,2\n3,2\n"),
                            ("--format jsonl --key-field", b'{"a":1,"b":2}\n{"a":3,"b":2}\n')]:
            *words, option = ["dedup", flags.split()[1], *flags.split()]
            self.siftkv(*words, option, "a", option, "b", stdin=text)
            plural = re.search(r"(--\S+) A,B", self.said).group(1)
            self.assertEqual(self.siftkv(*words, plural, "a,b", stdin=text), text)

    def test_swapped_bounds(self):
        self.fill(CLEAN)
        self.siftkv("scan", "db", "--from", "z", "--to", "a", status=1)
        self.assertIn("swap them", self.said)
        self.assertEqual(self.siftkv("scan", "db", "--from", "a", "--to", "z", "--keys-only",
                                     *self.advised("--reverse")), b"pear\napple\n")

    def test_a_locked_store(self):
        for words in ["put", "db", "k", "v"], ["dedup", "db"], ["repair", "db"]:
            holder = self.start("dedup", "db")
            key = words[0].encode() + b"\n"
            self.ask(holder, key, key)
            self.fails("locked by another writer", *words)
            waiting = self.start(*words, *self.advised("--wait"))
            self.finish(holder)
            self.finish(waiting, status=words[0] == "dedup")

    def test_filters(self):
        keys = as_lines(numbered(10))
        build = ["filter", "build", "f", "--items", "10", "--rate", "1%"]
        pathlib.Path("f").write_bytes(b"a list\n")
        self.fails("not a sound filter", *build, stdin=keys)
        self.siftkv(*build, *self.advised("--force"), stdin=keys)
        self.fails("holds no keys", *build)
        self.siftkv(*build, *self.advised("--allow-empty"))
        for kind in "guava", "bip37":
            os.remove("f")
            self.siftkv(*build, "--kind", kind, stdin=keys)
            self.siftkv("filter", "query", "f", stdin=keys, status=2)
            flags = re.search(r"--kind \w+$", self.said).group().split()
            self.assertEqual(self.siftkv("filter", "query", "f", *flags, stdin=keys), keys)

    def test_an_lmdb_environment_with_named_databases(self):
        self.fill(CLEAN)
        self.siftkv("export-lmdb", "db", "env", "--database", "fruit")
        self.fails("fruit", "import-lmdb", "new", "env")
        self.siftkv("import-lmdb", "new", "env", "--database", "fruit")
        self.assertEqual(self.contents("new"), CLEAN)
