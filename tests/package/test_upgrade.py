"""The released versions beside this one: their programs run on this build's shared libraries, and
their commands share stores with this build's."""

import hashlib
import os
import pathlib
import subprocess
import unittest

from consumer import SOURCE, run, scratch_folder

BUILD = pathlib.Path(os.environ["SIFTKV_BUILD"])
NEW = BUILD / "bin/siftkv"


def needs_history(release):
    is_there = subprocess.run(["git", "-C", SOURCE, "cat-file", "-e", release],
                              capture_output=True).returncode == 0
    return unittest.skipUnless(is_there, "the source of old versions comes from git's history")


class Release:
    @classmethod
    def setUpClass(cls):
        cls.old = scratch_folder(cls.addClassCleanup)
        run("git", "-C", SOURCE, "archive", "--output", cls.old / "source.tar", cls.commit)
        run("tar", "-xf", "source.tar", cwd=cls.old)
        run("cmake", "-S", cls.old, "-B", cls.old / "build", "-G", "Ninja",
            "-DCMAKE_BUILD_TYPE=Plain", "-DSIFTKV_BUILD_BENCH=OFF", "-DSIFTKV_BUILD_TESTS=OFF")
        run("cmake", "--build", cls.old / "build", "--target", "siftkv_cli")
        cls.command = cls.old / "build/bin/siftkv"

    def setUp(self):
        self.store = scratch_folder(self.addCleanup) / "store"

    def compile(self, source, *flags):
        program = self.old / pathlib.Path(source).stem
        headers = [f"-I{folder}" for folder in self.old.glob("**/include")]
        run("cc", "-D_GNU_SOURCE", "-I.", *headers, source, "-o", program, f"-L{BUILD}/lib",
            f"-Wl,-rpath,{BUILD}/lib", *flags, cwd=self.old)
        return program

    def test_its_examples_print_what_they_did(self):
        for source in self.old.glob("docs/examples/*.c"):
            self.compile(source, "-lsiftkv")
        run(self.old / "tests/store/examples", self.old, BUILD / "lib")

    def test_its_tests_of_the_filter_and_the_lmdb_bridge_pass(self):
        golden = f'-DGOLDEN_FOLDER="{self.old}/tests/filter/golden"'
        for name in "filter/saved", "lmdb/transfer":
            with self.subTest(name):
                run(self.compile(f"tests/{name}_test.c", golden, "-lsiftkv-lmdb", "-lsiftkv",
                                 "-lsiftkv-filter", "-llmdb", "-lcmocka", "-lm"))

    def start_dedup(self, command, key, *flags):
        """A writer that has stored the key, and keeps the store open until its input ends."""
        writer = subprocess.Popen([command, "dedup", self.store, *flags], text=True,
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(writer.__exit__, None, None, None)
        print(key, file=writer.stdin, flush=True)
        self.assertEqual(writer.stdout.readline(), key + "\n")
        return writer

    def assert_is_locked_out(self, command, *flags):
        done = subprocess.run([command, "put", self.store, "k", "v", *flags], text=True,
                              capture_output=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("locked", done.stderr)

    def test_its_writers_and_shared_ones_refuse_each_other_and_its_readers_work(self):
        old_writer = self.start_dedup(self.command, "old")
        self.assert_is_locked_out(NEW, "--shared")
        old_writer.communicate()

        sharers = [self.start_dedup(NEW, key, "--shared") for key in ("one", "two")]
        self.assert_is_locked_out(self.command)
        keys = "old\none\ntwo\n"
        self.assertEqual(run(self.command, "has", self.store, stdin=keys + "k\n"), keys)
        for sharer in sharers:
            sharer.kill()
            sharer.wait()
        self.assertEqual(run(self.command, "dedup", self.store, stdin=keys + "k\n"), "k\n")

    def test_each_reads_the_large_tables_of_the_other(self):
        keys = sorted(hashlib.sha1(b"%d" % i).hexdigest() + "\n" for i in range(400_000))
        some = "".join(keys[::1000])
        for writer, reader in (NEW, self.command), (self.command, NEW):
            run(writer, "load", self.store, "--replace", stdin="".join(keys))
            self.assertEqual(run(reader, "has", self.store, stdin=some + "absent\n"), some)
            run(reader, "verify", self.store)


@needs_history("b1f626f")
class Version10(Release, unittest.TestCase):
    commit = "b1f626f"


@needs_history("2a122ec")
class Version11(Release, unittest.TestCase):
    commit = "2a122ec"
