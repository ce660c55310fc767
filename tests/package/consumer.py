"""Small programs and CMake projects that use siftkv from outside, written to a scratch folder."""

import os
import pathlib
import subprocess
import tempfile

SOURCE = pathlib.Path(__file__).resolve().parents[2]

# Valid as both C and C++.
STORE_PROGRAM = r"""
#include <siftkv/siftkv.h>
#include <stdio.h>

int main(void)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.compression = SIFTKV_COMPRESSION_LZ4;
    siftkv *db;
    siftkv_buffer value = {NULL, 0, 0};
    if (siftkv_open("store", &options, &db) != SIFTKV_OK ||
        siftkv_put(db, siftkv_text("key"), siftkv_text("value")) != SIFTKV_OK ||
        siftkv_flush(db) != SIFTKV_OK || siftkv_get(db, siftkv_text("key"), &value) != SIFTKV_OK) {
        puts(siftkv_last_error());
        return 1;
    }
    puts(value.data);
    siftkv_buffer_free(&value);
    return siftkv_close(db);
}
"""
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, cwd=None, stdin="", **environment):
    """Returns the output of a command that must succeed."""
    done = subprocess.run(
        [str(word) for word in command], cwd=cwd, input=stdin, capture_output=True, text=True,
        env={**os.environ, "LC_ALL": "C", **{k: str(v) for k, v in environment.items()}})
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def scratch_folder(add_cleanup):
    folder = tempfile.TemporaryDirectory(prefix="siftkv-package-")
    add_cleanup(folder.cleanup)
    return pathlib.Path(folder.name)


def needed_libraries(binary):
    """The names, without suffixes, of the shared libraries that it asks for."""
    lines = [line.split() for line in run("objdump", "-p", binary).splitlines()]
    return {words[1].split(".so")[0] for words in lines if words[:1] == ["NEEDED"]}


def build_project(folder, language, get_siftkv, *options, shared=True, **environment):
    """Builds and runs a program with each target, in a project of that one language. `shared` is
    whether siftkv::siftkv must be the shared library."""
    source = {"C": "main.c", "CXX": "main.cc"}[language]
    (folder / source).write_text(STORE_PROGRAM)
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(consumer {language})
        {get_siftkv}
        add_compile_options({" ".join(STRICT)})
        add_executable(usual {source})
        target_link_libraries(usual siftkv::siftkv)
        add_executable(static {source})
        target_link_libraries(static siftkv::siftkv_static)
        install(TARGETS usual)
        """)
    build = folder / "build"
    run("cmake", "-S", folder, "-B", build, "-G", "Ninja", *options, **environment)
    run("cmake", "--build", build, **environment)
    for program in "usual", "static":
        assert run(build / program, cwd=folder) == "value\n"
        assert ("libsiftkv" in needed_libraries(build / program)) == (shared and program == "usual")
    return build
