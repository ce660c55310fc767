"""Real and large input, in the shipped build."""

import pathlib

from harness import CommandTest, as_lines

WORDS = "/usr/share/dict/american-english-insane"


class Large(CommandTest):
    def test_half_of_a_word_list_is_found_exactly(self):
        words = pathlib.Path(WORDS).read_bytes().splitlines()
        self.assertGreater(len(words), 600000)
        half = as_lines(words[::2])
        self.siftkv("load", "db", stdin=half)
        # Not assertEqual, which would take minutes to describe a difference.
        self.assertTrue(self.siftkv("has", "db", WORDS) == half)
        self.assertTrue(self.siftkv("has", "db", WORDS, "--no-filters") == half)
        self.assertTrue(self.siftkv("dedup", "db", WORDS) == as_lines(words[1::2]))
        self.siftkv("has", "db", WORDS, "--absent", status=1)

    def test_an_endless_value_is_refused_at_the_limit(self):
        process = self.start("load", "db", "--format", "tsv")
        process.stdin.write(b"key\t")
        with self.assertRaises(BrokenPipeError):
            for _ in range(258):
                process.stdin.write(b"v" * 2**20)
        self.assertIn(b"line 1: the field is longer than the limit", process.stderr.read())
        self.assertEqual(process.wait(), 2)
