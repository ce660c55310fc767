include(CheckCSourceCompiles)
unset(SIFTKV_LMDB_IS_SUPPORTED CACHE) # the system's LMDB may have been upgraded
check_c_source_compiles("
  #include <lmdb.h>
  #include \"${CMAKE_CURRENT_SOURCE_DIR}/version.h\"
  _Static_assert(IS_SUPPORTED_LMDB(MDB_VERSION_MAJOR, MDB_VERSION_MINOR, MDB_VERSION_PATCH), \"\");
  int main(void) { return 0; }" SIFTKV_LMDB_IS_SUPPORTED)
if(NOT SIFTKV_LMDB_IS_SUPPORTED)
  message(FATAL_ERROR
    "The LMDB bridge and the command need LMDB 0.9, and <lmdb.h> is missing or of another version. "
    "LMDB 1.0 is not supported. Name a 0.9 with -I in CMAKE_C_FLAGS and -L in LDFLAGS, or build the "
    "libraries alone with -DSIFTKV_BUILD_TOOLS=OFF -DSIFTKV_BUILD_BENCH=OFF "
    "-DSIFTKV_BUILD_TESTS=OFF.")
endif()

siftkv_add_objects(siftkv_lmdb_objects
  environment.c export.c guard.c import.c short_file.c transfer.c)
target_include_directories(siftkv_lmdb_objects PRIVATE include)
target_link_libraries(siftkv_lmdb_objects PRIVATE siftkv::siftkv siftkv::filter)

# Users call LMDB themselves, with the types that our header takes, so it is not private.
siftkv_add_library(siftkv-lmdb lmdb DESCRIPTION "Import, export and a Bloom filter guard for LMDB"
  HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include OBJECTS siftkv_lmdb_objects
  USES siftkv siftkv-filter REQUIRES lmdb)
target_link_libraries(siftkv-lmdb PUBLIC lmdb)
target_link_libraries(siftkv-lmdb_static PUBLIC lmdb)
