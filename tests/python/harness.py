"""What the tests share: a folder for each, and a way to run a program of its own."""

import contextlib
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

import siftkv

ROOT = Path(__file__).resolve().parents[2]

# Such a test runs on the wheel. With AddressSanitizer, a child can inherit a locked allocator.
forks_beside_threads = unittest.skipIf("libasan" in os.environ.get("LD_PRELOAD", ""),
                                       "a fork beside busy threads")


def numbered(count):
    return (b"%08d" % number for number in range(count))


class StoreTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def enterContext(self, manager):  # unittest has this only from Python 3.11
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return stack.enter_context(manager)

    def open(self, name="db", **options):
        db = siftkv.open(self.folder / name, **options)
        self.addCleanup(db.close)
        return db

    def run_program(self, code, status=0, errors=""):
        """Runs it in the test's folder, and returns what it printed."""
        done = subprocess.run(
            [sys.executable, "-X", "dev", "-W", "ignore:This process", "-c", textwrap.dedent(code)],
            cwd=self.folder, capture_output=True, text=True, timeout=200)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertRegex(done.stderr, errors or r"\A\Z")
        return done.stdout
