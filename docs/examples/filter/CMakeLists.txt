# Each example checks its own result, and fails if that is wrong.
foreach(name cache_admission set_intersection)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE siftkv::filter m)
  set_target_properties(example_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  siftkv_strict_warnings(example_${name})
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
