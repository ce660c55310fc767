"""Records in every command: tables, JSON lines and hosts files, and the hints for each."""

import itertools
import json
import pathlib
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
            (b'{"id": 1, "temperature": NaN}', "not JSON.* near .*NaN"),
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

    def test_of_two_fields_with_one_name_the_last_counts_at_any_depth(self):
        chance = random.Random(1)

        def value(depth):
            if depth == 3 or chance.random() < 0.2:
                return chance.choice([str(chance.randrange(10**9)), "null"])
            return chance.choice([record] * 5 + [lambda depth: f"[{value(depth)}]"])(depth)

        def record(depth):
            return "{%s}" % ",".join(f'"{chance.choice("aab")}":{value(depth + 1)}'
                                     for _ in range(chance.randrange(4)))

        lines, expected = [record(0) for _ in range(3000)], {}
        for line in lines:
            found = json.loads(line)
            for _ in range(3):
                found = found.get("a") if isinstance(found, dict) else None
            if isinstance(found, int):
                expected[b"%d" % found] = line.encode()
        self.assertGreater(len(expected), 100)
        self.loads("\n".join(lines).encode(),
                   JSONL + "a.a.a --empty-keys skip --bad-records skip", expected)
        for line in br'{"a": {"b": "\ud800"}, "a": {"b": 1}}', b'{"a.b": 1, "a": {}}':
            self.loads(line, JSONL + "a.b", {b"1": line})


class KeysOfSeveralFields(CommandTest):
    def test_different_fields_never_give_one_key(self):
        parts = ["a", "\t", "\\", "t", "\\t", "a\t", "\ta", "\\\t", "a,b"]
        rows = list(itertools.product(parts, repeat=2))
        keys = ["\t".join(part.replace("\\", "\\\\").replace("\t", "\\t") for part in row)
                for row in rows]
        table = "url,user,n\n" + "".join(f'"{url}","{user}",1\n' for user, url in rows)
        lines = "".join(json.dumps({"url": url, "by": {"id": user}}) + "\n" for user, url in rows)
        for store, text, flags in [("a", table, "--format csv --key-columns User,1"),
                                   ("b", lines, "--format jsonl --key-fields by.id,url")]:
            flags, text = flags.split(), text.encode()
            self.assertEqual(self.siftkv("dedup", store, *flags, stdin=text), text)
            self.assertEqual(self.contents(store), keys_only(*keys))
            self.assertEqual(self.siftkv("has", "a", *flags, stdin=text), text)
            self.siftkv("filter", "build", "f", "--items=99", "--rate=1%", *flags, stdin=text)
            self.assertEqual(self.siftkv("filter", "query", "f", *flags, stdin=text), text)
        self.siftkv("delete", "a", "--keys-from", "-", *flags, stdin=text)
        self.assertEqual(self.contents("a"), {})

    def test_the_value_is_the_first_column_outside_the_key(self):
        for columns, entry in [("1,2", {b"a\tb": b"c"}), ("3,1", {b"c\ta": b"b"}),
                               ("1,2,3", {b"a\tb\tc": b""})]:
            self.loads(b"a \tb\t c\n", f"--format tsv --spaces trim --key-columns {columns}", entry)

    def test_an_empty_part_is_treated_as_an_empty_key(self):
        for text, flags in [(b"a,b\nc,\n", "--format csv --key-columns 1,2 --value-column 0"),
                            (b'{"x":"a","y":"b"}\n{"x":"c"}', "--format jsonl --key-fields x,y")]:
            self.refuses(text, flags, "line 2: .*(column 2, is empty|'y' is missing)")
            for rule, keys in ("skip", [b"a\tb"]), ("keep", [b"a\tb", b"c\t"]):
                self.siftkv("load", "db", "--replace", *flags.split(), "--empty-keys", rule,
                            stdin=text)
                self.assertEqual(list(self.contents()), keys)

    def test_a_key_that_cannot_be_meant_is_refused(self):
        for flags, cause in [
            ("1", "two or more"), ("1,,2", "empty name"), ("1,0", "counts from 1"),
            ("1,3", "--key-columns is 3"), ("1,2 --key-column 1", "cannot go with"),
            ("1,2 --hex-keys", "cannot go with --hex-keys"), ("1" + ",1" * 32, "at most 32"),
        ]:
            self.refuses(b"a,b\n", "--format csv --key-columns " + flags, cause)
        self.refuses(b"k" * 40000, "--format csv --key-columns 1,1", "key is longer")
        self.refuses(b"a", "--key-fields a,b", "needs --format jsonl")


