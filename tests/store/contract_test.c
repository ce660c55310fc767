/* The edges of the public header's contracts: misuse, limits, and what is empty. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/store/fixture.h"

#define check_invalid(call) check_status(SIFTKV_INVALID, call)

static const siftkv_slice nothing = {NULL, 0};
static const siftkv_slice a_key = {"key", 3};
static const siftkv_slice a_value = {"value", 5};

static fixture *open_with_one_key(void **state)
{
    fixture *const f = *state;
    open_store(f);
    check_ok(siftkv_put(f->db, a_key, a_value));
    return f;
}

static void check_only_one_key(fixture *f)
{
    for (int opens = 0; opens < 2; opens++) {
        check_value(f->db, a_key, a_value);
        check_equal(count_keys(f->db), 1);
        reopen_store(f);
    }
}

static void ignore_file(void *context, const siftkv_file_info *file)
{
    (void)context, (void)file;
}

static void ignore_step(void *context, const siftkv_step *step)
{
    (void)context, (void)step;
}

/* ---- Misuse ---- */

static void every_call_refuses_a_null_handle(void **state)
{
    (void)state;
    siftkv_buffer value = {0};
    siftkv_stats stats = SIFTKV_STATS_INIT;
    siftkv_batch *batch = NULL;
    siftkv_cursor *cursor = NULL;
    siftkv_loader *loader = NULL;
    siftkv *view = NULL;
    bool answer = false;
    check_ok(siftkv_batch_new(&batch));
    check_failure(SIFTKV_INVALID, "NULL", siftkv_get(NULL, a_key, &value));
    check_invalid(siftkv_has(NULL, a_key, &answer));
    check_invalid(siftkv_has_many(NULL, &a_key, 1, &answer));
    check_invalid(siftkv_get_many(NULL, &a_key, 1, &answer, &value));
    check_invalid(siftkv_put(NULL, a_key, a_value));
    check_invalid(siftkv_delete(NULL, a_key));
    check_invalid(siftkv_put_if_absent(NULL, a_key, a_value));
    check_invalid(siftkv_put_many_if_absent(NULL, &a_key, NULL, 1, &answer));
    check_invalid(siftkv_write(NULL, batch));
    check_invalid(siftkv_batch_put(NULL, a_key, a_value));
    check_invalid(siftkv_batch_delete(NULL, a_key));
    check_invalid(siftkv_cursor_open(NULL, NULL, NULL, &cursor));
    check_invalid(siftkv_cursor_seek(NULL, a_key));
    check_invalid(siftkv_cursor_seek_end(NULL));
    check_invalid(siftkv_cursor_next(NULL, NULL, NULL));
    check_invalid(siftkv_cursor_prev(NULL, NULL, NULL));
    check_invalid(siftkv_snapshot(NULL, &view));
    check_invalid(siftkv_loader_open(NULL, SIFTKV_LOAD_MERGE, &loader));
    check_invalid(siftkv_loader_add(NULL, a_key, a_value));
    check_invalid(siftkv_loader_commit(NULL));
    check_invalid(siftkv_backup(NULL, "backup"));
    check_invalid(siftkv_use_filters(NULL, true));
    check_invalid(siftkv_set_progress(NULL, NULL, NULL));
    check_invalid(siftkv_read_stats(NULL, &stats));
    check_invalid(siftkv_list_files(NULL, ignore_file, NULL));
    check_invalid(siftkv_explain(NULL, a_key, ignore_step, NULL));
    uint64_t number = 0;
    check_invalid(siftkv_put_until(NULL, a_key, a_value, SIFTKV_NEVER));
    check_invalid(siftkv_batch_put_until(NULL, a_key, a_value, SIFTKV_NEVER));
    check_invalid(siftkv_loader_add_until(NULL, a_key, a_value, SIFTKV_NEVER));
    check_invalid(siftkv_get_expiry(NULL, a_key, &number));
    check_invalid(siftkv_batch_expect(NULL, a_key, NULL));
    check_invalid(siftkv_delete_range(NULL, NULL, NULL));
    check_invalid(siftkv_count(NULL, NULL, NULL, &number));
    check_invalid(siftkv_has_prefix(NULL, a_key, &answer));
    siftkv_status (*const simple_calls[])(siftkv *) = {siftkv_sync,      siftkv_refresh,
                                                       siftkv_preload,   siftkv_flush,
                                                       siftkv_wait_idle, siftkv_compact};
    for (size_t i = 0; i < COUNT_OF(simple_calls); i++) {
        check_invalid(simple_calls[i](NULL));
    }
    siftkv_batch_free(batch);

    check_ok(siftkv_close(NULL));
    check_equal(siftkv_loader_key_count(NULL), 0);
    check_equal(siftkv_cursor_expiry(NULL), SIFTKV_NEVER);
    check_equal(siftkv_text(NULL).size, 0);
    siftkv_batch_clear(NULL);
    siftkv_batch_free(NULL);
    siftkv_cursor_close(NULL);
    siftkv_loader_close(NULL);
    siftkv_buffer_free(NULL);
}

