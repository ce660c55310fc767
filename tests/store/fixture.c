#include "tests/store/fixture.h"

#include <dirent.h>
#include <endian.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { GROUP = 256 };

path_name path_in(const path_name *directory, const char *name)
{
    path_name path;
    check(snprintf(path.text, sizeof path.text, "%s/%s", directory->text, name) < PATH_BYTES);
    return path;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)about, (void)type, (void)walk;
    return remove(path);
}

void remove_tree(const path_name *path)
{
    nftw(path->text, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static uint64_t sum_over_entries(const path_name *path, uint64_t (*measure)(const struct stat *))
{
    DIR *const directory = opendir(path->text);
    check(directory);
    uint64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat about;
        if (strcmp(entry->d_name, "..") != 0 &&
            fstatat(dirfd(directory), entry->d_name, &about, 0) == 0) {
            sum += measure(&about);
        }
    }
    closedir(directory);
    return sum;
}

static uint64_t file_size(const struct stat *about)
{
    return S_ISREG(about->st_mode) ? (uint64_t)about->st_size : 0;
}

static uint64_t file_stamp(const struct stat *about)
{
    return scramble(scramble(scramble(about->st_ino) + file_size(about)) +
                    (uint64_t)about->st_mtim.tv_sec * 1000000000 +
                    (uint64_t)about->st_mtim.tv_nsec);
}

uint64_t directory_bytes(const path_name *path)
{
    return sum_over_entries(path, file_size);
}

uint64_t directory_stamp(const path_name *path)
{
    return sum_over_entries(path, file_stamp);
}

int fixture_set_up(void **state)
{
    fixture *const f = calloc(1, sizeof *f);
    check(f);
    *state = f;
    const char *const temporary = getenv("TMPDIR");
    snprintf(f->scratch.text, PATH_BYTES, "%s/siftkv-test-XXXXXX", temporary ? temporary : "/tmp");
    check(mkdtemp(f->scratch.text));
    f->path = path_in(&f->scratch, "store");
    disk_init(&f->disk);
    f->options = (siftkv_options)SIFTKV_OPTIONS_INIT;
    f->options.hash_seed = scramble(test_seed()) | 1;
    return 0;
}

int timed_set_up(void **state)
{
    fixture_set_up(state);
    fake_clock_init(&((fixture *)*state)->time);
    return 0;
}

int fixture_tear_down(void **state)
{
    fixture *const f = *state;
    disk_release(&f->disk);
    const siftkv_status closed = siftkv_close(f->db);
    const int leaked_descriptors = f->disk.open_count;
    remove_tree(&f->scratch);
    check_ok(closed);
    check_equal(leaked_descriptors, 0);
    free(f);
    return 0;
}

siftkv_status try_open(fixture *f, const path_name *path, const siftkv_options *options,
                       siftkv **db)
{
    const struct environment where = {.fs = &f->disk.fs,
                                      .background_threads = f->background_threads,
                                      .clock = f->time.clock.wall_ms ? &f->time.clock : NULL};
    return siftkv_open_in(where, path->text, options, db);
}

void open_store(fixture *f)
{
    check_ok(try_open(f, &f->path, &f->options, &f->db));
}

void close_store(fixture *f)
{
    siftkv *const db = f->db;
    f->db = NULL;
    check_ok(siftkv_close(db));
}

void reopen_store(fixture *f)
{
    close_store(f);
    open_store(f);
}

void pass_time(fixture *f, uint64_t ms)
{
    check(f->time.clock.wall_ms);
    const bool has_threads = f->db && !f->options.read_only;
    /* Work under way would count its delays from the new time, or from the old, by chance. */
    if (has_threads) {
        siftkv_await_background(f->db);
    }
    f->time.wall_ms += ms;
    f->time.steady_ms += ms;
    if (has_threads) {
        siftkv_await_background(f->db);
    }
}

siftkv *open_reader(fixture *f)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    options.access = f->options.access;
    options.cache_bytes = f->options.cache_bytes;
    siftkv *reader = NULL;
    check_ok(try_open(f, &f->path, &options, &reader));
    return reader;
}

siftkv_stats stats_of(siftkv *db)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    check_ok(siftkv_read_stats(db, &stats));
    return stats;
}

siftkv_slice slice_of(const siftkv_buffer *buffer)
{
    return (siftkv_slice){buffer->data, buffer->size};
}

bool has(siftkv *db, siftkv_slice key)
{
    bool found = false;
    check_ok(siftkv_has(db, key, &found));
    return found;
}

