# Each example is one file that needs only the public header. tests/store/examples runs them.
foreach(example seen_set breached blocklist)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE siftkv::siftkv)
  siftkv_strict_warnings(${example})
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
