"""Builds the source distribution and the wheel. CMake compiles the extension and the library."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
# A source distribution has a copy of the library's source. In a checkout it lies around us.
LIBRARY = HERE / "library" if (HERE / "library").is_dir() else HERE.parents[2]
HEADER = LIBRARY / "engine/include/siftkv/siftkv.h"


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        destination = Path(self.get_ext_fullpath(extension.name)).resolve().parent
        with tempfile.TemporaryDirectory() as folder:
            self.spawn(["cmake", "-S", str(HERE), "-B", folder, "-DCMAKE_BUILD_TYPE=Release",
                        f"-DSIFTKV_SOURCE={LIBRARY}", f"-DPython_EXECUTABLE={sys.executable}",
                        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={destination}"])
            self.spawn(["cmake", "--build", folder, "--parallel", str(os.cpu_count() or 1)])


class SourceWithLibrary(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        copy = Path(base_dir, "library")
        for folder in ("filter", "sst", "engine", "engine/tools/package"):
            shutil.copytree(LIBRARY / folder, copy / folder, ignore=shutil.ignore_patterns("tools"))
        shutil.copy(LIBRARY / "CMakeLists.txt", copy)


setup(
    name="siftkv",
    version=re.findall(r'#define SIFTKV_VERSION "(.+)"', HEADER.read_text())[0],
    description="Embedded key-value store with fast, exact misses",
    python_requires=">=3.10",
    packages=["siftkv"],
    include_package_data=False,
    package_data={"siftkv": ["py.typed", "*.pyi"]},
    ext_modules=[Extension("siftkv._native", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithCMake, "sdist": SourceWithLibrary},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
