"""siftkv import-lmdb and export-lmdb, against LMDB's own tools."""

import os
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SIFTKV = os.environ["SIFTKV"]
ENTRIES = "".join(f" {byte:02x}\n {f'{byte:02x}' * byte}\n" for byte in range(256))


def dump_of(entries):
    return f"VERSION=3\nformat=bytevalue\ntype=btree\nHEADER=END\n{entries}DATA=END\n"


class LmdbCommands(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "env").mkdir()

    def run_tool(self, words, text="", status=0, **options):
        command = [SIFTKV if word == "siftkv" else word for word in words.split()]
        result = subprocess.run(command, input=text, cwd=self.folder, capture_output=True,
                                text=True, timeout=60, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def entries_of(self, words):
        dump = self.run_tool(f"mdb_dump {words}").stdout
        return dump.partition("HEADER=END\n")[2].removesuffix("DATA=END\n")

    def test_a_named_database_goes_in_and_out(self):
        self.run_tool("mdb_load -s users env", dump_of(ENTRIES))
        refusal = self.run_tool("siftkv import-lmdb store env", status=2).stderr
        self.assertRegex(refusal, "'users'.*--database")
        self.assertFalse((self.folder / "store").exists())
        self.assertIn("256 keys",
                      self.run_tool("siftkv import-lmdb store env --database users").stderr)
        self.assertIn("256 keys", self.run_tool("siftkv export-lmdb store out").stderr)
        self.assertEqual(self.entries_of("out"), ENTRIES)

    def test_replace_works_both_ways(self):
        self.run_tool("mdb_load env", dump_of(" 61\n 31\n"))
        self.run_tool("siftkv put store b 2")
        self.run_tool("siftkv export-lmdb store out")
        self.run_tool("siftkv import-lmdb store env --replace --bits-per-key 16")
        self.run_tool("siftkv export-lmdb store out")
        self.assertEqual(self.entries_of("out"), " 61\n 31\n 62\n 32\n")
        self.run_tool("siftkv export-lmdb store out --replace")
        self.assertEqual(self.entries_of("out"), " 61\n 31\n")

    def test_a_full_disk_leaves_nothing_half_done(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))

        self.run_tool("mdb_load env", dump_of(" 61\n 31\n"))
        self.run_tool(f"siftkv put store key {'v' * 100000}")
        for target in "env", "out":
            self.run_tool(f"siftkv export-lmdb store {target}", status=2,
                          preexec_fn=limit_file_size)
        self.assertEqual(self.entries_of("env"), " 61\n 31\n")
        self.assertFalse((self.folder / "out").exists())

    def test_export_needs_a_store(self):
        self.run_tool("siftkv export-lmdb store out", status=2)
        self.assertEqual(os.listdir(self.folder), ["env"])


if __name__ == "__main__":
    unittest.main()