static void missing_arguments_are_refused_and_change_nothing(void **state)
{
    fixture *const f = open_with_one_key(state);
    siftkv *const db = f->db;
    siftkv *other = db;
    siftkv_buffer value = {0};
    siftkv_loader *loader = NULL;
    bool answer = false;
    check_invalid(siftkv_open(NULL, NULL, &other));
    check(!other);
    check_invalid(siftkv_open(f->path.text, NULL, NULL));
    check_invalid(siftkv_get(db, a_key, NULL));
    check_invalid(siftkv_has(db, a_key, NULL));
    check_invalid(siftkv_has_many(db, NULL, 1, &answer));
    check_invalid(siftkv_has_many(db, &a_key, 1, NULL));
    check_invalid(siftkv_get_many(db, &a_key, 1, &answer, NULL));
    check_invalid(siftkv_get_many(db, &a_key, 1, NULL, &value));
    check_invalid(siftkv_put_many_if_absent(db, NULL, NULL, 1, &answer));
    check_invalid(siftkv_put_many_if_absent(db, &a_value, NULL, 1, NULL));
    check_invalid(siftkv_write(db, NULL));
    check_invalid(siftkv_get_expiry(db, a_key, NULL));
    check_invalid(siftkv_count(db, NULL, NULL, NULL));
    check_invalid(siftkv_has_prefix(db, a_key, NULL));
    check_invalid(siftkv_prefix_end(a_key, NULL));
    check_invalid(siftkv_batch_new(NULL));
    check_invalid(siftkv_cursor_open(db, NULL, NULL, NULL));
    check_invalid(siftkv_snapshot(db, NULL));
    check_invalid(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, NULL));
    check_invalid(siftkv_loader_open(db, (siftkv_load_mode)7, &loader));
    check_invalid(siftkv_backup(db, NULL));
    check_invalid(siftkv_read_stats(db, NULL));
    check_invalid(siftkv_list_files(db, NULL, NULL));
    check_invalid(siftkv_verify(NULL, NULL, NULL, NULL));
    check_invalid(siftkv_repair(NULL, NULL, NULL, NULL));

    check_ok(siftkv_has_many(db, NULL, 0, NULL));
    check_ok(siftkv_get_many(db, NULL, 0, NULL, NULL));
    check_ok(siftkv_put_many_if_absent(db, NULL, NULL, 0, NULL));
    check_only_one_key(f);
}