void check_value(siftkv *db, siftkv_slice key, siftkv_slice expected)
{
    siftkv_buffer value = {0};
    check_ok(siftkv_get(db, key, &value));
    check_bytes(slice_of(&value), expected);
    check(value.data && value.data[value.size] == '\0');
    siftkv_buffer_free(&value);
}

uint64_t count_keys(siftkv *db)
{
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_cursor_open(db, NULL, NULL, &cursor));
    uint64_t count = 0;
    siftkv_status status;
    while ((status = siftkv_cursor_next(cursor, NULL, NULL)) == SIFTKV_OK) {
        count++;
    }
    check_status(SIFTKV_END, status);
    siftkv_cursor_close(cursor);
    return count;
}

bool has_prefix(siftkv *db, siftkv_slice prefix)
{
    bool found = false;
    check_ok(siftkv_has_prefix(db, prefix, &found));
    return found;
}

uint64_t count_range(siftkv *db, const siftkv_slice *from, const siftkv_slice *to)
{
    uint64_t count = UINT64_MAX;
    check_ok(siftkv_count(db, from, to, &count));
    return count;
}

uint64_t get_expiry(siftkv *db, siftkv_slice key)
{
    uint64_t expires_at_ms = 0;
    const siftkv_status status = siftkv_get_expiry(db, key, &expires_at_ms);
    check_status(expires_at_ms > 0 ? SIFTKV_OK : SIFTKV_NOT_FOUND, status);
    return expires_at_ms;
}

numbered_key ordered_key(uint64_t number)
{
    return (numbered_key){{0, htobe64(number)}};
}

numbered_key scattered_key(uint64_t number)
{
    return (numbered_key){{scramble(number + 1), scramble(~number)}};
}

static siftkv_slice numbered_value(uint64_t number, char bytes[MAX_NUMBERED_VALUE_SIZE],
                                   size_t size)
{
    check(size <= MAX_NUMBERED_VALUE_SIZE);
    random_bytes(&number, bytes, size);
    return (siftkv_slice){bytes, size};
}

/* Batches spare a system call for each key. They are small, so that write buffers fill evenly. */
static void write_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end,
                       const size_t *value_size)
{
    enum { BATCH_KEYS = 16 };
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    for (uint64_t number = first; number < end; number++) {
        char bytes[MAX_NUMBERED_VALUE_SIZE];
        const siftkv_slice key = KEY(make, number);
        check_ok(value_size
                     ? siftkv_batch_put(batch, key, numbered_value(number, bytes, *value_size))
                     : siftkv_batch_delete(batch, key));
        if ((number + 1) % BATCH_KEYS == 0 || number + 1 == end) {
            check_ok(siftkv_write(db, batch));
            siftkv_batch_clear(batch);
        }
    }
    siftkv_batch_free(batch);
}

void put_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end, size_t value_size)
{
    write_keys(db, make, first, end, &value_size);
}

void delete_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end)
{
    write_keys(db, make, first, end, NULL);
}

void load_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end, size_t value_size)
{
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader));
    for (uint64_t number = first; number < end; number++) {
        char bytes[MAX_NUMBERED_VALUE_SIZE];
        check_ok(siftkv_loader_add(loader, KEY(make, number),
                                   numbered_value(number, bytes, value_size)));
    }
    check_ok(siftkv_loader_commit(loader));
    check_equal(siftkv_loader_key_count(loader), end - first);
    siftkv_loader_close(loader);
}

void check_keys(siftkv *db, key_fn make, uint64_t first, uint64_t end, size_t value_size)
{
    for (uint64_t number = first; number < end; number++) {
        char bytes[MAX_NUMBERED_VALUE_SIZE];
        check_value(db, KEY(make, number), numbered_value(number, bytes, value_size));
    }
}

uint64_t count_found(siftkv *db, key_fn make, uint64_t first, uint64_t end)
{
    uint64_t found_count = 0;
    for (; first < end; first += GROUP) {
        const size_t count = end - first < GROUP ? end - first : GROUP;
        numbered_key bytes[GROUP];
        siftkv_slice keys[GROUP];
        bool found[GROUP];
        for (size_t i = 0; i < count; i++) {
            bytes[i] = make(first + i);
            keys[i] = (siftkv_slice){&bytes[i], sizeof bytes[i]};
        }
        check_ok(siftkv_has_many(db, keys, count, found));
        for (size_t i = 0; i < count; i++) {
            found_count += found[i];
        }
    }
    return found_count;
}
