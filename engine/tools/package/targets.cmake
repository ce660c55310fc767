# How this project's code is compiled, and how a library is built and installed.

function(siftkv_strict_warnings target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wformat=2 -Wundef -Wvla
    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings>
    # Named numbers are enum constants here, and in C those are plain ints.
    $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-enum-float-conversion>
    $<$<BOOL:${SIFTKV_WERROR}>:-Werror>)
endfunction()

# Adds a folder whose files get a .deb of their own, named after it.
function(siftkv_add_component folder)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${folder})
  add_subdirectory(${folder})
endfunction()

# siftkv_add_objects(<target> <source>...): library code. It includes from the project's root, and
# exports only what a public header declares.
function(siftkv_add_objects target)
  add_library(${target} OBJECT ${ARGN})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${SIFTKV_XXHASH_INCLUDE_DIRS})
  siftkv_strict_warnings(${target})
endfunction()

# siftkv_add_library(<file name> <name> DESCRIPTION <text> OBJECTS <target>... HEADERS <folder>...
#                    [LINK <library>...] [USES <file name>...] [REQUIRES <pkg-config name>...])
# Makes siftkv::<name>, siftkv::<name>_static and <file name>.pc. LINK is private.
# USES names our own libraries, which users get too: shared with shared, and static with static.
function(siftkv_add_library file name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" DESCRIPTION "OBJECTS;HEADERS;LINK;USES;REQUIRES")
  list(TRANSFORM arg_OBJECTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  add_library(${file} SHARED ${arg_OBJECTS})
  add_library(${file}_static STATIC ${arg_OBJECTS})
  set_target_properties(${file} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  if(arg_USES) # so that it finds them under any prefix
    set_target_properties(${file} PROPERTIES INSTALL_RPATH $ORIGIN)
  endif()
  add_library(siftkv::${name}_static ALIAS ${file}_static)
  if(PROJECT_IS_TOP_LEVEL OR SIFTKV_INSTALL OR BUILD_SHARED_LIBS)
    add_library(siftkv::${name} ALIAS ${file})
  else() # the other project's programs would be installed without the shared library
    add_library(siftkv::${name} ALIAS ${file}_static)
  endif()
  foreach(suffix "" _static)
    set_target_properties(${file}${suffix} PROPERTIES
      OUTPUT_NAME ${file} EXPORT_NAME ${name}${suffix} LINKER_LANGUAGE C)
    target_link_libraries(${file}${suffix} PRIVATE ${arg_LINK})
    foreach(used ${arg_USES})
      target_link_libraries(${file}${suffix} PUBLIC ${used}${suffix})
    endforeach()
    foreach(folder ${arg_HEADERS})
      target_include_directories(${file}${suffix} INTERFACE $<BUILD_INTERFACE:${folder}>)
    endforeach()
  endforeach()

  if(SIFTKV_INSTALL)
    install(TARGETS ${file} ${file}_static EXPORT siftkv
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    list(TRANSFORM arg_HEADERS APPEND /siftkv)
    install(DIRECTORY ${arg_HEADERS} TYPE INCLUDE)
    list(TRANSFORM arg_LINK PREPEND -l)
    list(JOIN arg_LINK " " private_libraries)
    list(PREPEND arg_REQUIRES ${arg_USES})
    list(JOIN arg_REQUIRES " " requires)
    file(RELATIVE_PATH to_include
         ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(${PROJECT_SOURCE_DIR}/engine/tools/package/library.pc.in ${file}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file}.pc
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endif()
endfunction()