static void a_slice_with_a_size_and_no_bytes_is_refused(void **state)
{
    fixture *const f = open_with_one_key(state);
    const siftkv_slice hollow = {NULL, 4};
    const siftkv_slice keys[] = {siftkv_text("sound"), hollow};
    siftkv_buffer values[2] = {0};
    bool answers[2];
    siftkv_cursor *cursor = NULL;
    check_invalid(siftkv_get(f->db, hollow, values));
    check_invalid(siftkv_has(f->db, hollow, answers));
    check_invalid(siftkv_has_many(f->db, keys, 2, answers));
    check_invalid(siftkv_get_many(f->db, keys, 2, answers, values));
    check_invalid(siftkv_explain(f->db, hollow, ignore_step, NULL));
    check_invalid(siftkv_put(f->db, hollow, a_value));
    check_invalid(siftkv_put(f->db, a_key, hollow));
    check_invalid(siftkv_delete(f->db, hollow));
    check_invalid(siftkv_put_if_absent(f->db, hollow, a_value));
    check_invalid(siftkv_put_many_if_absent(f->db, keys, NULL, 2, answers));
    check_invalid(siftkv_put_until(f->db, a_key, hollow, 1));
    check_invalid(siftkv_get_expiry(f->db, hollow, &(uint64_t){0}));
    check_invalid(siftkv_delete_range(f->db, &hollow, NULL));
    check_invalid(siftkv_delete_range(f->db, NULL, &hollow));
    check_invalid(siftkv_count(f->db, &hollow, NULL, &(uint64_t){0}));
    check_invalid(siftkv_count(f->db, NULL, &hollow, &(uint64_t){0}));
    check_invalid(siftkv_has_prefix(f->db, hollow, answers));
    check_invalid(siftkv_prefix_end(hollow, values));
    check_invalid(siftkv_cursor_open(f->db, &hollow, NULL, &cursor));
    check_invalid(siftkv_cursor_open(f->db, NULL, &hollow, &cursor));
    check_ok(siftkv_cursor_open(f->db, NULL, NULL, &cursor));
    check_invalid(siftkv_cursor_seek(cursor, hollow));
    siftkv_cursor_close(cursor);
    check_only_one_key(f);
}

static void read_only_handles_and_snapshots_refuse_writes(void **state)
{
    fixture *const f = open_with_one_key(state);
    siftkv *handles[2] = {open_reader(f)};
    check_ok(siftkv_snapshot(f->db, &handles[1]));
    check_invalid(siftkv_refresh(handles[1]));
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    check_ok(siftkv_batch_delete(batch, a_key));
    for (size_t i = 0; i < 2; i++) {
        siftkv *const db = handles[i];
        siftkv_loader *loader = NULL;
        bool inserted = false;
        check_failure(SIFTKV_READ_ONLY, "read-only", siftkv_put(db, a_key, nothing));
        check_status(SIFTKV_READ_ONLY, siftkv_delete(db, a_key));
        check_status(SIFTKV_READ_ONLY, siftkv_put_if_absent(db, a_key, nothing));
        check_status(SIFTKV_READ_ONLY, siftkv_put_many_if_absent(db, &a_key, NULL, 1, &inserted));
        check_status(SIFTKV_READ_ONLY, siftkv_write(db, batch));
        check_status(SIFTKV_READ_ONLY, siftkv_loader_open(db, SIFTKV_LOAD_REPLACE, &loader));
        check_status(SIFTKV_READ_ONLY, siftkv_put_until(db, a_key, nothing, 1));
        check_status(SIFTKV_READ_ONLY, siftkv_delete_range(db, NULL, NULL));
        check_status(SIFTKV_READ_ONLY, siftkv_delete_range(db, &a_key, &a_key));
        check_status(SIFTKV_READ_ONLY, siftkv_flush(db));
        check_status(SIFTKV_READ_ONLY, siftkv_compact(db));
        check_ok(siftkv_wait_idle(db));
        check_ok(siftkv_close(db));
    }
    siftkv_batch_free(batch);
    check_only_one_key(f);
}

static void check_options_refused(fixture *f, const siftkv_options *options, const char *words)
{
    siftkv *db = NULL;
    check_failure(SIFTKV_INVALID, words, siftkv_open(f->path.text, options, &db));
    check(access(f->path.text, F_OK) != 0);
}

