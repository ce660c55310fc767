foreach(name fuse kinds saved sizing)
  siftkv_add_test(filter_${name}_test SOURCES ${name}_test.c LINK siftkv::filter_static m)
endforeach()
target_compile_definitions(filter_saved_test PRIVATE
  GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")
siftkv_add_test(filter_rates_test SOURCES rates_test.c LINK siftkv::filter m LABELS release)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(name command guava)
  add_test(NAME filter_${name}_test
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(filter_${name}_test PROPERTIES
    ENVIRONMENT SIFTKV=$<TARGET_FILE:siftkv_cli>)
endforeach()
set_tests_properties(filter_guava_test PROPERTIES LABELS release)

add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples/filter examples)
