"""Programs of version 1.0, compiled with its headers, run on this build's shared libraries."""

import os
import pathlib
import subprocess
import unittest

from consumer import SOURCE, run, scratch_folder

RELEASE = "b1f626f"
HEADERS = ["engine/include", "engine/lmdb/include", "filter/include", "sst/include"]
HAS_HISTORY = subprocess.run(["git", "-C", SOURCE, "cat-file", "-e", RELEASE],
                             capture_output=True).returncode == 0


@unittest.skipUnless(HAS_HISTORY, "the source of version 1.0 comes from git's history")
class Upgrade(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.old = scratch_folder(cls.addClassCleanup)
        cls.lib = pathlib.Path(os.environ["SIFTKV_BUILD"], "lib")
        run("git", "-C", SOURCE, "archive", "--output", cls.old / "source.tar", RELEASE)
        run("tar", "-xf", "source.tar", cwd=cls.old)

    def compile(self, source, *flags):
        program = self.old / pathlib.Path(source).stem
        run("cc", "-D_GNU_SOURCE", "-I.", *[f"-I{folder}" for folder in HEADERS], source,
            "-o", program, f"-L{self.lib}", *flags, cwd=self.old)
        return program

    def test_its_examples_print_what_they_did(self):
        for name in "seen_set", "breached", "blocklist":
            self.compile(f"docs/examples/{name}.c", "-lsiftkv")
        run(self.old / "tests/store/examples", self.old, self.lib)

    def test_its_tests_of_the_filter_and_the_lmdb_bridge_pass(self):
        golden = f'-DGOLDEN_FOLDER="{self.old}/tests/filter/golden"'
        for name in "filter/saved", "lmdb/transfer":
            with self.subTest(name):
                program = self.compile(f"tests/{name}_test.c", golden, "-lsiftkv-lmdb", "-lsiftkv",
                                       "-lsiftkv-filter", "-llmdb", "-lcmocka", "-lm")
                run(program, LD_LIBRARY_PATH=self.lib)
