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
