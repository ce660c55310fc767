add_library(golden_history OBJECT history.c)
target_link_libraries(golden_history PUBLIC siftkv_reliability)

siftkv_add_test(golden_stores SOURCES golden_test.c LINK golden_history)
target_compile_definitions(golden_stores PRIVATE GOLDEN_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}")

set(check_interface ${CMAKE_CURRENT_SOURCE_DIR}/interface.py
  $<TARGET_FILE:siftkv::siftkv> $<TARGET_FILE:siftkv::filter> $<TARGET_FILE:siftkv::lmdb>)
add_test(NAME golden_interface COMMAND ${check_interface})
set_tests_properties(golden_interface PROPERTIES LABELS release)

# tests/golden/update builds this target.
add_executable(make_golden_stores EXCLUDE_FROM_ALL make_stores.c)
target_link_libraries(make_golden_stores PRIVATE golden_history)
add_custom_target(update_golden
  COMMAND make_golden_stores ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND ${check_interface} --add
  USES_TERMINAL)
