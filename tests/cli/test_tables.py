"""csv and tsv, as people and programs save them."""

import csv
import hashlib
import io
import pathlib
import random

from harness import CommandTest

CLEAN = {b"apple": b"1", b"pear": b"2"}
CSV, TSV = "--format csv ", "--format tsv "


class Tables(CommandTest):
    def test_ordinary_files_load_like_clean_ones(self):
        for text in (b"apple,1\npear,2", b'\xef\xbb\xbf"apple","1"\r\n"pear",2\r\n',
                     b"\n,\napple,1\n\n \n,,\npear,2\n\n", b"apple,1\npear,2,\n",
                     b"apple,1\r\rpear,2\r", b"pear,0\napple,1\npear,2\n"):
            self.loads(text, CSV, CLEAN)
            self.loads(text.replace(b",", b"\t"), TSV, CLEAN)
        self.loads(b"sep=;\r\napple;1\r\npear;2\r\n", CSV, CLEAN)

    def test_whatever_pythons_csv_writes_is_read_back(self):
        chance = random.Random(1)

        def field(alphabet):
            return "".join(chance.choices(alphabet, k=chance.randrange(6)))

        for flags, dialect, alphabet in [
                (CSV + "--spaces keep --delimiter ,", "excel", 'a\u00e9 ,;"\t\r\n'),
                (TSV, "excel-tab", 'a\u00e9 ,;"\\')]:
            rows = {field(alphabet) + str(i) + field(alphabet): field(alphabet) for i in range(500)}
            text = io.StringIO()
            csv.writer(text, dialect).writerows(rows.items())
            self.loads(text.getvalue().encode(), flags,
                       {key.encode(): value.encode() for key, value in rows.items()})

    def test_columns_are_chosen_by_number_or_by_name_in_any_case(self):
        text = "Id, Gr\u00d6sse ,FRUIT\n7,1,apple\n8,2,pear\n".encode().replace(b",", b"\t")
        self.loads(text, TSV + "--key-column fruit --value-column gr\u00f6sse", CLEAN)
        self.loads(text, TSV + "--header --key-column 3 --value-column 2", CLEAN)
        self.loads(text, TSV + "--key-column Fruit", {b"apple": b"7", b"pear": b"8"})
        self.loads(text, TSV + "--header --value-column 0", {b"7": b"", b"8": b""})
        self.loads(b"apple\npear\n", CSV, {b"apple": b"", b"pear": b""})
        self.loads(b"fruit,n,\napple,1\npear,2\n", CSV + "--header", CLEAN)
        self.refuses(text, TSV + "--key-column name", "line 1: no column is named 'name'")
        self.refuses(text, TSV + "--value-column 4", "line 1: --value-column is 4.* 3 fields")
        self.refuses(text, TSV + "--key-column 0", "counts from 1")
        self.refuses(b"a,A\n1,2\n", CSV + "--key-column a", "line 1: columns 1 and 2 are both")

    def test_a_title_above_the_header_is_refused_and_can_be_skipped(self):
        table = b"fruit,n\napple,1\npear,2\n"
        self.refuses(b"Stock\n\n" + table, CSV, "line 3: .*--skip-lines 2")
        self.refuses(b"Stock\n" + table, CSV + "--header", "line 2: .*--skip-lines 1")
        self.refuses(b"Stock,\n,\n" + table, CSV + "--header", "line 3: .*--skip-lines 2")
        self.refuses(b"Item,,Shop\na,b,c\n", CSV + "--header", "line 2: column 2 .*--skip-lines 1")
        self.refuses(b"Stock\n" + table, CSV + "--key-column fruit", "line 1: .*--skip-lines 1")
        self.loads(b'"Stock\n\n' + table, CSV + "--header --skip-lines 2", CLEAN)

    def test_another_separator_is_refused_until_one_is_named(self):
        for text, flags, pattern in [
            (b"apple;1\n", CSV, "line 1: .*--delimiter ';'"),
            (b"apple;1,5\n", CSV, "line 1: .*--delimiter ';'"),
            (b'"apple";"1"\n', CSV, "line 1: .*--delimiter ';'"),
            (b"Stock\napple|1\n", CSV, r"line 2: .*--delimiter '\|'"),
            (b"apple\t1\n", CSV, r"line 1: .*--delimiter '\\t'"),
            (b"apple,1\n", TSV, "line 1: .*--delimiter ','"),
        ]:
            self.refuses(text, flags, pattern)
        self.loads(b"apple;1\npear;2\n", CSV + "--delimiter ;", CLEAN)
        self.loads(b"apple\t1\npear\t2\n", CSV + "--delimiter \\t", CLEAN)
        self.loads(b"a;b,1\n", CSV + "--delimiter ,", {b"a;b": b"1"})
        self.loads(b'"a;b",c;d\n', CSV, {b"a;b": b"c;d"})
        self.refuses(b"", CSV + "--delimiter ab", "--delimiter takes")

    def test_spaces_are_data_unless_they_may_be_padding(self):
        self.loads(b"a,1\n b , 2 \n", CSV, {b"a": b"1", b" b ": b" 2 "})
        self.refuses(b"apple, 1\n", CSV, "line 1: .*--spaces trim.*--spaces keep")
        self.loads(b'apple , "1"\n pear, 2\n', CSV + "--spaces trim", CLEAN)
        self.loads(b'apple \t "1"\n pear\t 2\n', TSV + "--spaces trim", CLEAN)

    def test_stray_quotes_are_data_or_an_error_but_never_swallow_rows(self):
        self.refuses(b'a,1\nb,"2\nc,3\n', CSV, "line 2: a quote is never closed.*--no-quotes")
        self.refuses(b'a,"1\nb,"2"\n', CSV, "line 2: .*line 1 is not closed")
        self.refuses(b'a,1\nnail,5" long\n', CSV, "line 2: a quote is out of place.*--no-quotes")
        self.loads(b'"a",5" long\n', CSV + "--no-quotes", {b'"a"': b'5" long'})
        self.loads(b'"a" b\t{"c": 1}\n', TSV, {b'"a" b': b'{"c": 1}'})
        self.refuses(b'a\t"1\n2"\n', TSV, "line 1: .*--no-quotes.*--format csv")

    def test_a_bare_cr_never_splits_a_row_silently(self):
        for text in b"a\nb\rc\n", b"a,1\nb\rc,2\n", b"a\rb,1\n":
            self.refuses(text, CSV, r"line \d: a CR stands inside a field.*--no-quotes")
        self.loads(b"a\nb\rc\n", CSV + "--no-quotes", {b"a": b"", b"b\rc": b""})
        self.loads(b"apple,1\rpear,2\n", CSV, CLEAN)
        self.assertRegex(self.said, "warning: .*line 1: a CR .* end of a row")
        self.loads(b'a,"1\r2\n\xef\xbb\xbf\r3"\n', CSV + "--quiet",
                   {b"a": b"1\r2\n\xef\xbb\xbf\r3"})
        self.assertEqual(self.said, "")

    def test_joined_tables_load_and_a_repeated_header_gets_a_warning(self):
        self.loads(b'\xef\xbb\xbfapple,1\r\n\xef\xbb\xbf"pear",2\n', CSV, CLEAN)
        one, two = b"fruit,n\napple,1\n", b"n,Fruit\n2,pear\n"
        pathlib.Path("one").write_bytes(one)
        self.loads(two, CSV + "one - --key-column fruit", CLEAN)
        self.siftkv("load", "db", *CSV.split(), "--header", stdin=one + one)
        self.assertRegex(self.said, "warning: .*line 3: the key 'fruit' is the name of its column")

    def test_comments_are_whole_lines_outside_quotes(self):
        self.loads(b'# "stock; today\nfruit,n\na #,"1\n# 2"\n # b,3\n',
                   CSV + "--header --comment #", {b"a #": b"1\n# 2"})

    def test_comments_that_pass_for_rows_get_a_warning(self):
        self.loads(b"# fruit,n\napple,1\n", CSV, {b"# fruit": b"n", b"apple": b"1"})
        self.assertRegex(self.said, "warning: .*--comment '#'")
        for text, flags in (b"#f00,1\n#0f0,2\n", CSV), (b"#fruit,n\napple,1\n", CSV + "--header"):
            self.siftkv("load", "db", "--quiet", *flags.split(), stdin=text)
            self.assertEqual(self.said, "")

    def test_a_last_row_of_totals_is_data_and_gets_a_warning(self):
        self.loads(b"apple,1\npear,2\nTotal,3\n\n", CSV, {**CLEAN, b"Total": b"3"})
        self.assertRegex(self.said, "warning: .*line 3: .*totals")
        self.siftkv("load", "db", *CSV.split(), "--quiet", stdin=b"a,1\nb,2\ntotal,3\nzoo,4\n")
        self.assertEqual(self.said, "")

    def test_a_row_with_no_key_is_refused_until_its_fate_is_named(self):
        text = b"apple,1\n,kg\npear,2\n"
        self.refuses(text, CSV, "line 2: the key, in column 1, is empty.*--empty-keys")
        self.loads(text, CSV + "--empty-keys skip", CLEAN)
        self.loads(text, CSV + "--empty-keys keep", {**CLEAN, b"": b"kg"})

    def test_a_ragged_row_is_refused_by_its_line(self):
        rows = b'a,"1\n1"\n' + b"b,2\n" * 10
        self.refuses(rows + b"c\nd,4\n", CSV, "line 13: the row has 1 field, but line 2 has 2")
        self.refuses(rows + b"c,3,3\n", CSV, "line 13: the row has 3 fields.*quotes")
        self.refuses(b"a\t1\nb\n", TSV, "line 2: the row has 1 field")

    def test_a_value_may_be_longer_than_the_input_buffer(self):
        value = b"0123456789" * 60000
        self.loads(b'a,"' + value + b'"\r\nb,\r\n', CSV, {b"a": value, b"b": b""})
        for size in range(256 * 1024 - 4, 256 * 1024 - 1):  # the CR ends the buffer in one of these
            self.loads(b"a\t" + value[:size] + b"\r\nb\t", TSV, {b"a": value[:size], b"b": b""})

    def test_a_breached_password_list_loads_and_answers(self):
        digests = [hashlib.sha1(word).digest() for word in (b"hunter2", b"letmein", b"unbroken")]
        spelled = [digest.hex().upper().encode() for digest in digests]
        text = spelled[0] + b":17\r\n" + spelled[1] + b":4\r\n"
        self.loads(text, CSV + "--delimiter : --hex", {digests[0]: b"17", digests[1]: b"4"})
        asked = b"\n".join(spelled[1:]).lower()
        self.assertEqual(self.siftkv("has", "db", "--hex", stdin=asked), spelled[1].lower() + b"\n")
        self.assertEqual(self.siftkv("get", "db", "--hex-keys", spelled[0]), b"17\n")
        self.refuses(text, CSV, "line 1: .*--delimiter ':'")
        self.refuses(b"hash:count\n" + text, CSV + "--delimiter : --hex", "line 1: .*--header")
