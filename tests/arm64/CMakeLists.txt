# The library inside a project of its own, because the other tests' libraries are not cross-built.
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET siftkv)
  project(exchange C)
  add_subdirectory(../.. siftkv EXCLUDE_FROM_ALL)
endif()

add_executable(exchange exchange.c)
target_include_directories(exchange PRIVATE ${siftkv_SOURCE_DIR})
target_include_directories(exchange SYSTEM PRIVATE ${SIFTKV_XXHASH_INCLUDE_DIRS})
target_link_libraries(exchange PRIVATE siftkv::siftkv_static)
set_target_properties(exchange PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
