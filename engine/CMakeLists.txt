set(headers ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/sst/include)
siftkv_add_objects(siftkv_engine_objects
  os/clock.c os/directory.c os/file.c os/permissions.c os/posix.c os/threads.c os/uring.c
  memtable/key_sort.c memtable/log.c memtable/log_format.c memtable/log_replay.c
  memtable/memtable.c memtable/ordering.c memtable/ordering_iterator.c
  catalog/listing.c catalog/load_view.c catalog/manifest_reader.c catalog/manifest_writer.c
  catalog/names.c catalog/run.c catalog/run_iterator.c catalog/table_file.c catalog/view.c
  state/checks.c state/commit.c state/process.c state/progress.c state/readers.c state/room.c
  state/scheduler.c state/store.c
  build/policy.c build/run_builder.c build/sorter.c
  read/count.c read/cursor.c read/explain.c read/fast_miss.c read/get.c read/handle.c read/many.c
  read/prefix.c read/range.c read/stats.c
  compaction/compact.c compaction/extent.c compaction/plan.c compaction/step.c compaction/tidy.c
  compaction/weigh.c
  write/batch.c write/conditions.c write/delete_range.c write/flush.c write/group_commit.c
  write/headroom.c write/loader.c write/new_log.c write/put.c write/put_if_absent.c
  write/rotation.c write/write.c
  lifecycle/assembly.c lifecycle/background.c lifecycle/backup.c lifecycle/close.c lifecycle/open.c
  lifecycle/options.c lifecycle/receipt.c
  repair/cuts.c repair/description.c repair/judge.c repair/mend.c repair/rebuild.c repair/repair.c
  repair/salvage.c repair/settings.c repair/verify.c)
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
