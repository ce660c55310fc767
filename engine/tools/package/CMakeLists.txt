include(CMakePackageConfigHelpers)
set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/siftkv)
install(EXPORT siftkv NAMESPACE siftkv:: FILE siftkv-config.cmake DESTINATION ${destination})
write_basic_package_version_file(siftkv-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/siftkv-config-version.cmake DESTINATION ${destination})

# `cpack` in the build folder makes a .deb and a .tar.gz of all that is installed.
if(PROJECT_IS_TOP_LEVEL)
  install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The siftkv project")
  set(CPACK_PACKAGE_FILE_NAME siftkv-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_DESCRIPTION
      "A small LSM store for work where most lookups find nothing, such as dedup\n"
      "indexes and blocklists. This package has the siftkv command, siftkv-bench,\n"
      "and the C libraries with their headers.")
  string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
      OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # Depends is read from the binaries
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  # Needed only to link statically, or to include <siftkv/lmdb.h>.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "liblz4-dev, liburing-dev, liblmdb-dev, libmurmurhash-dev")
  include(CPack)
endif()