#define check_option_refused(f, field, value)                                                      \
    check_options_refused(f, &(siftkv_options){sizeof(siftkv_options), .field = (value)}, #field)

static void senseless_options_are_refused_by_name_and_create_nothing(void **state)
{
    fixture *const f = *state;
    const double senseless_bits[] = {-1, 0.5, 64.5, NAN, INFINITY};
    for (size_t i = 0; i < COUNT_OF(senseless_bits); i++) {
        check_option_refused(f, filter_bits_per_key, senseless_bits[i]);
    }
    check_option_refused(f, write_buffer_bytes, 255);
    check_option_refused(f, write_buffer_bytes, ((size_t)1 << 30) + 1);
    check_option_refused(f, write_buffer_bytes, SIZE_MAX);
    check_option_refused(f, access, (siftkv_access)3);
    check_option_refused(f, access, (siftkv_access)-1);
    check_option_refused(f, filtering, (siftkv_filtering)1); /* SIFTKV_FILTER_BLOCKED */
    check_option_refused(f, filtering, (siftkv_filtering)(SIFTKV_FILTER_FUSE + 1));
    check_option_refused(f, prefix_size, SIFTKV_MAX_KEY_SIZE + 1);
    check_option_refused(f, prefix_size, SIFTKV_PREFIX_NONE - 1);
    check_option_refused(f, compression, (siftkv_compression)3);
    check_options_refused(f, &(siftkv_options){0}, "SIFTKV_OPTIONS_INIT");
}

static void larger_structs_from_later_versions_are_understood(void **state)
{
    fixture *const f = *state;
    struct {
        siftkv_options known;
        uint64_t later;
    } options = {{.struct_size = sizeof options}, 1};
    check_options_refused(f, &options.known, "does not know");
    options.later = 0;
    check_ok(try_open(f, &f->path, &options.known, &f->db));

    struct {
        siftkv_stats known;
        uint64_t later;
    } stats = {{.struct_size = sizeof stats}, 1};
    check(!has(f->db, a_key));
    check_ok(siftkv_read_stats(f->db, &stats.known));
    check(stats.known.struct_size == sizeof stats && stats.known.lookups == 1 && stats.later == 0);
    check_invalid(siftkv_read_stats(f->db, &(siftkv_stats){0}));
}

/* Other bytes lie behind each struct, which must be neither read nor written. */
static void structs_of_version_1_0_are_understood(void **state)
{
    enum { OPTIONS_SIZE = 48, STATS_SIZE = 112 };
    fixture *const f = *state;
    siftkv_options options = f->options;
    memset((char *)&options + OPTIONS_SIZE, 1, sizeof options - OPTIONS_SIZE);
    options.struct_size = OPTIONS_SIZE - 8;
    check_options_refused(f, &options, "struct_size");
    options.struct_size = OPTIONS_SIZE;
    check_ok(try_open(f, &f->path, &options, &f->db));
    check_ok(siftkv_put(f->db, a_key, a_value));
    check_equal(get_expiry(f->db, a_key), SIFTKV_NEVER);

    siftkv_stats stats;
    memset(&stats, 1, sizeof stats);
    stats.struct_size = STATS_SIZE;
    const siftkv_stats before = stats;
    check_ok(siftkv_read_stats(f->db, &stats));
    check(stats.struct_size == STATS_SIZE && stats.entry_count == 1);
    check_equal(stats.memtable_bytes, stats_of(f->db).memtable_bytes);
    check(stats.cache_bytes == before.cache_bytes && stats.cache_hits == before.cache_hits);
    stats.struct_size = STATS_SIZE - 8;
    check_invalid(siftkv_read_stats(f->db, &stats));
}

/* ---- Opening and closing ---- */

static void a_path_that_is_not_a_store_is_named_and_left_alone(void **state)
{
    fixture *const f = *state;
    const path_name letter = path_in(&f->scratch, "letter.txt");
    FILE *const file = fopen(letter.text, "w");
    check(file && fclose(file) == 0);
    const uint64_t stamp = directory_stamp(&f->scratch);
    check_failure(SIFTKV_NO_STORE, f->scratch.text, siftkv_open(f->scratch.text, NULL, &f->db));
    check_failure(SIFTKV_NO_STORE, letter.text, siftkv_open(letter.text, NULL, &f->db));
    check(siftkv_open("", NULL, &f->db) < 0);
    check(siftkv_open(path_in(&f->path, "parent is missing").text, NULL, &f->db) < 0);
    for (int read_only = 0; read_only < 2; read_only++) {
        f->options.read_only = read_only;
        f->options.must_exist = !read_only;
        check_failure(SIFTKV_NO_STORE, f->path.text, try_open(f, &f->path, &f->options, &f->db));
    }
    check(directory_stamp(&f->scratch) == stamp);
}

static void an_empty_directory_becomes_a_store_under_any_spelling(void **state)
{
    fixture *const f = *state;
    check_equal(mkdir(f->path.text, 0777), 0);
    check_equal(symlink("store", path_in(&f->scratch, "link").text), 0);
    const char *const spellings[] = {"store/", "link", "./store/.", "store/../store//"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        check_ok(siftkv_open(path_in(&f->scratch, spellings[i]).text, NULL, &f->db));
        check_status(i == 0 ? SIFTKV_OK : SIFTKV_EXISTS,
                     siftkv_put_if_absent(f->db, a_key, a_value));
        close_store(f);
    }
}

static void a_second_writer_is_refused_and_the_first_keeps_its_lock(void **state)
{
    fixture *const f = open_with_one_key(state);
    for (int tries = 0; tries < 2; tries++) {
        siftkv *second = NULL;
        check_failure(SIFTKV_LOCKED, "writer", siftkv_open(f->path.text, NULL, &second));
        check_ok(siftkv_close(open_reader(f)));
    }
    check_only_one_key(f);
}

static void close_is_busy_while_anything_made_from_the_handle_lives(void **state)
{
    fixture *const f = open_with_one_key(state);
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_cursor_open(f->db, NULL, NULL, &cursor));
    check_failure(SIFTKV_BUSY, "cursor", siftkv_close(f->db));
    check_ok(siftkv_cursor_next(cursor, NULL, NULL));
    siftkv_cursor_close(cursor);

    siftkv *view = NULL;
    check_ok(siftkv_snapshot(f->db, &view));
    check_ok(siftkv_cursor_open(view, NULL, NULL, &cursor));
    check_status(SIFTKV_BUSY, siftkv_close(view));
    siftkv_cursor_close(cursor);
    check_status(SIFTKV_BUSY, siftkv_close(f->db));
    check_ok(siftkv_close(view));

    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_REPLACE, &loader));
    check_status(SIFTKV_BUSY, siftkv_close(f->db));
    siftkv_loader_close(loader);
    check_ok(siftkv_put(f->db, a_key, a_value));
    check_only_one_key(f);
}

