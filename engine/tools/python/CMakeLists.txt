# The extension module. setup.py builds this folder as a project of its own, and says where the
# library's source is. The tests add it to the main build, which puts it under the sanitizers, both
# compilers' warnings and clang-tidy.
if(NOT TARGET siftkv_static)
  cmake_minimum_required(VERSION 3.21)
  project(siftkv_python LANGUAGES C)
  add_subdirectory(${SIFTKV_SOURCE} library EXCLUDE_FROM_ALL)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

Python_add_library(siftkv_python MODULE
  native/byte_strings.c native/column.c native/cursor.c native/handle.c native/job.c native/lease.c
  native/loader.c native/lookups.c native/masks.c native/module.c native/reports.c native/rows.c
  native/state.c native/upkeep.c native/writes.c)
set_target_properties(siftkv_python PROPERTIES
  OUTPUT_NAME _native SUFFIX .abi3.so C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_compile_definitions(siftkv_python PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN)
siftkv_strict_warnings(siftkv_python)
target_link_libraries(siftkv_python PRIVATE siftkv::siftkv_static)
# The library's symbols stay private, so that a libsiftkv.so in the same process cannot mix with
# them. Its threads and exit handlers may outlast the interpreter, so the code is never unloaded.
target_link_options(siftkv_python PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
