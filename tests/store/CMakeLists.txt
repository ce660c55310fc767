add_library(store_test_support STATIC checks.c fake_clock.c fixture.c watched_disk.c workers.c)
target_include_directories(store_test_support PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(store_test_support PRIVATE -Wall -Wextra)
target_link_libraries(store_test_support PUBLIC siftkv::siftkv_static PkgConfig::CMOCKA)

# add_store_test(<name> ...): builds <name>_test.c, and takes the arguments of siftkv_add_test.
function(add_store_test name)
  siftkv_add_test(store_${name} SOURCES ${name}_test.c LINK store_test_support ${ARGN})
  # A call that waits when it must not shows as a hang.
  set_tests_properties(store_${name} PROPERTIES TIMEOUT 300)
endfunction()

add_store_test(cache LABELS threads)
add_store_test(compaction)
add_store_test(contract)
add_store_test(differential SOURCES oracle.c LINK lmdb)
add_store_test(expectation)
add_store_test(expiry)
add_store_test(filtering LINK m)
add_store_test(format)
add_store_test(huge_value)
add_store_test(lookup)
add_store_test(ordering LABELS threads)
add_store_test(planner)
add_store_test(process LINK ${CMAKE_DL_LIBS})
target_compile_definitions(store_process PRIVATE SHARED_LIBRARY="$<TARGET_FILE:siftkv>")
add_dependencies(store_process siftkv)
add_store_test(range)
add_store_test(reclaim)
add_store_test(room)
add_store_test(scale LABELS release)
add_store_test(threads SOURCES view_race.c LABELS threads)

# Python cannot load a library that was built with sanitizers.
add_test(NAME store_examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples
         $<TARGET_FILE_DIR:seen_set> $<TARGET_FILE_DIR:siftkv>)
set_tests_properties(store_examples PROPERTIES LABELS release TIMEOUT 300)