static void a_backup_overwrites_nothing(void **state)
{
    fixture *const f = open_with_one_key(state);
    const path_name backup = path_in(&f->scratch, "backup/");
    check_equal(mkdir(backup.text, 0700), 0);
    check_ok(siftkv_backup(f->db, backup.text));
    struct stat still_private;
    check_equal(stat(backup.text, &still_private), 0);
    check_equal(still_private.st_mode & 0777, 0700);
    const uint64_t stamp = directory_stamp(&backup);
    check_ok(siftkv_put(f->db, a_value, a_value));
    check(siftkv_backup(f->db, backup.text) < 0);
    check(siftkv_backup(f->db, f->path.text) < 0);
    check(directory_stamp(&backup) == stamp);
    close_store(f);
    f->path = backup;
    open_store(f);
    check_only_one_key(f);
}

/* ---- What is empty, and what is large ---- */

/* In the memtable, in the log as another handle reads it, and in a sorted file by every access. */
static void check_value_at_every_stage(fixture *f, siftkv_slice key, siftkv_slice value)
{
    check_value(f->db, key, value);
    siftkv *reader = open_reader(f);
    check_value(reader, key, value);
    check_ok(siftkv_close(reader));
    check_ok(siftkv_flush(f->db));
    for (siftkv_access access = SIFTKV_ACCESS_PREAD; access <= SIFTKV_ACCESS_DIRECT; access++) {
        f->options.access = access;
        reopen_store(f);
        check_value(f->db, key, value);
    }
    f->options.access = SIFTKV_ACCESS_PREAD;
    reopen_store(f);
}

