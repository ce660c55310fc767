/* A store in a scratch directory on a watched disk, and numbered keys to fill it with. */
#ifndef SIFTKV_TESTS_STORE_FIXTURE_H
#define SIFTKV_TESTS_STORE_FIXTURE_H

#include "engine/seams.h"
#include "tests/store/checks.h"
#include "tests/store/fake_clock.h"
#include "tests/store/watched_disk.h"

enum { KIB = 1024, MIB = 1024 * KIB, PATH_BYTES = 512 };

typedef struct {
    char text[PATH_BYTES];
} path_name;

typedef struct {
    path_name scratch;
    path_name path; /* of the store, inside `scratch` */
    watched_disk disk;
    fake_clock time; /* the store goes by it in a TIMED_TEST, and otherwise by the system's */
    /* A test sets these two before open_store. */
    siftkv_options options;
    bool background_threads;
    siftkv *db;
} fixture;

/* The test's state is a fixture whose store is not yet created. */
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

/* The same, where time stands still between calls of pass_time. */
#define TIMED_TEST(test) cmocka_unit_test_setup_teardown(test, timed_set_up, fixture_tear_down)
int timed_set_up(void **state);

path_name path_in(const path_name *directory, const char *name);
void remove_tree(const path_name *path);

/* The total size of the files in a directory. */
uint64_t directory_bytes(const path_name *path);

/* A digest of a directory's names, sizes and times of change. */
uint64_t directory_stamp(const path_name *path);

siftkv_status try_open(fixture *f, const path_name *path, const siftkv_options *options,
                       siftkv **db);
void open_store(fixture *f);
void close_store(fixture *f);
void reopen_store(fixture *f);

/* Moves the wall clock and the steady one on, and returns once the threads of the writer `f->db`,
 * if it is open, have done all that is then due. */
void pass_time(fixture *f, uint64_t ms);

/* A second, read-only handle, with the fixture's access mode and size of cache. */
siftkv *open_reader(fixture *f);

siftkv_stats stats_of(siftkv *db);
siftkv_slice slice_of(const siftkv_buffer *buffer);
bool has(siftkv *db, siftkv_slice key);
void check_value(siftkv *db, siftkv_slice key, siftkv_slice expected);
uint64_t count_keys(siftkv *db); /* with a cursor */

/* These ask the calls of the same names. The expiry of an absent key is 0. */
bool has_prefix(siftkv *db, siftkv_slice prefix);
uint64_t count_range(siftkv *db, const siftkv_slice *from, const siftkv_slice *to);
uint64_t get_expiry(siftkv *db, siftkv_slice key);

/* Keys of 16 bytes. Ordered ones sort by their numbers. Scattered ones do not, so that any range
 * of numbers that was never stored gives absent keys among the stored ones. */
typedef struct {
    uint64_t words[2];
} numbered_key;

typedef numbered_key (*key_fn)(uint64_t number);
numbered_key ordered_key(uint64_t number);
numbered_key scattered_key(uint64_t number);

/* A slice that lasts to the end of the enclosing block. */
#define KEY(make, number) ((siftkv_slice){(numbered_key[]){make(number)}, sizeof(numbered_key)})

#define BOUND(make, number) (&KEY(make, number))

/* These act on the keys numbered [first, end). A value is made from its key's number. */
enum { MAX_NUMBERED_VALUE_SIZE = 256 };
void put_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end, size_t value_size);
void load_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end, size_t value_size);
void delete_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end);
void check_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end, size_t value_size);
uint64_t count_found(siftkv *db, key_fn make, uint64_t first, uint64_t end);

#endif
