/* make_stores DIRECTORY: writes the golden stores of each format version into
 * DIRECTORY/format-N, and those with top indexes into DIRECTORY/top-index, unless that exists. All
 * hold the same keys, each in another shape. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/seams.h"
#include "tests/golden/history.h"
#include "tests/reliability/damage.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

static void write_round(siftkv *db, size_t round)
{
    enum { KEYS_PER_BATCH = 25 };
    siftkv_batch *batch = NULL;
    MUST(siftkv_batch_new(&batch));
    for (size_t i = 0; i < GOLDEN_KEY_COUNT; i++) {
        golden_entry written;
        golden_action action = golden_write(round, i, &written);
        if (action != LEFT_ALONE) {
            MUST(action == PUT ? siftkv_batch_put(batch, written.key, written.value)
                               : siftkv_batch_delete(batch, written.key));
        }
        if ((i + 1) % KEYS_PER_BATCH == 0) {
            MUST(siftkv_write(db, batch));
            siftkv_batch_clear(batch);
        }
    }
    siftkv_batch_free(batch);
}

static void write_rounds(siftkv *db, size_t first, size_t end)
{
    for (size_t round = first; round < end; round++) {
        write_round(db, round);
    }
}

static void write_expiring_rounds(siftkv *db, size_t first, size_t end)
{
    for (size_t round = first; round < end; round++) {
        for (size_t i = 0; i < GOLDEN_KEY_COUNT; i++) {
            golden_entry written;
            golden_action action = golden_write(round, i, &written);
            if (action != LEFT_ALONE) {
                MUST(siftkv_put_until(db, written.key, written.value,
                                      action == PUT ? golden_expiry(round, i) : GOLDEN_PAST_MS));
            }
        }
    }
}

/* Each of these returns whether the store is to be closed, rather than left as by a crash. */

static bool make_compacted(siftkv *db, disk *where)
{
    (void)where;
    write_rounds(db, 0, GOLDEN_ROUND_COUNT);
    MUST(siftkv_compact(db));
    return true;
}

