set(headers ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/sst/include)
siftkv_add_objects(siftkv_engine_objects
  store.c
  catalog/load_view.c catalog/manifest_reader.c catalog/manifest_writer.c catalog/run.c
  catalog/run_iterator.c catalog/survey.c catalog/table_file.c catalog/view.c
  compaction/background.c compaction/compact.c compaction/extent.c compaction/plan.c
  lifecycle/close.c lifecycle/open.c lifecycle/options.c
  memtable/log.c memtable/log_format.c memtable/log_replay.c memtable/memtable.c
  memtable/ordering.c memtable/ordering_iterator.c
  os/directory.c os/file.c os/names.c os/posix.c os/threads.c os/uring.c
  read/cursor.c read/explain.c read/handle.c read/lookup.c read/moment.c read/search.c read/stats.c
  upkeep/backup.c upkeep/mend.c upkeep/rebuild.c upkeep/repair.c upkeep/verify.c upkeep/wreck.c
  write/batch.c write/commit.c write/flush.c write/loader.c write/put_if_absent.c write/recipe.c
  write/run_builder.c write/sorter.c write/sync.c write/write.c)
target_include_directories(siftkv_engine_objects PRIVATE ${headers})

siftkv_add_library(siftkv siftkv DESCRIPTION ${PROJECT_DESCRIPTION} HEADERS ${headers}
  OBJECTS siftkv_engine_objects siftkv_sst_objects siftkv_blocked_objects
  LINK lz4 uring m pthread)
# Threads run our destructors when they exit, so dlclose must leave the code in place.
target_link_options(siftkv PRIVATE LINKER:-z,nodelete)

if(SIFTKV_BUILD_TOOLS)
  add_subdirectory(tools/lmdb)
  add_subdirectory(tools/cli)
endif()
