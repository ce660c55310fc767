set(headers ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/sst/include)
file(GLOB sources CONFIGURE_DEPENDS */*.c) # the tools lie one folder deeper
siftkv_add_objects(siftkv_engine_objects ${sources})
target_include_directories(siftkv_engine_objects PRIVATE ${headers})
# A miss reads one thread-local number. In a shared library that is a call to __tls_get_addr, with
# all that a call must save, unless the compiler has TLS descriptors. On arm64 they are the default.
include(CheckCCompilerFlag)
check_c_compiler_flag(-mtls-dialect=gnu2 SIFTKV_HAS_TLS_DESCRIPTORS)
if(SIFTKV_HAS_TLS_DESCRIPTORS)
  set_source_files_properties(read/fast_miss.c PROPERTIES COMPILE_OPTIONS -mtls-dialect=gnu2)
endif()

siftkv_add_library(siftkv siftkv DESCRIPTION ${PROJECT_DESCRIPTION} HEADERS ${headers}
  OBJECTS siftkv_engine_objects siftkv_sst_objects siftkv_blocked_objects
  LINK lz4 uring m pthread)
# Threads run our destructors when they exit, so dlclose must leave the code in place.
target_link_options(siftkv PRIVATE LINKER:-z,nodelete)

if(SIFTKV_BUILD_TOOLS)
  add_subdirectory(tools/lmdb)
  add_subdirectory(tools/cli)
endif()
