/* Every store that an earlier version wrote must open whole, and a later version's must be refused.
 */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/golden/history.h"
#include "tests/reliability/damage.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

/* What the stores of format 2 have that those of format 1 cannot. */
typedef struct {
    const char *name;
    bool has_expiry, has_fuse;
    uint64_t prefix_size;
} features;

static features features_of(const char *folder)
{
    static const features stores[] = {
        {"format-2/expiring", true, false, 0},
        {"format-2/mixed", true, false, 0},
        {"format-2/fuse", false, true, 0},
        {"top-index/bloom", false, false, 0},
        {"top-index/stub", false, false, 0},
        {"top-index/fuse", false, true, 0},
        {"format-2/prefixes", false, false, GOLDEN_PREFIX_SIZE},
        {"format-2/range-deleted", true, true, GOLDEN_PREFIX_SIZE},
    };
    const char *const name = folder + sizeof GOLDEN_DIRECTORY;
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        if (strcmp(name, stores[i].name) == 0) {
            return stores[i];
        }
    }
    REQUIRE(strstr(name, "format-1/"), "its features are not listed");
    return (features){0};
}

static glob_t find_paths(const char *folder, const char *pattern)
{
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s/%s", folder, pattern);
    glob_t found;
    REQUIRE(glob(whole, 0, NULL, &found) == 0, "nothing matches %s", whole);
    return found;
}

/* Writes go to a copy in memory, so that the checked-in files never change. */
static disk *copy_in(const char *folder)
{
    disk *copy = disk_new();
    disk_pass_time(copy, GOLDEN_PAST_MS);
    struct file_system *fs = disk_file_system(copy);
    REQUIRE(fs->make_directory(fs, WORKING_DIRECTORY, STORE_PATH, 0777) == 0, "no directory");
    glob_t files = find_paths(folder, "*");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, STORE_PATH "/%s", file_name_of(files.gl_pathv[i]));
        siftkv_slice bytes = read_real_file(files.gl_pathv[i]);
        disk_put(copy, path, bytes);
        free((void *)bytes.data);
    }
    globfree(&files);
    return copy;
}

/* If the hash of a prefix changed, the stored filters would deny these. */
static void check_prefixes(siftkv *db, siftkv_slice key)
{
    for (size_t size = GOLDEN_PREFIX_SIZE - 1; size <= GOLDEN_PREFIX_SIZE + 1; size++) {
        bool found = false;
        MUST(siftkv_has_prefix(db, (siftkv_slice){key.data, MIN(size, key.size)}, &found));
        REQUIRE(found, "a prefix of %zu bytes is denied", size);
    }
}

static void check_whole(siftkv *db, features expects)
{
    uint64_t stored_count = 0;
    siftkv_cursor *cursor = NULL;
    siftkv_buffer found = {0};
    siftkv_slice key;
    siftkv_slice value;
    MUST(siftkv_cursor_open(db, NULL, NULL, &cursor));
    for (size_t i = 0; i < GOLDEN_KEY_COUNT; i++) {
        golden_entry expected;
        bool is_there = golden_result(i, &expected);
        EXPECT(is_there ? SIFTKV_OK : SIFTKV_NOT_FOUND, siftkv_get(db, expected.key, &found));
        if (is_there) {
            MUST(siftkv_cursor_next(cursor, &key, &value));
            REQUIRE(slices_equal(key, expected.key) && slices_equal(value, expected.value) &&
                        slices_equal(buffer_slice(&found), expected.value),
                    "entry %zu is wrong", i);
            uint64_t expiry_ms = 0;
            MUST(siftkv_get_expiry(db, key, &expiry_ms));
            REQUIRE(expiry_ms == (expects.has_expiry ? golden_final_expiry(i) : SIFTKV_NEVER) &&
                        siftkv_cursor_expiry(cursor) == expiry_ms,
                    "the expiry of entry %zu is wrong", i);
            check_prefixes(db, key);
            stored_count++;
        }
    }
    EXPECT(SIFTKV_END, siftkv_cursor_next(cursor, &key, &value));
    uint64_t count = 0;
    MUST(siftkv_count(db, NULL, NULL, &count));
    REQUIRE(count == stored_count, "the count is wrong");
    siftkv_cursor_close(cursor);
    siftkv_buffer_free(&found);
}

