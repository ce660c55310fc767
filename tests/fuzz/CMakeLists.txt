# Every build runs each target over its seeds and over what fuzzing has found. tests/fuzz/run makes
# the build in which they are also linked with libFuzzer.
function(siftkv_add_fuzz_target name)
  add_library(target_${name} OBJECT ${name}.c)
  target_link_libraries(target_${name} PUBLIC siftkv_reliability ${ARGN})

  file(GLOB found CONFIGURE_DEPENDS found/${name}/*)
  add_executable(replay_${name} $<TARGET_OBJECTS:fuzz_replay>)
  add_test(NAME replay_${name} COMMAND replay_${name} ${found})
  set(programs replay_${name})
  if(SIFTKV_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    list(APPEND programs fuzz_${name})
  endif()
  foreach(program ${programs})
    target_link_libraries(${program} PRIVATE target_${name})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
endfunction()

add_library(fuzz_replay OBJECT replay.c)
target_link_libraries(fuzz_replay PRIVATE siftkv_reliability)

siftkv_add_fuzz_target(table)
siftkv_add_fuzz_target(log)
siftkv_add_fuzz_target(manifest)
siftkv_add_fuzz_target(filter siftkv::filter_static)
siftkv_add_fuzz_target(dump siftkv_cli_formats)
