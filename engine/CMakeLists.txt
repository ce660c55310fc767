set(headers ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/sst/include)
siftkv_add_library(siftkv siftkv DESCRIPTION ${PROJECT_DESCRIPTION} HEADERS ${headers}
  OBJECTS siftkv_sst_objects siftkv_blocked_objects
  LINK lz4 uring m pthread)

if(SIFTKV_BUILD_TOOLS)
  add_subdirectory(lmdb)
  add_subdirectory(cli)
endif()