static void empty_keys_and_values_are_found(void **state)
{
    fixture *const f = *state;
    open_store(f);
    check(!has(f->db, nothing));
    check_ok(siftkv_put(f->db, nothing, nothing));
    check_value_at_every_stage(f, siftkv_text(""), nothing);
    check_status(SIFTKV_EXISTS, siftkv_put_if_absent(f->db, nothing, a_value));

    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_REPLACE, &loader));
    check_ok(siftkv_loader_add(loader, a_key, nothing));
    check_ok(siftkv_loader_add(loader, nothing, nothing));
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    check_value_at_every_stage(f, a_key, nothing);
    check_value(f->db, nothing, nothing);
    check_ok(siftkv_delete(f->db, nothing));
    check_ok(siftkv_compact(f->db));
    check(!has(f->db, nothing));
}

static void a_reused_buffer_is_replaced_by_a_hit_and_untouched_by_a_miss(void **state)
{
    fixture *const f = open_with_one_key(state);
    check_ok(siftkv_put(f->db, a_value, a_key));
    for (int stage = 0; stage < 2; stage++) {
        siftkv_buffer value = {0};
        check_ok(siftkv_get(f->db, a_key, &value));
        check_status(SIFTKV_NOT_FOUND, siftkv_get(f->db, siftkv_text("kez"), &value));
        check_bytes(slice_of(&value), a_value);
        /* Following a chain of keys, the key lies in the buffer that receives the value. */
        check_ok(siftkv_get(f->db, slice_of(&value), &value));
        assert_string_equal(value.data, "key");
        siftkv_buffer_free(&value);
        check(!value.data && value.size == 0 && value.capacity == 0);
        check_ok(siftkv_flush(f->db));
    }
}

static void large_keys_and_values_come_back_exactly(void **state)
{
    enum { WRITE_BUFFER = MIB };
    fixture *const f = *state;
    f->options.write_buffer_bytes = WRITE_BUFFER;
    static char noise[WRITE_BUFFER + 1];
    random_bytes(&(uint64_t){test_seed()}, noise, sizeof noise / 2);
    const size_t sizes[] = {65535, 65536, WRITE_BUFFER + 1};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        f->options.compression = i % 2 ? SIFTKV_COMPRESSION_LZ4 : SIFTKV_COMPRESSION_NONE;
        const siftkv_slice key = {noise, SIFTKV_MAX_KEY_SIZE - i};
        const siftkv_slice value = {noise, sizes[i / 2]};
        reopen_store(f);
        check_ok(siftkv_put(f->db, key, value));
        check_value_at_every_stage(f, key, value);
        check_ok(siftkv_compact(f->db));
        check_value(f->db, key, value);
    }
    check_equal(count_keys(f->db), 2 * COUNT_OF(sizes));
}

