"""Builds the wheel. CMake compiles the extension, since it knows how to build the library."""

import os
import re
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

HERE = Path(__file__).resolve().parent
HEADER = HERE.parents[1] / "include/siftkv/siftkv.h"


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        destination = Path(self.get_ext_fullpath(extension.name)).resolve().parent
        with tempfile.TemporaryDirectory() as folder:
            self.spawn(["cmake", "-S", str(HERE), "-B", folder, "-DCMAKE_BUILD_TYPE=Release",
                        f"-DPython_EXECUTABLE={sys.executable}",
                        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={destination}"])
            self.spawn(["cmake", "--build", folder, "--parallel", str(os.cpu_count() or 1)])


setup(
    name="siftkv",
    version=re.findall(r'#define SIFTKV_VERSION "(.+)"', HEADER.read_text())[0],
    description="Embedded key-value store with fast, exact misses",
    python_requires=">=3.10",
    packages=["siftkv"],
    package_data={"siftkv": ["py.typed", "*.pyi"]},
    ext_modules=[Extension("siftkv._native", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithCMake},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
