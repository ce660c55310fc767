# Input, output and the file formats. They stand apart so that the fuzzers can link them.
add_library(siftkv_cli_formats STATIC
  io/encoding.c io/input.c io/messages.c io/output.c io/progress.c io/signals.c io/terminal.c
  formats/delimited.c formats/dumps.c formats/entries.c formats/keys.c formats/table.c)
target_include_directories(siftkv_cli_formats PUBLIC .)
target_link_libraries(siftkv_cli_formats PUBLIC siftkv::siftkv_static PRIVATE csv)

add_library(siftkv_cli_commands STATIC
  command.c commands.c help.c spelled.c store.c suggestion.c
  dedup.c dump.c explain.c filter.c filter_file.c has.c lmdb.c load.c one_key.c scan.c stats.c
  upkeep.c)
target_link_libraries(siftkv_cli_commands PUBLIC siftkv_cli_formats siftkv::lmdb_static)

add_executable(siftkv_cli EXCLUDE_FROM_ALL main.c)
target_link_libraries(siftkv_cli PRIVATE siftkv_cli_commands)
set_target_properties(siftkv_cli PROPERTIES OUTPUT_NAME siftkv)

foreach(target siftkv_cli_formats siftkv_cli_commands siftkv_cli)
  siftkv_strict_warnings(${target})
endforeach()