/* The bytes cannot be read, so each call must refuse them by their size alone. */
static void what_is_past_a_limit_is_refused_unread(void **state)
{
    fixture *const f = open_with_one_key(state);
    const size_t size = SIFTKV_MAX_VALUE_SIZE + 1;
    void *const bytes = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(bytes != MAP_FAILED);
    const siftkv_slice long_key = {bytes, SIFTKV_MAX_KEY_SIZE + 1};
    const siftkv_slice long_value = {bytes, size};
    check_failure(SIFTKV_TOO_BIG, "key", siftkv_put(f->db, long_key, a_value));
    check_failure(SIFTKV_TOO_BIG, "value", siftkv_put(f->db, a_key, long_value));
    check_status(SIFTKV_TOO_BIG, siftkv_put(f->db, a_key, (siftkv_slice){bytes, SIZE_MAX}));
    check_status(SIFTKV_TOO_BIG, siftkv_put_if_absent(f->db, long_key, a_value));

    const siftkv_slice keys[] = {{"1", 1}, {"2", 1}, {"3", 1}, {"4", 1}};
    const siftkv_slice largest = {bytes, SIFTKV_MAX_VALUE_SIZE};
    const siftkv_slice values[] = {largest, largest, largest, largest};
    bool inserted[4];
    check_failure(SIFTKV_TOO_BIG, "batch",
                  siftkv_put_many_if_absent(f->db, keys, values, 4, inserted));

    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    check_ok(siftkv_batch_put(batch, a_key, a_value));
    check_status(SIFTKV_TOO_BIG, siftkv_batch_put(batch, a_key, long_value));
    check_status(SIFTKV_TOO_BIG, siftkv_batch_put(batch, long_key, a_value));
    check_ok(siftkv_write(f->db, batch));
    siftkv_batch_free(batch);

    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_REPLACE, &loader));
    check_status(SIFTKV_TOO_BIG, siftkv_loader_add(loader, long_key, a_value));
    check_ok(siftkv_loader_add(loader, a_key, a_value));
    check_status(SIFTKV_TOO_BIG, siftkv_loader_add(loader, a_key, long_value));
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    munmap(bytes, size);
    check_only_one_key(f);
}

static void looking_up_an_overlong_key_is_a_miss(void **state)
{
    fixture *const f = *state;
    static const char zeros[SIFTKV_MAX_KEY_SIZE + 1];
    const siftkv_slice overlong = {zeros, sizeof zeros};
    open_store(f);
    /* These are what it would be mistaken for, if its size wrapped or were clamped. */
    check_ok(siftkv_put(f->db, nothing, a_value));
    check_ok(siftkv_put(f->db, (siftkv_slice){zeros, SIFTKV_MAX_KEY_SIZE}, a_value));
    for (int stage = 0; stage < 2; stage++) {
        bool found = true;
        check(!has(f->db, overlong));
        check_ok(siftkv_has_many(f->db, &overlong, 1, &found));
        check(!found);
        check_ok(siftkv_flush(f->db));
    }
}

/* ---- Cursors and loaders ---- */

static void check_seeks(siftkv *db)
{
    const struct {
        const char *sought, *next, *previous;
    } cases[] = {
        {"b", "c", "a"}, {"d", "e", "c"}, {"f", NULL, "e"}, {"", "a", NULL}, {"c", "c", "a"}};
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_cursor_open(db, NULL, NULL, &cursor));
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const char *const expected = i % 2 ? cases[i / 2].next : cases[i / 2].previous;
        siftkv_slice key = nothing;
        check_ok(siftkv_cursor_seek(cursor, siftkv_text(cases[i / 2].sought)));
        check_status(expected ? SIFTKV_OK : SIFTKV_END,
                     (i % 2 ? siftkv_cursor_next : siftkv_cursor_prev)(cursor, &key, NULL));
        if (expected) {
            check_bytes(key, siftkv_text(expected));
        }
    }
    siftkv_cursor_close(cursor);
}

static void a_seek_finds_the_neighbours_of_an_absent_key(void **state)
{
    fixture *const f = *state;
    open_store(f);
    for (const char *letter = "ace"; *letter; letter++) {
        check_ok(siftkv_put(f->db, (siftkv_slice){letter, 1}, a_value));
    }
    check_seeks(f->db);
    check_ok(siftkv_flush(f->db));
    check_seeks(f->db);
    check_equal(stats_of(f->db).filter_probes, 0);
}

