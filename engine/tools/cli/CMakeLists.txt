# Input, output and the file formats. They stand apart so that the fuzzers can link them.
add_library(siftkv_cli_formats STATIC
  io/codecs.c io/encoding.c io/input.c io/messages.c io/output.c io/phrase.c io/progress.c
  io/signals.c io/stream.c io/terminal.c
  formats/delimited.c formats/domains.c formats/dumps.c formats/guess.c formats/hosts.c
  formats/jsonl.c formats/lines.c formats/reader.c formats/records.c formats/table.c)
target_include_directories(siftkv_cli_formats PUBLIC .)
target_link_libraries(siftkv_cli_formats PUBLIC siftkv::siftkv_static
                      PRIVATE csv yajl z zstd lzma bz2 lz4)

add_library(siftkv_cli_commands STATIC
  command.c commands.c filter_file.c help.c lists.c lookup.c output_file.c range.c spelled.c
  store.c suggestion.c
  count.c dedup.c delete.c dump.c explain.c filter.c has.c lmdb.c load.c one_key.c scan.c stats.c
  upkeep.c)
target_link_libraries(siftkv_cli_commands PUBLIC siftkv_cli_formats siftkv::lmdb_static PRIVATE z)

add_executable(siftkv_cli main.c)
target_link_libraries(siftkv_cli PRIVATE siftkv_cli_commands)
set_target_properties(siftkv_cli PROPERTIES OUTPUT_NAME siftkv)

add_executable(siftkv_write_manual write_manual.c)
target_link_libraries(siftkv_write_manual PRIVATE siftkv_cli_commands)
set_target_properties(siftkv_write_manual PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(target siftkv_cli_formats siftkv_cli_commands siftkv_cli siftkv_write_manual)
  siftkv_strict_warnings(${target})
endforeach()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(manual ${CMAKE_CURRENT_BINARY_DIR}/siftkv.1)
  add_custom_command(OUTPUT ${manual} COMMAND siftkv_write_manual > ${manual}
                     DEPENDS siftkv_write_manual)
  add_custom_target(siftkv_manual ALL DEPENDS ${manual})
endif()

if(SIFTKV_INSTALL)
  install(TARGETS siftkv_cli)
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES completion.bash RENAME siftkv
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
