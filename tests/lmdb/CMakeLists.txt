siftkv_add_test(lmdb_guard_test SOURCES guard_test.c LINK siftkv::lmdb_static)
target_link_options(lmdb_guard_test PRIVATE LINKER:--wrap=mdb_get)
siftkv_add_test(lmdb_transfer_test SOURCES transfer_test.c LINK siftkv::lmdb)
siftkv_add_test(lmdb_surroundings_test SOURCES surroundings_test.c LINK siftkv::lmdb_static)
target_link_options(lmdb_surroundings_test PRIVATE LINKER:--wrap=mdb_txn_begin,--wrap=mdb_version)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME lmdb_command_test
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py)
set_tests_properties(lmdb_command_test PROPERTIES ENVIRONMENT SIFTKV=$<TARGET_FILE:siftkv_cli>)
