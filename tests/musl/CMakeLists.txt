# The library inside a project of its own, because the other tests' libraries are not built for musl.
cmake_minimum_required(VERSION 3.21)
project(tour C)
add_subdirectory(../.. siftkv EXCLUDE_FROM_ALL)

add_executable(tour tour.c)
target_link_libraries(tour PRIVATE siftkv::siftkv_static)
siftkv_strict_warnings(tour)
