find_package(Python3 REQUIRED COMPONENTS Interpreter)

# They package this very build, and a sanitized one is not what ships.
if(SIFTKV_INSTALL AND SIFTKV_BUILD_TOOLS AND SIFTKV_BUILD_BENCH AND NOT SIFTKV_SANITIZE)
  foreach(name packages subproject upgrade)
    add_test(NAME package_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
             COMMAND Python3::Interpreter -B -m unittest test_${name})
    set_tests_properties(package_${name} PROPERTIES
      LABELS release ENVIRONMENT SIFTKV_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endif()
