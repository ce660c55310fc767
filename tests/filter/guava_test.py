"""Filter files go both ways between the siftkv command and the real Guava."""

import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

GUAVA_JAR = os.environ.get("GUAVA_JAR", "/usr/share/java/guava.jar")
INTEGER_SIZES = {"int": 4, "long": 8}
JOBS = [("string", 3000, 0.03), ("int", 3000, 0.01), ("long", 3000, 0.001), ("string", 1, 0.5),
        ("string", 7, 1e-9), ("int", 100, 0.3), ("long", 641, 0.9), ("string", 1000, 1e-30)]


def make_values(kind, count, rng):
    if kind == "string":
        return ["".join(rng.choices("abc xyz#\\éßж漢😀", k=rng.randint(1, 40))) for _ in range(count)]
    half = 1 << 8 * INTEGER_SIZES[kind] - 1
    return ([0, -1, -half, half - 1] + [rng.randrange(-half, half) for _ in range(count)])[:count]


def as_lines(values):
    return "".join(f"{value}\n" for value in values).encode()


def as_keys(kind, values):
    """The lines that spell these values for siftkv: UTF-8, or little-endian bytes in hex."""
    if kind == "string":
        return as_lines(values)
    size = INTEGER_SIZES[kind]
    return as_lines(int(value).to_bytes(size, "little", signed=True).hex() for value in values)


def siftkv_filter(kind, keys, *arguments):
    command = [os.environ["SIFTKV"], "filter", *map(str, arguments), "--kind", "guava"]
    command += ["--hex"] * (kind != "string")
    return subprocess.run(command, input=keys, capture_output=True, check=True).stdout


class RealGuava(unittest.TestCase):
    def test_files_and_answers_are_the_same_both_ways(self):
        rng = random.Random(1970)
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        root = Path(scratch.name)
        jobs = []
        for kind, items, rate in JOBS:
            folder = root / f"{kind}-{items}"
            folder.mkdir()
            values = make_values(kind, items + 10000, rng)
            (folder / "keys").write_bytes(as_lines(values[:items]))
            (folder / "queries").write_bytes(as_lines(values))
            siftkv_filter(kind, as_keys(kind, values[:items]), "build", folder / "siftkv.filter",
                          "--items", items, "--rate", rate)
            jobs.append((kind, folder, values, f"{kind},{items},{rate},{folder}"))

        subprocess.run(["java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", GUAVA_JAR,
                        Path(__file__).with_name("GuavaPeer.java"), *(job[3] for job in jobs)],
                       check=True)

        for kind, folder, values, _ in jobs:
            with self.subTest(folder.name):
                self.assertEqual((folder / "siftkv.filter").read_bytes(),
                                 (folder / "guava.filter").read_bytes())
                for writer in "guava", "siftkv":
                    passed = (folder / f"{writer}.passed").read_text("utf-8").splitlines()
                    self.assertLess(len(passed), len(values))
                    ours = siftkv_filter(kind, as_keys(kind, values), "query",
                                         folder / f"{writer}.filter")
                    self.assertEqual(ours, as_keys(kind, passed))


if __name__ == "__main__":
    unittest.main()
