foreach(name kinds saved sizing)
  siftkv_add_test(filter_${name}_test SOURCES ${name}_test.c LINK siftkv::filter_static m)
endforeach()
target_compile_definitions(filter_saved_test PRIVATE
  GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")
siftkv_add_test(filter_rates_test SOURCES rates_test.c LINK siftkv::filter m LABELS release)