static bool make_loaded(siftkv *db, disk *where)
{
    (void)where;
    siftkv_loader *loader = NULL;
    MUST(siftkv_loader_open(db, SIFTKV_LOAD_REPLACE, &loader));
    for (size_t i = 0; i < GOLDEN_KEY_COUNT; i++) {
        golden_entry written;
        golden_write(0, i, &written);
        MUST(siftkv_loader_add(loader, written.key, written.value));
    }
    MUST(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
    write_rounds(db, 1, GOLDEN_ROUND_COUNT - 1);
    MUST(siftkv_flush(db));
    write_round(db, GOLDEN_ROUND_COUNT - 1);
    return true;
}

static bool make_live_log(siftkv *db, disk *where)
{
    (void)where;
    write_round(db, 0);
    MUST(siftkv_flush(db));
    write_rounds(db, 1, 3);
    MUST(siftkv_sync(db));
    write_rounds(db, 3, GOLDEN_ROUND_COUNT);
    return false;
}

/* Whether the manifest has a run that is being drained, and a file of which only a part counts. */
static bool is_half_compacted(disk *where)
{
    struct view *listed = decode_manifest(where, MANIFEST_PATH);
    bool found = listed->run_count >= 3 && listed->runs[0].is_draining && has_cut_table(listed);
    siftkv_view_release(listed);
    return found;
}

static bool make_half_compacted(siftkv *db, disk *where)
{
    write_round(db, 0);
    MUST(siftkv_compact(db));
    for (size_t round = 1; round < GOLDEN_ROUND_COUNT; round++) {
        write_round(db, round);
        MUST(siftkv_flush(db));
    }
    while (!is_half_compacted(where)) {
        MUST(siftkv_run_compaction_step(db, &(bool){false}));
    }
    return false;
}

static bool make_expiring(siftkv *db, disk *where)
{
    REQUIRE(disk_now_ms(where) < GOLDEN_PAST_MS, "what is to expire would be a plain delete");
    write_expiring_rounds(db, 0, GOLDEN_ROUND_COUNT);
    MUST(siftkv_compact(db));
    return true;
}

/* A table of format 1, under a table and a log of format 2. */
static bool make_mixed(siftkv *db, disk *where)
{
    (void)where;
    write_round(db, 0);
    MUST(siftkv_flush(db));
    write_expiring_rounds(db, 1, 4);
    MUST(siftkv_flush(db));
    write_expiring_rounds(db, 4, GOLDEN_ROUND_COUNT - 1);
    MUST(siftkv_sync(db));
    write_expiring_rounds(db, GOLDEN_ROUND_COUNT - 1, GOLDEN_ROUND_COUNT);
    return false;
}

/* Strays lie among the golden keys in the one table, and only the cut keeps them out. */
static bool make_range_deleted(siftkv *db, disk *where)
{
    for (char key[] = "golden/0300/stray/a"; key[sizeof key - 2] <= 'z'; key[sizeof key - 2]++) {
        MUST(siftkv_put(db, siftkv_text(key), siftkv_text("")));
    }
    make_expiring(db, where);
    const siftkv_slice from = siftkv_text("golden/0300/stray/");
    const siftkv_slice to = siftkv_text("golden/0300/stray0");
    MUST(siftkv_delete_range(db, &from, &to));
    return false;
}

typedef struct {
    const char *name;
    bool (*make)(siftkv *db, disk *where);
    siftkv_options options;
} recipe;

static void copy_out(disk *from, const char *folder)
{
    path_list files;
    disk_find(from, STORE_PATH, "", &files);
    REQUIRE(mkdir(folder, 0777) == 0, "cannot create %s", folder);
    for (size_t i = 0; i < files.count; i++) {
        char path[PATH_MAX];
        REQUIRE(snprintf(path, sizeof path, "%s/%s", folder, file_name_of(files.paths[i])) <
                    PATH_MAX,
                "the path is too long");
        write_real_file(path, disk_get(from, files.paths[i]));
    }
}

static void make_store(recipe how, struct environment machine)
{
    describe_case("%s", how.name);
    how.options.struct_size = sizeof how.options;
    how.options.hash_seed = 0x5EED0F60D1DE57A7;
    disk *where = disk_new();
    siftkv *db = NULL;
    machine.fs = disk_file_system(where);
    machine.clock = disk_clock(where);
    MUST(siftkv_open_in(machine, STORE_PATH, &how.options, &db));
    if (how.make(db, where)) {
        MUST(siftkv_close(db));
        db = NULL;
    }
    copy_out(where, how.name);
    MUST(siftkv_close(db));
    disk_free(where);
}

static void make_folder(const char *folder, const recipe *recipes, size_t count,
                        struct environment machine)
{
    if (mkdir(folder, 0777) != 0 && errno == EEXIST) {
        printf("%s is there already, and stays as it is.\n", folder);
        return;
    }
    REQUIRE(chdir(folder) == 0, "cannot create %s", folder);
    for (size_t i = 0; i < count; i++) {
        make_store(recipes[i], machine);
    }
    REQUIRE(chdir("..") == 0, "cannot leave %s", folder);
}

int main(int count, char **arguments)
{
    const recipe format_1[] = {
        {"plain", make_compacted, {0}},
        {"lz4", make_compacted, {.compression = SIFTKV_COMPRESSION_LZ4, .filter_bits_per_key = 16}},
        {"no-filters", make_compacted, {.filtering = SIFTKV_FILTER_NONE}},
        {"loaded", make_loaded, {0}},
        {"live-log", make_live_log, {0}},
        {"half-compacted", make_half_compacted, {.write_buffer_bytes = 3072}},
    };
    const recipe format_2[] = {
        {"expiring", make_expiring, {0}},
        {"mixed", make_mixed, {0}},
        /* So few keys gain from a fuse only at more bits than usual. */
        {"fuse", make_compacted, {.filtering = SIFTKV_FILTER_FUSE, .filter_bits_per_key = 20}},
        {"prefixes", make_loaded, {.prefix_size = GOLDEN_PREFIX_SIZE}},
        {"range-deleted",
         make_range_deleted,
         {.filtering = SIFTKV_FILTER_FUSE,
          .compression = SIFTKV_COMPRESSION_LZ4,
          .filter_bits_per_key = 24,
          .prefix_size = GOLDEN_PREFIX_SIZE}},
    };
    const recipe top_index[] = {
        {"bloom", make_compacted, {0}},
        {"stub", make_compacted, {.filtering = SIFTKV_FILTER_NONE}},
        {"fuse", make_compacted, {.filtering = SIFTKV_FILTER_FUSE, .filter_bits_per_key = 20}},
    };
    REQUIRE(count == 2 && chdir(arguments[1]) == 0, "the argument must be a directory");
    make_folder("format-1", format_1, COUNT_OF(format_1), (struct environment){0});
    make_folder("format-2", format_2, COUNT_OF(format_2), (struct environment){0});
    make_folder("top-index", top_index, COUNT_OF(top_index),
                (struct environment){.block_size = 256, .piece_block_count = 5});
    return 0;
}
