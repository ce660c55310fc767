pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# siftkv_add_test(<name> SOURCES <file>... [LINK <library>...] [LABELS <label>...])
# A cmocka program that may include internal headers. tests/run runs every test under
# AddressSanitizer and UBSan, except those labelled "release", which run in the shipped build.
# Those labelled "threads" also run under ThreadSanitizer.
function(siftkv_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;LABELS")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -Wall -Wextra)
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA ${arg_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}")
endfunction()

add_subdirectory(filter)
add_subdirectory(store)
add_subdirectory(sst)
add_subdirectory(arm64)
add_subdirectory(reliability)
add_subdirectory(fuzz)
add_subdirectory(golden)
add_subdirectory(lmdb)
add_subdirectory(cli)
add_subdirectory(bench)
add_subdirectory(package)
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples examples)
