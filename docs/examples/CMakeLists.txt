# Each example is one file that needs only the public header. tests/store/examples runs them.
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET siftkv::siftkv) # on their own, with an installed siftkv
  project(siftkv_examples C)
  find_package(siftkv REQUIRED)
endif()

foreach(example seen_set chunk_index breached blocklist workers)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE siftkv::siftkv)
  if(COMMAND siftkv_strict_warnings)
    siftkv_strict_warnings(${example})
  endif()
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