static void note_features(void *context, const siftkv_file_info *file)
{
    features *const found = context;
    found->has_expiry |= file->expiring_count > 0;
    found->has_fuse |= file->filtering == SIFTKV_FILTER_FUSE;
    found->prefix_size = MAX(found->prefix_size, file->prefix_size);
}

static void check_files(siftkv *db, features expects)
{
    features found = {0};
    MUST(siftkv_list_files(db, note_features, &found));
    REQUIRE(found.has_expiry == expects.has_expiry && found.has_fuse == expects.has_fuse &&
                found.prefix_size == expects.prefix_size,
            "its files have other filters or expiries");
}

static void check_whole_on(disk *where, features expects)
{
    siftkv *db = NULL;
    MUST(verify_on(where).status);
    MUST(open_reader_on(where, STORE_PATH, &db));
    check_whole(db, expects);
    check_files(db, expects);
    MUST(siftkv_close(db));
}

static void for_each_store(void (*check)(const char *folder))
{
    glob_t stores = find_paths(GOLDEN_DIRECTORY, "*-*/*");
    for (size_t i = 0; i < stores.gl_pathc; i++) {
        describe_case("%s", stores.gl_pathv[i]);
        check(stores.gl_pathv[i]);
    }
    globfree(&stores);
}

static void read_in_place(const char *folder)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    siftkv *db = NULL;
    MUST(siftkv_verify(folder, NULL, NULL, NULL));
    MUST(siftkv_open(folder, &options, &db));
    check_whole(db, features_of(folder));
    check_files(db, features_of(folder));
    MUST(siftkv_close(db));
}

/* The budgets run from pieces and no filter, through every shrinkage, to all of both. */
static void read_within_budgets(const char *folder)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    for (options.filter_budget_bytes = 1; options.filter_budget_bytes < 4000;
         options.filter_budget_bytes += 250) {
        siftkv *db = NULL;
        MUST(siftkv_open(folder, &options, &db));
        check_whole(db, features_of(folder));
        MUST(siftkv_close(db));
    }
}

static void compact_a_copy(const char *folder)
{
    disk *copy = copy_in(folder);
    siftkv *db = NULL;
    MUST(open_on(copy, STORE_PATH, NULL, &db));
    check_whole(db, features_of(folder));
    MUST(siftkv_put(db, siftkv_text("new"), siftkv_text("for a moment")));
    MUST(siftkv_wait_idle(db));
    MUST(siftkv_delete(db, siftkv_text("new")));
    MUST(siftkv_compact(db));
    MUST(siftkv_close(db));
    check_whole_on(copy, features_of(folder));
    disk_free(copy);
}

static void rebuild_the_manifest_of_a_copy(const char *folder)
{
    disk *copy = copy_in(folder);
    disk_remove(copy, MANIFEST_PATH);
    MUST(repair_on(copy).status);
    check_whole_on(copy, features_of(folder));
    disk_free(copy);
}

static void golden_stores_open_whole(void **state)
{
    (void)state;
    for_each_store(read_in_place);
}

static void golden_stores_open_whole_within_any_budget(void **state)
{
    (void)state;
    for_each_store(read_within_budgets);
}

/* The other tests would pass if a top index were taken for mere padding. */
static void top_indexes_and_stubs_are_recognised(void **state)
{
    (void)state;
    glob_t stores = find_paths(GOLDEN_DIRECTORY, "top-index/*");
    for (size_t i = 0; i < stores.gl_pathc; i++) {
        disk *copy = copy_in(stores.gl_pathv[i]);
        path_list tables;
        disk_find(copy, STORE_PATH, ".table", &tables);
        const struct table_info info = footer_of(copy, tables.paths[0]);
        REQUIRE(table_top_index_size(&info) > 0, "%s has no top index", stores.gl_pathv[i]);
        assert_int_equal(table_has_stub(&info), !strcmp(file_name_of(stores.gl_pathv[i]), "stub"));
        disk_free(copy);
    }
    globfree(&stores);
}