static void a_cursor_can_seek_the_key_that_it_just_gave(void **state)
{
    fixture *const f = *state;
    open_store(f);
    load_keys(f->db, ordered_key, 0, 300, 100);
    put_keys(f->db, ordered_key, 300, 310, 100);
    siftkv_cursor *cursor = NULL;
    check_ok(siftkv_cursor_open(f->db, NULL, NULL, &cursor));
    for (uint64_t number = 0; number < 310; number++) {
        siftkv_slice key;
        check_ok(siftkv_cursor_next(cursor, &key, NULL));
        check_ok(siftkv_cursor_seek(cursor, key));
        check_ok(siftkv_cursor_next(cursor, &key, NULL));
        check_bytes(key, KEY(ordered_key, number));
    }
    siftkv_cursor_close(cursor);
}

static void a_handle_has_one_loader_which_commits_once(void **state)
{
    fixture *const f = *state;
    open_store(f);
    siftkv_loader *loader = NULL;
    siftkv_loader *second = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_MERGE, &loader));
    check_status(SIFTKV_BUSY, siftkv_loader_open(f->db, SIFTKV_LOAD_MERGE, &second));
    check_ok(siftkv_loader_add(loader, a_key, nothing));
    check_ok(siftkv_loader_add(loader, a_key, a_value));
    check(!has(f->db, a_key) && siftkv_loader_key_count(loader) == 0);
    check_ok(siftkv_loader_commit(loader));
    check_invalid(siftkv_loader_add(loader, a_value, a_value));
    check_invalid(siftkv_loader_commit(loader));
    check_equal(siftkv_loader_key_count(loader), 1);
    siftkv_loader_close(loader);
    check_only_one_key(f);
}

static void a_dropped_load_leaves_nothing_on_disk(void **state)
{
    fixture *const f = *state;
    f->options.write_buffer_bytes = 4 * KIB;
    open_with_one_key(state);
    const uint64_t bytes_before = directory_bytes(&f->path);
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(f->db, SIFTKV_LOAD_REPLACE, &loader));
    for (uint64_t number = 0; number < 2000; number++) {
        check_ok(siftkv_loader_add(loader, KEY(scattered_key, number), a_value));
    }
    check(disk_total(&f->disk, WRITTEN_BYTES) > 20 * KIB);
    siftkv_loader_close(loader);
    check_equal(directory_bytes(&f->path), bytes_before);
    check_only_one_key(f);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_refuses_a_null_handle),
        STORE_TEST(missing_arguments_are_refused_and_change_nothing),
        STORE_TEST(a_slice_with_a_size_and_no_bytes_is_refused),
        STORE_TEST(read_only_handles_and_snapshots_refuse_writes),
        STORE_TEST(senseless_options_are_refused_by_name_and_create_nothing),
        STORE_TEST(larger_structs_from_later_versions_are_understood),
        STORE_TEST(structs_of_version_1_0_are_understood),
        STORE_TEST(a_path_that_is_not_a_store_is_named_and_left_alone),
        STORE_TEST(an_empty_directory_becomes_a_store_under_any_spelling),
        STORE_TEST(a_second_writer_is_refused_and_the_first_keeps_its_lock),
        STORE_TEST(close_is_busy_while_anything_made_from_the_handle_lives),
        STORE_TEST(a_backup_overwrites_nothing),
        STORE_TEST(empty_keys_and_values_are_found),
        STORE_TEST(a_reused_buffer_is_replaced_by_a_hit_and_untouched_by_a_miss),
        STORE_TEST(large_keys_and_values_come_back_exactly),
        STORE_TEST(what_is_past_a_limit_is_refused_unread),
        STORE_TEST(looking_up_an_overlong_key_is_a_miss),
        STORE_TEST(a_seek_finds_the_neighbours_of_an_absent_key),
        STORE_TEST(a_cursor_can_seek_the_key_that_it_just_gave),
        STORE_TEST(a_handle_has_one_loader_which_commits_once),
        STORE_TEST(a_dropped_load_leaves_nothing_on_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