class SkippedRecords(CommandTest):
    def test_malformed_lines_are_skipped_and_counted(self):
        long = b"k" * 600000
        for flags, good, bad in [
            (JSONL + "id", b'{"id":%d}',
             [b'{"id":"b","te{"id":7}', b'{"id":', b'{"id":7}{"id":8}', b"[7]", b"tru", b'"', b"\0",
              b'{"id":[7]}', b'{"id":"\xff"}', b'{"a":' * 200, b'{"id":"%s"}' % long]),
            ("--format tsv --hex", b"%02d\tv",
             [b"77", b"77\tv\tw", b'"77\tv', b"zz\tv", long + b"\tv", b"77\tv\t" + long]),
        ]:
            kept = [good % i for i in range(len(bad) + 1)]
            text = as_lines([kept[0], *itertools.chain(*zip(bad, kept[1:]))])
            pathlib.Path("list").write_bytes(text)
            words = ["dedup", f"db{len(bad)}", "list", *flags.split()]
            self.assertEqual(self.siftkv(*words, "--bad-records", "skip"), as_lines(kept))
            self.assertRegex(self.said, f"^siftkv: list: skipped {len(bad)} malformed lines, "
                                        "the first in line 2: [^\n]*\n$")
            self.fails("line 2: .*--bad-records skip", *words, "--bad-records", "refuse")

    def test_skipping_never_drops_a_table_for_its_title_or_header(self):
        rows, flags = b"a\t1\n" * 20, "--format tsv --bad-records skip"
        self.refuses(b"Stock\nof May\n" + rows, flags, "title, pass --skip-lines 2$")
        self.refuses(b"Stock\tof\tMay\n" + rows, flags, "title, pass --skip-lines 1$")
        self.refuses(b"Stock\tof\tMay\n" + rows, flags + " --header", "pass --skip-lines 1$")
        self.refuses(b"# Stock\na\t1\n", flags, "--comment")
        self.loads(b"#a\t1\n#b\n#c\t3\n", flags, {b"#a": b"1", b"#c": b"3"})
        self.refuses(b"id\tn\n" + rows, flags + " --key-column di", "no column is named 'di'")
        self.refuses(b"a,1\n", "--format csv --bad-records skip", "needs --format tsv or jsonl")

    def test_records_without_a_key_are_counted(self):
        for flags, text, cause in [(JSONL + "ID", b'{"id":1}\n{"id":2}\n', "'ID' is missing"),
                                   ("--format csv", b",1\n,2\n", "column 1, is empty")]:
            for rule in "skip", "keep":
                self.siftkv("load", "db", *flags.split(), "--empty-keys", rule, "--quiet",
                            stdin=text)
                self.assertRegex(self.said, f" 2 records.*the first in line 1: .*{cause}")
        for quiet in [], ["--quiet"]:
            self.siftkv("load", "db", "--format=csv", "--empty-keys=skip", *quiet,
                        stdin=b"a,1\n,2\nb,3\n")
            self.assertEqual("skipped 1 record" in self.said, not quiet)

    def test_an_endless_input_tells_of_the_first_at_once_and_counts_when_stopped(self):
        process = self.start("dedup", "db", *JSONL.split(), "id", "--empty-keys", "skip")
        self.ask(process, b'{}\n{}\n{"id":1}\n', b'{"id":1}\n')
        self.assertRegex(self.read_until(process.stderr.fileno(), b"\n"), b"line 1: skipping.*'id'")
        process.terminate()
        self.assertIn(b"skipped 2 records", process.stderr.read())


