# The system's Python is the one that has pip, setuptools and the benchmark's peers as packages.
set(Python_EXECUTABLE /usr/bin/python3 CACHE FILEPATH "The Python that the package is tested with")
add_subdirectory(${PROJECT_SOURCE_DIR}/engine/tools/python extension)

# The package as it lies in the checkout, with this build's extension: for sanitizers and stubtest.
set(package ${CMAKE_CURRENT_BINARY_DIR}/package)
set_target_properties(siftkv_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}/siftkv)
file(MAKE_DIRECTORY ${package}/siftkv)
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/tools/python/siftkv/*.py*)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/siftkv/${name} SYMBOLIC)
endforeach()

add_test(NAME python_wheel COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${Python_EXECUTABLE})
set_tests_properties(python_wheel PROPERTIES LABELS release TIMEOUT 600)

# Python itself is not instrumented, so the sanitizer's runtime has to be loaded ahead of it.
if(SIFTKV_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_test(NAME python_sanitized WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${Python_EXECUTABLE} -B -m unittest test_model test_api test_safety test_shared
                   with_packages.test_columns)
  set_tests_properties(python_sanitized PROPERTIES TIMEOUT 600 ENVIRONMENT
    "LD_PRELOAD=${runtime};ASAN_OPTIONS=detect_leaks=0;PYTHONMALLOC=malloc;PYTHONPATH=${package}")
endif()
