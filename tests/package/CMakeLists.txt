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

# Scripts build these in other ways. Here they get the compiler's and the linter's checks.
add_library(outside_programs OBJECT host.c plugin.c ../musl/tour.c)
target_link_libraries(outside_programs PRIVATE siftkv::siftkv)
siftkv_strict_warnings(outside_programs)
