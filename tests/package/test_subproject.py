"""Inside another project, only the library is built and only its dependencies are asked for."""

import json
import pathlib
import shutil
import unittest

from consumer import SOURCE, build_project, run, scratch_folder

OPTIONAL_HEADERS = ["lmdb.h", "csv.h", "murmurhash.h", "cmocka.h", "benchmark/", "rocksdb/"]


class Subproject(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # Shared, so that the second test finds the library's objects already compiled.
        cls.folder = scratch_folder(cls.addClassCleanup)

    def check(self, language, get_siftkv, **environment):
        folder = self.folder
        (folder / "build/CMakeCache.txt").unlink(missing_ok=True)
        visible = folder / "pkgconfig"
        visible.mkdir(exist_ok=True)
        for name in "libxxhash", "liblz4", "liburing":
            home = run("pkg-config", "--variable=pcfiledir", name).strip()
            shutil.copy(f"{home}/{name}.pc", visible)
        build = build_project(folder, language, get_siftkv, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
                              shared=False, PKG_CONFIG_LIBDIR=visible, PKG_CONFIG_PATH="",
                              **environment)

        self.assertEqual({path.name for path in build.rglob("*.a")}, {"libsiftkv.a"})
        steps = json.loads((build / "compile_commands.json").read_text())
        ours = [pathlib.Path(step["file"]).relative_to(SOURCE).as_posix()
                for step in steps if not step["file"].startswith(str(folder))]
        self.assertIn("filter/blocked.c", ours)
        for name in ours:
            self.assertRegex(name, r"^(filter|sst|engine)/(?!tools/).*\.c$")
        included = run("ninja", "-C", build, "-t", "deps")
        self.assertIn("/xxhash.h", included)
        for header in OPTIONAL_HEADERS:
            self.assertNotIn("/" + header, included)

        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", (build / "CMakeCache.txt").read_text())
        for step in steps:
            self.assertEqual(" -O3 " in step["command"], not step["file"].startswith(str(folder)))

        installed = scratch_folder(self.addCleanup)
        run("cmake", "--install", build, "--prefix", installed)
        self.assertEqual([path.name for path in installed.rglob("*")], ["bin", "usual"])
        self.assertEqual(run(installed / "bin/usual", cwd=installed), "value\n")

    def test_add_subdirectory_from_c_with_no_cxx_compiler(self):
        self.check("C", f'add_subdirectory("{SOURCE}" siftkv)', CXX="false")

    def test_fetch_content_from_cxx(self):
        self.check("CXX", f"""
            include(FetchContent)
            FetchContent_Declare(siftkv SOURCE_DIR "{SOURCE}"
                                 BINARY_DIR "{self.folder}/build/siftkv")
            FetchContent_MakeAvailable(siftkv)""")

    def test_a_project_of_shared_libraries_installs_ours_too(self):
        (self.folder / "build/CMakeCache.txt").unlink(missing_ok=True)
        build = build_project(self.folder, "C", f'add_subdirectory("{SOURCE}" siftkv)',
                              "-DBUILD_SHARED_LIBS=ON")
        installed = scratch_folder(self.addCleanup)
        run("cmake", "--install", build, "--prefix", installed)
        [library] = installed.rglob("libsiftkv.so.1")
        self.assertEqual(
            run(installed / "bin/usual", cwd=installed, LD_LIBRARY_PATH=library.parent), "value\n")

    def configure(self, lines, *options):
        """Returns the commands that would compile the library."""
        folder = scratch_folder(self.addCleanup)
        (folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.21)
            project(consumer C)
            {lines}
            add_subdirectory("{SOURCE}" siftkv)""")
        run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
        return run("ninja", "-C", folder / "build", "-t", "commands", "libsiftkv.a")

    def test_a_chosen_level_of_optimisation_is_kept(self):
        for choice in [("", "-DCMAKE_BUILD_TYPE=Debug"), ("", "-DCMAKE_C_FLAGS=-O0"),
                       ("add_compile_options(-Og)",)]:
            with self.subTest(choice):
                commands = self.configure(*choice)
                self.assertIn("blocked.c", commands)
                self.assertNotIn("-O3", commands)

    def test_lmdb_1_0_is_refused_by_name(self):
        headers = scratch_folder(self.addCleanup)
        (headers / "lmdb.h").write_text(
            "enum { MDB_VERSION_MAJOR = 1, MDB_VERSION_MINOR = 0, MDB_VERSION_PATCH = 1 };\n")
        with self.assertRaisesRegex(AssertionError, r"need\s+LMDB\s+0\.9"):
            self.configure("", "-DSIFTKV_BUILD_TOOLS=ON", f"-DCMAKE_C_FLAGS=-I{headers}")
