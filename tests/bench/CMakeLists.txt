if(NOT TARGET siftkv-bench)
  return()
endif()

enable_language(CXX) # for the link, since bench/ enabled it only for itself
add_executable(lying_bench lying_store.c)
target_link_libraries(lying_bench PRIVATE siftkv_bench_objects)
target_link_options(lying_bench PRIVATE
  LINKER:--wrap=siftkv_get,--wrap=siftkv_get_many,--wrap=siftkv_has,--wrap=siftkv_cursor_next
  LINKER:--wrap=siftkv_put_if_absent,--wrap=siftkv_put_many_if_absent)
set_target_properties(lying_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME bench COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/bench_test.py)
set_tests_properties(bench PROPERTIES LABELS release ENVIRONMENT
  "BENCH=$<TARGET_FILE:siftkv-bench>;LYING_BENCH=$<TARGET_FILE:lying_bench>;SIFTKV=$<TARGET_FILE:siftkv_cli>")
