"""Records in every command: tables, JSON lines and hosts files, and the hints for each."""

import json
import random
import re
import shlex

from harness import CommandTest, as_lines

JSONL = "--format jsonl --key-field "
HOSTS = "--format hosts"


def keys_only(*keys):
    return dict.fromkeys((key.encode() for key in keys), b"")


class WholeRecords(CommandTest):
    def test_rows_are_printed_as_they_came_after_the_header(self):
        header, rows = b"n,Mail", [b'1,"a"', b'"2\r\n\r\n""x""",b', b"3,a,", b"4,c"]
        text = b"\xef\xbb\xbfTitle\r\n" + b"\r\n".join([header, b",", *rows])
        flags = "--format csv --key-column mail --skip-lines 1".split()
        self.fill(keys_only("a"))
        self.assertEqual(self.siftkv("has", "db", *flags, stdin=text),
                         as_lines([header, rows[0], rows[2]]))
        self.assertEqual(self.siftkv("dedup", "db", *flags, stdin=text),
                         as_lines([header, rows[1], rows[3]]))
        self.assertEqual(self.contents(), keys_only("a", "b", "c"))
        self.assertEqual(self.siftkv("dedup", "db", *flags, stdin=text, status=1), header + b"\n")
        self.siftkv("delete", "db", "--keys-from", "-", *flags, stdin=text[:-3])
        self.assertEqual(self.contents(), keys_only("c"))

    def test_many_rows_keep_their_order_across_batches(self):
        chance = random.Random(1)
        rows = [(b"%d" % chance.randrange(5000), b"v" * chance.randrange(200)) for _ in range(9000)]
        first = dict(reversed(rows))
        output = self.siftkv("dedup", "db", "--format", "tsv", "--value-column", "2",
                             stdin=as_lines(map(b"\t".join, rows)))
        self.assertTrue(output == as_lines(key + b"\t" + first[key] for key in dict(rows)))
        self.assertTrue(self.contents() == first)

    def test_each_format_is_answered_as_it_arrives(self):
        self.fill(keys_only("a.example"))
        for flags, line in [("--format csv", b"a.example,1\n"), ("--format tsv", b"a.example\t1\n"),
                            (JSONL + "k", b'{"k":"a.example"}\n'), (HOSTS, b"||a.example^\n")]:
            self.ask(self.start("has", "db", *flags.split()), line + line[:4], line)

    def test_values_follow_a_tab_as_scan_shows_them(self):
        self.fill({b"a": b"1\n2", b"\xab": b"17"})
        self.assertEqual(self.siftkv("has", "db", "--values", stdin=b"b\na\n"), b"a\t1\\n2\n")
        self.assertEqual(self.siftkv("has", "db", "--values", "--hex", stdin=b"AB"), b"AB\t3137\n")
        flags = "--values --hex-keys --format tsv --header".split()
        self.assertEqual(self.siftkv("has", "db", *flags, stdin=b"key\tn\nAB\t1\n"),
                         b"key\tn\tvalue\nAB\t1\t17\n")
        self.fails("--values cannot go with --absent", "has", "db", "--values", "--absent")

    def test_hex_keys_is_taken_wherever_hex_is(self):
        self.siftkv("load", "db", "--hex-keys", stdin=b"00\n01\n02\n")
        self.assertEqual(self.siftkv("dedup", "db", "--hex-keys", stdin=b"00\n03\n"), b"03\n")
        self.siftkv("explain", "db", "--hex-keys", "00")
        self.siftkv("delete", "db", "--hex-keys", "00")
        self.siftkv("delete", "db", "--hex-keys", "--keys-from=-", stdin=b"01\n")
        self.assertEqual(list(self.contents()), [b"\2", b"\3"])


