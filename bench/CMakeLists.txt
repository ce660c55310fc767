enable_language(CXX)
find_package(benchmark REQUIRED)

# An object library, so that a test can link the same code against a store that lies.
add_library(siftkv_bench_objects OBJECT main.c options.c
  data/key_list.c data/key_set.c data/user_keys.c
  harness/plan.c harness/process.c harness/results.c harness/scratch.c harness/stopwatch.cc
  harness/support.c
  sets/exact.c sets/filter.c
  stores/fixture.c stores/lmdb.c stores/siftkv.c
  suites/bloom_1970.c suites/census.c suites/entrants.c suites/large.c suites/limits.c suites/lookups.c
  suites/presets.c suites/ranges.c suites/sets.c suites/shared.c suites/suites.c suites/threads.c
  suites/window.c suites/workload.c)
siftkv_strict_warnings(siftkv_bench_objects)
target_include_directories(siftkv_bench_objects PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(siftkv_bench_objects SYSTEM PRIVATE ${SIFTKV_XXHASH_INCLUDE_DIRS})
target_link_libraries(siftkv_bench_objects
  PUBLIC siftkv::siftkv_static siftkv::filter_static benchmark::benchmark lmdb m pthread dl)

if(TARGET siftkv::lmdb_static)
  target_sources(siftkv_bench_objects PRIVATE suites/guard.c)
  target_compile_definitions(siftkv_bench_objects PRIVATE BENCH_GUARD)
  target_link_libraries(siftkv_bench_objects PUBLIC siftkv::lmdb_static)
endif()

# add_peer(<library> <header> <adapter>): builds the adapter if the peer is found, and sets
# <library>_headers. Nothing is cached, so that each configuration follows CMAKE_PREFIX_PATH.
function(add_peer name header adapter)
  find_path(headers_found ${header} NO_CACHE)
  find_library(library_found ${name} NO_CACHE)
  if(NOT SIFTKV_BENCH_PEERS OR NOT headers_found OR NOT library_found)
    message(STATUS "siftkv-bench is built without ${name}")
    return()
  endif()
  message(STATUS "siftkv-bench uses ${library_found}")
  string(TOUPPER BENCH_${name} definition)
  target_sources(siftkv_bench_objects PRIVATE ${adapter})
  target_compile_definitions(siftkv_bench_objects PRIVATE ${definition})
  target_include_directories(siftkv_bench_objects SYSTEM PRIVATE ${headers_found})
  target_link_libraries(siftkv_bench_objects PUBLIC ${library_found})
  # A peer outside the system may bring a newer C++ library, which the linker would not see. At run
  # time the program's search path leads to it.
  get_filename_component(folder ${library_found} DIRECTORY)
  if(EXISTS ${folder}/libstdc++.so)
    target_link_libraries(siftkv_bench_objects PUBLIC ${folder}/libstdc++.so)
  endif()
  set(${name}_headers ${headers_found} PARENT_SCOPE)
endfunction()

option(SIFTKV_BENCH_PEERS "Link RocksDB, LevelDB, SQLite and libbloom into siftkv-bench" ON)
add_peer(rocksdb rocksdb/c.h stores/rocksdb.c)
add_peer(leveldb leveldb/c.h stores/leveldb.c)
add_peer(sqlite3 sqlite3.h stores/sqlite.c)
add_peer(bloom bloom.h sets/libbloom.c)

if(rocksdb_headers) # its C API does not tell its version
  file(STRINGS ${rocksdb_headers}/rocksdb/version.h lines REGEX "define ROCKSDB_(MAJOR|MINOR|PATCH) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(GET numbers 0 major)
  list(GET numbers 1 minor)
  list(JOIN numbers . version)
  set_source_files_properties(stores/rocksdb.c PROPERTIES COMPILE_DEFINITIONS
    "BENCH_ROCKSDB_MAJOR=${major};BENCH_ROCKSDB_MINOR=${minor};BENCH_ROCKSDB_VERSION=\"${version}\"")
endif()

add_executable(siftkv-bench)
target_link_libraries(siftkv-bench PRIVATE siftkv_bench_objects)
set_target_properties(siftkv-bench PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(SIFTKV_INSTALL)
  install(TARGETS siftkv-bench)
endif()
