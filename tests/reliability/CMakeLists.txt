# The simulated disk, the model and the workloads. The fuzz targets and golden stores use them too.
add_library(siftkv_reliability STATIC
  damage.c disk.c disk_node.c faults.c forgery.c harness.c model.c promise.c workload.c)
target_include_directories(siftkv_reliability PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(siftkv_reliability PUBLIC -Wall -Wextra)
target_link_libraries(siftkv_reliability PUBLIC siftkv::siftkv_static PkgConfig::CMOCKA xxhash)

foreach(name disk power_cut fault damage verify repair settings format full_disk large_value real_disk
        directory sharing)
  siftkv_add_test(reliability_${name} SOURCES ${name}_test.c LINK siftkv_reliability)
endforeach()
siftkv_add_test(reliability_threads SOURCES threads_test.c LINK siftkv_reliability LABELS threads)

# The longest start first.
set_tests_properties(reliability_power_cut reliability_fault reliability_damage
                     reliability_sharing PROPERTIES COST 20)