class Hosts(CommandTest):
    def test_the_three_forms_give_their_domains(self):
        text = (
            "[Adblock Plus 2.0]\n! Title: x.example\n## y.example\n127.0.0.1 localhost\n"
            "::1 ip6-localhost ip6-loopback\nfe80::1%lo0 localhost\n0.0.0.0 0.0.0.0\n"
            "255.255.255.255\tbroadcasthost\n127.0.0.1 LOCALHOST.localdomain local\n"
            "0.0.0.0\tA.Example.  b.example # c.example\r\n  :: d_1.example#note\n192.0.2.1 nas\n"
            "e.example # note\ufefff.example\rb\u00fccher.example\n||g.example^\n||zip^\n")
        self.loads(text.encode(), HOSTS, keys_only(
            *"a.example b.example d_1.example nas e.example f.example g.example zip".split(),
            "b\u00fccher.example"))
        self.assertNotIn("skipped", self.said)

    def test_other_rules_are_skipped_and_counted(self):
        rules = [b"a.example##.ad", b"a.example#@#.ad", b"@@||a.example^", b"||a.example/ads",
                 b"||a.example^$third-party", b"||*.example^", b"a.*.example", b"/ads?[0-9]/",
                 b"192.0.2.1", b"Forbidden", b"-ad.gif", b"0.0.0.0 a..example", b"see a.example",
                 b"http://a.example", b"x" * 64 + b".example", b"a.example\xc2\xa0",
                 b"||a.example^$important,image", b"||a.example^$badfilter", b"||^", b"*."]
        self.loads(as_lines([b"b.example", *rules]), HOSTS, keys_only("b.example"))
        self.assertIn(f"skipped {len(rules)} rules that are not whole domains, the first in line 2",
                      self.said)

    def test_a_stray_word_never_blocks_a_top_level_domain(self):
        for address in "0.0.0.0", "0", "::", "::1", "127.0.0.1", "127.8.9.1", "::ffff:0.0.0.0":
            self.loads(f"{address} be a.example com. *.org\n".encode(), HOSTS,
                       keys_only("a.example"))
            self.assertIn("skipped 3 rules", self.said)
        self.loads(b"10.0.0.0 nas\nfe80::1 tv\n", HOSTS, keys_only("nas", "tv"))

    def test_remarks_start_with_any_of_three_marks(self):
        for mark in "#!;":
            text = (f"{mark}x.example##y\n0.0.0.0 a.example {mark} see x.example\n"
                    f"b.example{mark}x.example\n||c.example^ {mark} why\n")
            self.loads(text.encode(), HOSTS, keys_only("a.example", "b.example", "c.example"))
            self.assertNotIn("skipped", self.said)

    def test_every_spelling_of_a_rule_takes_names_of_any_script(self):
        hindi, thai = "\u0939\u093f\u0928\u094d\u0926\u0940", "\u0e19\u0e49\u0e33"
        names = [f"{hindi}.example", f"{thai * 20}.{thai * 20}.example", "i\u2764.example",
                 "\u0645\u06cc\u200c\u0631\u0648\u0645.example", "col\u00b7legi.example",
                 "-a.b.example", "a-.example", "a--b.example", "xn--p1ai.example"]
        for rule in "{}", "*.{}", "0.0.0.0 {}", ":: *.{}", "||{}^", "||{}^$important", "||*.{}^":
            self.loads("\n".join(map(rule.format, names)).encode(), HOSTS, keys_only(*names))
        asked = as_lines(f"www.{name}".encode() for name in names)
        self.assertEqual(self.siftkv("has", "db", "--domains", stdin=asked), asked)

    def test_one_bad_byte_is_one_skipped_rule(self):
        for byte in b"\0", b"\1", b"\f", b"\xff", b"\xc3", b"\xa0":
            for rule in b"0.0.0.0 x.exa%sm.ple", b"x.exa%sm.ple", b"0.0.0.0%s x.example":
                self.fill(keys_only("old.example"))
                text = as_lines([b"# caf\xe9", rule % byte, b"a.example"])
                self.siftkv("load", "db", "--replace", *HOSTS.split(), stdin=text)
                self.assertRegex(self.said, "^[^\n]*skipped 1 rule.* line 2")
                self.assertEqual(self.contents(), keys_only("a.example"))
        self.fails("binary", "load", "db", "--replace", *HOSTS.split(),
                   stdin=b"b.example\n" + bytes(4096))

    def test_a_list_that_gives_no_key_has_its_syntax_named(self):
        for rules, syntax in [
            (b"address=/a.example/#", "dnsmasq"), (b'local-zone: "a.example." refuse', "Unbound"),
            (b"$TTL 2h\na.example CNAME .", "RPZ"), (b'zone "a.example" { type master; };', "BIND"),
            (b"https://a.example/x", "URLs"), (b"||a.example^$image", "Adblock"),
            (b".a.example", "Squid"), (b"192.0.2.0/24", "IP addresses"), (b"0.0.0.0 a", "no dots"),
            (b"a.example,5", "another syntax, such as 'a.example,5'"),
        ]:
            self.loads(b"# List\n" + rules, HOSTS + " --quiet", {})
            self.assertRegex(self.said, f"^siftkv: warning: .*gives no key.*{syntax}[^\n]*\n$")
            self.loads(rules + b"\nb.example", HOSTS + " --quiet", keys_only("b.example"))
            self.assertEqual(self.said, "")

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
