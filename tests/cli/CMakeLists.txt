if(NOT SIFTKV_BUILD_TOOLS)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Each runs the real command as a user would.
function(siftkv_add_command_test name)
  add_test(NAME cli_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND Python3::Interpreter -B -m unittest test_${name})
  set_tests_properties(cli_${name} PROPERTIES LABELS "${ARGN}" TIMEOUT 300 ENVIRONMENT
    "SIFTKV=$<TARGET_FILE:siftkv_cli>;SIFTKV_MANUAL=${PROJECT_BINARY_DIR}/engine/tools/cli/siftkv.1")
endfunction()

foreach(name lines tables dumps records archives changes recipes habits advice dedup
             sharing)
  siftkv_add_command_test(${name})
endforeach()
siftkv_add_command_test(commands threads)
add_dependencies(threaded_tests siftkv_cli)
siftkv_add_command_test(large release)
