# Each example checks its own result, and fails if that is wrong.
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET siftkv::filter) # on their own, with an installed siftkv
  project(siftkv_filter_examples C)
  find_package(siftkv REQUIRED)
  enable_testing()
endif()

foreach(name cache_admission set_intersection)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE siftkv::filter m)
  set_target_properties(example_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(COMMAND siftkv_strict_warnings)
    siftkv_strict_warnings(example_${name})
  endif()
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
