include(CMakePackageConfigHelpers)
set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/siftkv)
install(EXPORT siftkv NAMESPACE siftkv:: FILE siftkv-config.cmake DESTINATION ${destination})
write_basic_package_version_file(siftkv-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/siftkv-config-version.cmake DESTINATION ${destination})

# `cpack` in the build folder makes a .tar.gz of all that is installed, and two .deb files. The
# benchmark has its own, because it needs the stores that it is compared with.
if(PROJECT_IS_TOP_LEVEL)
  install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC PATTERN __pycache__ EXCLUDE)
  configure_file(mend_links.cmake.in mend_links.cmake @ONLY)
  install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/mend_links.cmake)

  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The siftkv project")
  set(CPACK_PACKAGE_FILE_NAME siftkv-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  string(CONCAT CPACK_DEBIAN_UNSPECIFIED_DESCRIPTION
      "A small LSM store for work where most lookups find nothing, such as dedup\n"
      "indexes and blocklists. This package has the siftkv command, and the C\n"
      "libraries with their headers.")
  set(CPACK_DEBIAN_BENCH_DESCRIPTION
      "This package has siftkv-bench, which times siftkv and other stores.")
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
      OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME siftkv) # CMake's name for the default component
  set(CPACK_DEBIAN_BENCH_PACKAGE_REPLACES "siftkv (<< 1.1)") # which had the benchmark
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # Depends is read from the binaries
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  # Needed only to link statically, or to include <siftkv/lmdb.h>.
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_SUGGESTS
      "liblz4-dev, liburing-dev, liblmdb-dev, libmurmurhash-dev")
  include(CPack)
endif()
