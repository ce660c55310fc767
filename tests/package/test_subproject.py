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
                              PKG_CONFIG_LIBDIR=visible, PKG_CONFIG_PATH="", **environment)

        self.assertEqual({path.name for path in build.rglob("*.a")}, {"libsiftkv.a"})
        steps = json.loads((build / "compile_commands.json").read_text())
        ours = [pathlib.Path(step["file"]).relative_to(SOURCE).as_posix()
                for step in steps if not step["file"].startswith(str(folder))]
        self.assertIn("filter/blocked.c", ours)
        for name in ours:
            self.assertRegex(name, r"^(filter|sst|engine)/(?!cli/|lmdb/).*\.c$")
        included = run("ninja", "-C", build, "-t", "deps")
        self.assertIn("/xxhash.h", included)
        for header in OPTIONAL_HEADERS:
            self.assertNotIn("/" + header, included)

        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", (build / "CMakeCache.txt").read_text())
        run("cmake", "--install", build, "--prefix", folder / "installed")
        self.assertFalse((folder / "installed").exists())

    def test_add_subdirectory_from_c_with_no_cxx_compiler(self):
        self.check("C", f'add_subdirectory("{SOURCE}" siftkv)', CXX="false")

    def test_fetch_content_from_cxx(self):
        self.check("CXX", f"""
            include(FetchContent)
            FetchContent_Declare(siftkv SOURCE_DIR "{SOURCE}"
                                 BINARY_DIR "{self.folder}/build/siftkv")
            FetchContent_MakeAvailable(siftkv)""")
