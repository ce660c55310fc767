siftkv_add_test(sst_test SOURCES sst_test.c LINK store_test_support)
