"""The .deb files and the .tar.gz of this build, unpacked far from where they were meant to go."""

import os
import re
import shlex
import unittest

from consumer import (SOURCE, STORE_PROGRAM, STRICT, build_project, needed_libraries, run,
                      scratch_folder)

LIBRARIES = {"siftkv": ["siftkv.h", "types.h"], "siftkv-filter": ["filter.h"],
             "siftkv-lmdb": ["lmdb.h"]}

FILTER_PROGRAM = r"""
#include <siftkv/filter.h>
int main(void)
{
    siftkv_filter_free(NULL);
    return 0;
}
"""

LMDB_PROGRAM = r"""
#include <siftkv/lmdb.h>
int main(void)
{
    return siftkv_lmdb_import(NULL, mdb_version(NULL, NULL, NULL), NULL, NULL) != SIFTKV_INVALID;
}
"""


class Packages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = scratch_folder(cls.addClassCleanup)
        run("cpack", "-B", folder, cwd=os.environ["SIFTKV_BUILD"])
        [cls.deb] = folder.glob("siftkv_*.deb")
        run("dpkg-deb", "--extract", cls.deb, folder / "deb")
        cls.usr = folder / "deb/usr"
        [cls.bench_deb] = folder.glob("siftkv-bench_*.deb")
        run("dpkg-deb", "--extract", cls.bench_deb, folder / "bench")
        cls.bench_usr = folder / "bench/usr"
        [archive] = folder.glob("siftkv-*.tar.gz")
        run("tar", "-xf", archive, "-C", folder)
        cls.prefix = folder / archive.name.removesuffix(".tar.gz")
        cls.lib = next(cls.prefix.rglob("libsiftkv.so")).parent

    def setUp(self):
        self.folder = scratch_folder(self.addCleanup)

    def pkg_config(self, *words):
        return shlex.split(run("pkg-config", *words, PKG_CONFIG_PATH=self.lib / "pkgconfig"))

    def compile_and_run(self, text, source, *flags):
        (self.folder / source).write_text(text)
        compiler = ["cc", "-std=c11"] if source.endswith(".c") else ["c++", "-std=c++11"]
        run(*compiler, *STRICT, source, "-o", "program", *flags, cwd=self.folder)
        return run("./program", cwd=self.folder, LD_LIBRARY_PATH=self.lib)

    def test_both_programs_run_from_both_packages(self):
        for prefix in self.usr, self.prefix:
            run(prefix / "bin/siftkv", "load", "store", stdin="a\nb\n", cwd=self.folder)
            self.assertEqual(
                run(prefix / "bin/siftkv", "has", "store", stdin="b\nc\n", cwd=self.folder), "b\n")
        for prefix in self.bench_usr, self.prefix:
            self.assertIn("--keys", run(prefix / "bin/siftkv-bench", "--help", cwd=self.folder))

    def test_each_deb_depends_on_what_its_binaries_need(self):
        for deb, usr, expected in [(self.deb, self.usr, {"liblz4", "liblmdb", "libcsv"}),
                                   (self.bench_deb, self.bench_usr, {"libbenchmark"})]:
            depends = run("dpkg-deb", "--field", deb, "Depends")
            needed = set()
            for binary in [*usr.glob("bin/*"), *usr.rglob("*.so")]:
                needed |= needed_libraries(binary)
                self.assertNotIn(str(SOURCE), run("objdump", "-p", binary).replace(str(binary), ""))
            self.assertLessEqual(expected, needed)
            for library in needed - {"libm"}:
                if not library.startswith(("ld-", "libsiftkv")):
                    self.assertIn(library.replace("_", "-"), depends)
            self.assertNotIn("siftkv", depends)

    def test_only_the_benchmark_brings_in_other_stores(self):
        self.assertEqual(run("dpkg-deb", "--field", self.deb, "Package"), "siftkv\n")
        self.assertNotRegex(run("dpkg-deb", "--field", self.deb, "Depends"),
                            "rocksdb|leveldb|sqlite|bloom|benchmark")
        self.assertFalse((self.usr / "bin/siftkv-bench").exists())

    def test_no_link_of_the_installed_manual_is_dead(self):
        run("cmake", "--install", os.environ["SIFTKV_BUILD"], "--prefix", "relative path",
            cwd=self.folder)
        for prefix in self.usr, self.prefix, self.folder / "relative path":
            targets = [(page.parent / link).resolve() for page in prefix.rglob("*.md")
                       for link in re.findall(r"\]\(([\w./-]+)(?:#[^)]*)?\)", page.read_text())]
            self.assertIn((prefix / "include/siftkv/siftkv.h").resolve(), targets)
            self.assertEqual([target for target in targets if not target.exists()], [])

    def build_examples(self, name):
        run("cmake", "-S", self.usr / "share/doc/siftkv/docs" / name, "-B", self.folder,
            "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={self.usr}")
        run("cmake", "--build", self.folder)

    def test_the_installed_examples_build_and_run(self):
        self.build_examples("examples")
        self.assertEqual(run("./seen_set", "seen", stdin="a b a\n", cwd=self.folder), "a\nb\n")

    def test_the_installed_filter_examples_build_and_run(self):
        self.build_examples("examples/filter")
        run("ctest", "--no-tests=error", cwd=self.folder)

    def test_manual_and_completion_are_where_they_are_looked_for(self):
        self.assertIn("siftkv load STORE", run("man", "siftkv", MANPATH=self.usr / "share/man"))
        self.assertTrue((self.usr / "share/bash-completion/completions/siftkv").is_file())

    def test_pkg_config_shared_and_static_from_c_and_cxx(self):
        for source in "main.c", "main.cc":
            for static in False, True:
                with self.subTest(source=source, static=static):
                    flags = self.pkg_config("--cflags", "--libs", "siftkv", *["--static"] * static)
                    flags += ["-static"] * static
                    self.assertEqual(self.compile_and_run(STORE_PROGRAM, source, *flags), "value\n")
                    self.assertEqual("libsiftkv" in needed_libraries(self.folder / "program"),
                                     not static)

    def test_pkg_config_for_the_filter_and_the_lmdb_bridge(self):
        for name, text in ("siftkv-filter", FILTER_PROGRAM), ("siftkv-lmdb", LMDB_PROGRAM):
            with self.subTest(name):
                self.compile_and_run(text, "main.cc", *self.pkg_config("--cflags", "--libs", name))
                self.compile_and_run(text, "main.c", "-static",
                                     *self.pkg_config("--static", "--cflags", "--libs", name))

    def test_find_package_from_c_with_all_three_libraries(self):
        (self.folder / "filter.c").write_text(FILTER_PROGRAM)
        (self.folder / "lmdb.c").write_text(LMDB_PROGRAM)
        names = ["filter", "filter_static", "lmdb", "lmdb_static"]
        others = "".join(f"add_executable(use_{name} {name.split('_')[0]}.c)\n"
                         f"target_link_libraries(use_{name} siftkv::{name})\n" for name in names)
        build = build_project(self.folder, "C", "find_package(siftkv 1.0 REQUIRED)\n" + others,
                              f"-DCMAKE_PREFIX_PATH={self.prefix}")
        for name in names:
            run(build / f"use_{name}")

    def test_find_package_from_cxx(self):
        build_project(self.folder, "CXX", "find_package(siftkv REQUIRED)",
                      f"-DCMAKE_PREFIX_PATH={self.usr}")

    def test_a_host_outlives_a_plugin_with_the_static_library(self):
        here = SOURCE / "tests/package"
        run("cc", *STRICT, "-shared", "-fPIC", here / "plugin.c", "-o", "plugin.so",
            *self.pkg_config("--cflags", "siftkv"), self.lib / "libsiftkv.a", "-llz4", "-luring",
            "-lm", cwd=self.folder)
        run("cc", *STRICT, "-pthread", here / "host.c", "-o", "host", cwd=self.folder)
        self.assertEqual(run("./host", cwd=self.folder), "found 2 of 2\nclosed\n")

    def test_core_needs_no_cxx_lmdb_libcsv_or_murmurhash(self):
        needed = {name for name in needed_libraries(self.lib / "libsiftkv.so")
                  if not name.startswith("ld-")}
        self.assertLessEqual(needed, {"libc", "libm", "libpthread", "liblz4", "liburing"})
        self.assertNotRegex(run("nm", "--undefined-only", self.lib / "libsiftkv.a"),
                            r" U (_Z|__cxa_(?!atexit)|mdb_|csv_|lmmh_|Murmur)")

    def test_shared_libraries_have_a_soname_and_export_just_their_headers(self):
        for name, headers in LIBRARIES.items():
            with self.subTest(name):
                library = self.lib / f"lib{name}.so"
                self.assertRegex(run("objdump", "-p", library), rf"SONAME +lib{name}\.so\.1\n")
                text = "".join((self.prefix / "include/siftkv" / h).read_text() for h in headers)
                code = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
                exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library)
                self.assertEqual(set(exported.split()), set(re.findall(r"\b(siftkv_\w+)\(", code)))

    def test_static_libraries_define_only_prefixed_symbols(self):
        for name in LIBRARIES:
            symbols = run("nm", "-g", "--defined-only", "--format=just-symbols",
                          self.lib / f"lib{name}.a").split()
            self.assertTrue(symbols)
            self.assertEqual([s for s in symbols if not s.startswith("siftkv_")], [])

    def test_readme_example_compiles_and_runs(self):
        example = re.search(r"```c\n(.*?)```", (SOURCE / "README.md").read_text(), re.S).group(1)
        flags = self.pkg_config("--cflags", "--libs", "siftkv")
        self.assertNotEqual(self.compile_and_run(example, "example.c", *flags), "")