static void golden_stores_take_writes_and_compact(void **state)
{
    (void)state;
    for_each_store(compact_a_copy);
}

static void golden_stores_can_be_repaired(void **state)
{
    (void)state;
    for_each_store(rebuild_the_manifest_of_a_copy);
}

static void the_present_format_has_golden_stores(void **state)
{
    (void)state;
    char pattern[32];
    snprintf(pattern, sizeof pattern, "format-%d/*", FORMAT_VERSION);
    glob_t stores = find_paths(GOLDEN_DIRECTORY, pattern);
    globfree(&stores);
}

static void expect_refusal(siftkv_status status, const char *path)
{
    char version[32];
    snprintf(version, sizeof version, "version %d", FORMAT_VERSION + 1);
    EXPECT(SIFTKV_NEWER_FORMAT, status);
    REQUIRE(strstr(siftkv_last_error(), path) && strstr(siftkv_last_error(), version),
            "the message does not name the file and its version");
}

/* A store opens without reading its sorted files, so only verify and repair see their labels. */
static void a_newer_format_is_refused_by_name_and_left_alone(void **state)
{
    (void)state;
    const struct {
        const char *suffix;
        frame_kind labelled;
    } files[] = {{".manifest", FRAME_MANIFEST}, {".wal", FRAME_LOG_HEADER}, {".table", FRAME_TAIL}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        describe_case("a newer %s file", files[i].suffix);
        disk *copy = copy_in(GOLDEN_DIRECTORY "/format-1/live-log");
        path_list found;
        disk_find(copy, STORE_PATH, files[i].suffix, &found);
        const char *path = found.paths[0];
        uint64_t label = find_frame(copy, path, files[i].labelled).offset + FRAME_HEADER_SIZE;
        forge_bytes(copy, path, label + LABEL_SIZE - sizeof(uint32_t),
                    (siftkv_slice){&(uint8_t){FORMAT_VERSION + 1}, 1});

        uint64_t before = disk_hash(copy);
        if (files[i].labelled != FRAME_TAIL) {
            siftkv *db = NULL;
            expect_refusal(open_reader_on(copy, STORE_PATH, &db), path);
            expect_refusal(open_on(copy, STORE_PATH, NULL, &db), path);
        }
        expect_refusal(verify_on(copy).status, path);
        expect_refusal(repair_on(copy).status, path);
        REQUIRE(disk_hash(copy) == before, "the store was changed");
        disk_free(copy);
    }
}

/* Scripts match on these. */
static void statuses_keep_their_names(void **state)
{
    (void)state;
    static const char *const names[] = {"CANCELLED", "NO_STORE",  "NEWER_FORMAT", "CORRUPT",
                                        "IO_ERROR",  "NO_MEMORY", "NO_SPACE",     "BUSY",
                                        "READ_ONLY", "LOCKED",    "TOO_BIG",      "INVALID",
                                        "OK",        "NOT_FOUND", "EXISTS",       "END"};
    for (int i = 0; i < (int)COUNT_OF(names); i++) {
        assert_string_equal(siftkv_status_name(SIFTKV_CANCELLED + i), names[i]);
    }
    assert_string_equal(siftkv_status_name(SIFTKV_CONFLICT), "CONFLICT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(golden_stores_open_whole),
        cmocka_unit_test(golden_stores_open_whole_within_any_budget),
        cmocka_unit_test(top_indexes_and_stubs_are_recognised),
        cmocka_unit_test(golden_stores_take_writes_and_compact),
        cmocka_unit_test(golden_stores_can_be_repaired),
        cmocka_unit_test(the_present_format_has_golden_stores),
        cmocka_unit_test(a_newer_format_is_refused_by_name_and_left_alone),
        cmocka_unit_test(statuses_keep_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
