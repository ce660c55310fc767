# The part that the store compiles in.
siftkv_add_objects(siftkv_blocked_objects blocked.c fuse.c)

if(SIFTKV_BUILD_FILTER OR SIFTKV_BUILD_TOOLS OR SIFTKV_BUILD_BENCH OR SIFTKV_BUILD_TESTS)
  pkg_check_modules(SIFTKV_MURMURHASH REQUIRED libmurmurhash)
  siftkv_add_objects(siftkv_filter_objects contract.c fill.c filter.c kind.c kind_table.c
    own_form.c rate.c saved.c sizing.c
    kinds/bip37.c kinds/blocked.c kinds/classic.c kinds/counting.c kinds/guava.c)
  target_include_directories(siftkv_filter_objects PRIVATE include)
  siftkv_add_library(siftkv-filter filter DESCRIPTION "Bloom filters of five kinds"
    HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include
    OBJECTS siftkv_filter_objects siftkv_blocked_objects
    LINK murmurhash m)
endif()