class JsonLines(CommandTest):
    def test_load_stores_each_line_under_its_field(self):
        lines = {
            b"18446744073709551617": b'{"user": {"id": 18446744073709551617}}',
            b"1.50e3": b'{"id": 0, "user": {"tags": [{"id": 1}], "id": 1.50e3, "x": {"id": 2}}}',
            "\u00e9\n\0\U0001f600".encode(): br'{"us\u0065r":{"id":"\u00e9\n\u0000\ud83d\ude00"}}',
            b"dotted": b' {"user.id": "dotted", "users": {"id": 3}, "note": "\\ud800"} ',
            b"last": b'{"user": {"id": "first", "id": "last"}}',
            b"\\ud800": br'{"user": {"id": "\\ud800"}}',
            b"long": b'{"text": "%s", "user": {"id": "long"}}' % (b"x" * 600000),
        }
        for joint in b"\n", b"\r\n \r\n\xef\xbb\xbf", b"\n# note\n":
            self.loads(joint.join(lines.values()), JSONL + "user.id --comment #", lines)

    def test_whatever_pythons_json_writes_is_read_back(self):
        chance = random.Random(1)

        def text():
            alphabet = 'a"\\/u\n\u00e9\u2028\U0001f600{}'
            return "".join(chance.choices(alphabet, k=chance.randrange(6)))

        def noise(depth):
            kinds = [text, chance.random, lambda: None, lambda: [noise(depth + 1)],
                     lambda: {"id": noise(depth + 1), text(): noise(depth + 1)}]
            return chance.choice(kinds if depth < 4 else kinds[:3])()

        keys = [text() + str(i) for i in range(500)]
        lines = {key.encode(): json.dumps({"a": noise(0), "id": key, "z": noise(0)},
                                          ensure_ascii=chance.random() < 0.5).encode()
                 for key in keys}
        self.loads(as_lines(lines.values()), JSONL + "id", lines)

    def test_a_bad_line_is_refused_by_its_number_and_cause(self):
        for line, cause in [
            (b'{"id": 1', "cut short"), (b'{"id": "a', "cut short"), (b'{"id": 01}', "not JSON"),
            (b'{"id": 1}{"id": 2}', "more follows"), (b'{"id": 1} 2', "more follows"),
            (b'{"id": 1} "}', "more follows"), (b'{"id": 1},', "not JSON"),
            (b'[{"id": 1}]', r"jq -c '\.\[\]'"), (b"17", "expected a JSON object"),
            (b'{"id": [1]}', "neither a string"), (b'{"id": true}', "neither a string"),
            (b'{"id": null}', "is null.*--empty-keys"), (b'{"ID": 1}', "'id' is missing"),
            (br'{"id": "\ud800x"}', "surrogate"), (br'{"id": "\ud800\u0041"}', "surrogate"),
            (b'{"id": "caf\xe9"}', "UTF8"), (b'{"id": "%s"}' % (b"k" * 65536), "key is longer"),
            (b'{"id": 1, "a": ' + b"[" * 128 + b"]" * 128 + b"}", "deeper than the limit of 128"),
        ]:
            self.refuses(b'{"id": 0}\n' + line + b'\n{"id": 9}\n', JSONL + "id",
                         "line 2: .*" + cause)
        self.refuses(b"{}", "--format jsonl", "needs --key-field")
        self.refuses(b"{}", "--key-field id", "needs --format jsonl")

    def test_a_record_with_no_key_can_be_skipped(self):
        deep = b'{"id": 1, "a": ' + b"[" * 127 + b"]" * 127 + b"}"
        self.loads(b'{}\n{"id": null}\n{"id": ""}\n' + deep, JSONL + "id --empty-keys skip",
                   {b"1": deep})


class Hosts(CommandTest):
    def test_the_three_forms_give_their_domains(self):
        text = (
            "[Adblock Plus 2.0]\n! Title: x.example\n## y.example\n127.0.0.1 localhost\n"
            "::1 ip6-localhost ip6-loopback\nfe80::1%lo0 localhost\n0.0.0.0 0.0.0.0\n"
            "255.255.255.255\tbroadcasthost\n127.0.0.1 LOCALHOST.localdomain local\n"
            "0.0.0.0\tA.Example.  b.example # c.example\r\n  :: d_1.example#note\n0 nas\n"
            "e.example # note\ufefff.example\rb\u00fccher.example\n||g.example^\n||zip^\n")
        self.loads(text.encode(), HOSTS, keys_only(
            *"a.example b.example d_1.example nas e.example f.example g.example zip".split(),
            "b\u00fccher.example"))
        self.assertNotIn("skipped", self.said)

    def test_other_rules_are_skipped_and_counted(self):
        rules = [b"a.example##.ad", b"a.example#@#.ad", b"@@||a.example^", b"||a.example/ads",
                 b"||a.example^$third-party", b"||*.example^", b"*.a.example", b"/ads?[0-9]/",
                 b"192.0.2.1", b"Forbidden", b"-ad.gif", b"0.0.0.0 a..example", b"see a.example",
                 b"http://a.example", b"x" * 64 + b".example", b"a.example\xc2\xa0"]
        self.loads(as_lines([b"b.example", *rules]), HOSTS, keys_only("b.example"))
        self.assertIn(f"skipped {len(rules)} rules that are not whole domains, the first in line 2",
                      self.said)

    def test_a_line_with_several_names_is_printed_once(self):
        line = b"0.0.0.0 " + b" ".join(b"n%d.example" % i for i in range(5000)) + b"\n"
        self.assertEqual(self.siftkv("dedup", "db", *HOSTS.split(), stdin=line * 2), line)
        self.assertEqual(len(self.contents()), 5000)
        self.assertEqual(self.siftkv("has", "db", *HOSTS.split(), stdin=line * 2), line * 2)

    def test_a_domain_matches_by_itself_or_by_a_parent(self):
        self.fill({b"ads.example": b"1", b"x.ads.example": b"2", b"zip": b"3", b"Odd.Case": b"4"})
        found = {b"ads.example": b"1", b"ADS.Example.": b"1", b"a.b.ads.example ": b"1",
                 b"y.X.ads.example": b"2", b"a.zip": b"3", b"Odd.Case": b"4",
                 b"a." * 40000 + b"ads.example": b"1"}
        absent = [b"example", b"bads.example", b"ads.example.org", b".", b"unzip"]
        text = as_lines([*absent[:2], *found, *absent[2:]])
        self.assertEqual(self.siftkv("has", "db", "--domains", stdin=text), as_lines(found))
        self.assertEqual(self.siftkv("has", "db", "--domains", "--absent", stdin=text),
                         as_lines(absent))
        self.assertEqual(self.siftkv("has", "db", "--domains", "--values", stdin=text),
                         as_lines(map(b"\t".join, found.items())))


