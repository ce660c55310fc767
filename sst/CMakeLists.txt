siftkv_add_objects(siftkv_sst_objects
  base/bytes.c base/memory.c base/status.c base/system_memory.c
  block_reader.c block_writer.c cache.c checksum_avx2.c expiry.c fences.c fields.c frame.c index.c
  merge.c source.c table.c table_check.c table_filter.c table_info.c table_iterator.c
  table_salvage.c table_writer.c)
target_include_directories(siftkv_sst_objects PRIVATE include)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(checksum_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