class Hints(CommandTest):
    def advised_flags(self):
        advice = re.search(r"; pass (--.*?)(, or --format lines|$)", self.said, re.M).group(1)
        return shlex.split(advice.replace("NAME", "id"))

    def test_when_nothing_matches_the_advice_finds_the_key(self):
        digest = bytes(range(20))
        self.fill({digest: b"", b"a.example": b"", b"F" * 35: b""})
        for text in (b"a.example,1\n", b"a.example;1,5\n", b"a.example\t1\n", digest.hex().encode(),
                     b'{"id": "a.example"}\n', b"# list\n0.0.0.0\ta.example\n", b"||a.example^\n",
                     digest.hex().encode() + b":3\r\n", b"F" * 35 + b":3\r\n"):
            with self.subTest(text):
                self.siftkv("has", "db", stdin=text, status=1)
                self.siftkv("has", "db", *self.advised_flags(), stdin=text)
                self.assertEqual(self.said, "")
        for words in f"get db {digest.hex()}", "scan db --prefix 00010":
            self.siftkv(*words.split(), status=1)
            self.siftkv(*words.split(), *self.advised_flags())
        self.fails("a.example: No such file.*siftkv get", "has", "db", "a.example")

    def test_hex_for_a_store_of_hex_text_is_noticed(self):
        self.fill(keys_only("00ff00ff"))
        self.siftkv("has", "db", "--hex", stdin=b"00ff00ff\n", status=1)
        self.assertIn("leave out --hex", self.said)

    def test_there_is_no_hint_after_a_match_or_for_plain_lines(self):
        self.fill(keys_only("a,1"))
        for text, flags, status in [(b"a,1\nb,2\n", [], 0), (b"b,2\n", ["--format", "lines"], 1),
                                    (b"beef\n", [], 1), (b"127.0.0.1 - - GET /\n", [], 1)]:
            self.siftkv("has", "db", *flags, stdin=text, status=status)
            self.assertEqual(self.said, "")
        self.assertEqual(self.siftkv("dedup", "db", stdin=b"a,1\nb,2\n"), b"b,2\n")
        self.assertEqual(self.said, "")

    def test_records_loaded_as_plain_lines_stay_lines_and_get_a_warning(self):
        for text in b"0.0.0.0 a.example\n", b'{"id":"a.example"}\n', b"a.example,1\nb,2\n":
            self.loads(text, "", dict.fromkeys(text.splitlines(), b""))
            self.siftkv("load", "db", *self.advised_flags(), stdin=text)
            self.siftkv("get", "db", "a.example")

    def test_blanks_around_a_key_get_a_warning_until_their_fate_is_named(self):
        for flags, text in [("", b"b\n a \n"), ("--format tsv", b"b\n a \n"),
                            (JSONL + "k", b'{"k":"b"}\n{"k":" a "}\n')]:
            for spaces, key in ("", b" a "), (" --spaces keep", b" a "), (" --spaces trim", b"a"):
                self.siftkv("load", "db", "--replace", *(flags + spaces).split(), stdin=text)
                self.assertEqual("line 2: the key ' a ' starts or ends" in self.said, not spaces)
                self.assertEqual(list(self.contents()), [key, b"b"])

    def test_a_decomposed_accent_is_another_key_and_gets_a_warning(self):
        self.fill(keys_only("caf\u00e9"))
        self.siftkv("has", "db", stdin="a\ncafe\u0301\n".encode(), status=1)
        self.assertRegex(self.said, "warning: .*line 2: .*NFD")

    def test_the_advice_for_a_range_file_of_hashes_works(self):
        text = b"F" * 35 + b":3\r\n"
        self.fails("range of hashes", "load", "db", stdin=text)
        self.loads(text, " ".join(self.advised_flags()), {b"F" * 35: b"3"})
