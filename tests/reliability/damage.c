#include "tests/reliability/damage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/seams.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

workload make_sample(uint64_t seed, sample_style style, const char *script)
{
    workload maker = workload_new(seed);
    maker.uses_format_2 = style.uses_format_2;
    maker.options.filtering = style.uses_format_2 ? SIFTKV_FILTER_FUSE : SIFTKV_FILTER_BLOOM;
    maker.options.prefix_size = style.uses_format_2 ? strlen("key-00") : 0;
    maker.options.write_buffer_bytes = style.write_buffer_bytes;
    if (style.compression != SIFTKV_COMPRESSION_DEFAULT) {
        maker.options.compression = style.compression;
    }
    maker.smallest_value_size = maker.largest_value_size = style.value_size;
    workload_run(&maker, script);
    workload_run(&maker, "kill");
    return maker;
}

workload make_top_index_sample(uint64_t seed, siftkv_filtering filtering, const char **table)
{
    static path_list tables;
    workload maker = workload_new(seed);
    maker.uses_format_2 = false;
    maker.has_top_indexes = true;
    maker.options.filtering = filtering;
    maker.options.prefix_size = 0;
    maker.options.write_buffer_bytes = 1 << 20;
    maker.smallest_value_size = maker.largest_value_size = 40;
    workload_run(&maker, "open batch*12 compact close kill");
    disk_find(maker.disk, STORE_PATH, ".table", &tables);
    *table = tables.paths[0];
    const struct table_info info = footer_of(maker.disk, *table);
    REQUIRE(tables.count == 1 && table_top_index_size(&info) > 0 &&
                table_has_stub(&info) == (filtering == SIFTKV_FILTER_NONE),
            "the sample is not one table with a top index");
    return maker;
}

static void record(void *context, const siftkv_finding *finding)
{
    findings *found = context;
    REQUIRE((size_t)finding->kind < COUNT_OF(found->counts), "a finding has an unknown kind");
    REQUIRE(*finding->message && !strchr(finding->message, '\n'), "a finding is not one line");
    found->counts[finding->kind]++;
    size_t used = strlen(found->text);
    snprintf(found->text + used, sizeof found->text - used, "%s\n", finding->message);
}

findings verify_on(disk *where)
{
    findings found = {0};
    uint64_t before = disk_hash(where);
    found.status = siftkv_verify_in(disk_file_system(where), STORE_PATH, record, NULL, &found);
    REQUIRE(disk_hash(where) == before, "verify changed the store");
    REQUIRE((found.status == SIFTKV_CORRUPT) == (found.counts[SIFTKV_FINDING_DAMAGE] > 0),
            "verify gave %s with these findings:\n%s", siftkv_status_name(found.status),
            found.text);
    return found;
}

findings repair_on(disk *where)
{
    findings found = {0};
    found.status = siftkv_repair_in(disk_file_system(where), STORE_PATH, record, NULL, &found);
    return found;
}

void require_finding(const findings *found, const char *words)
{
    REQUIRE(strstr(found->text, words), "no finding says \"%s\":\n%s", words, found->text);
}

const char *require_fuse(disk *where)
{
    static path_list tables;
    disk_find(where, STORE_PATH, ".table", &tables);
    for (size_t i = 0; i < tables.count; i++) {
        struct table_info info = footer_of(where, tables.paths[i]);
        if (table_has_fuse(&info)) {
            return tables.paths[i];
        }
    }
    violation(__FILE__, __LINE__, "no sorted file has a fuse filter");
}

const char *file_name_of(const char *path)
{
    return strrchr(path, '/') + 1;
}

void flip_bit(disk *where, const char *path, size_t offset, unsigned bit)
{
    siftkv_slice bytes = disk_get(where, path);
    REQUIRE(offset < bytes.size, "%s has no byte %zu", path, offset);
    uint8_t *changed = copy_of(bytes.data, bytes.size);
    changed[offset] ^= 1U << bit;
    disk_put(where, path, (siftkv_slice){changed, bytes.size});
    free(changed);
}

contents contents_on(disk *where)
{
    siftkv *db = NULL;
    MUST(open_reader_on(where, STORE_PATH, &db));
    contents found = read_contents(db);
    MUST(siftkv_close(db));
    return found;
}

static siftkv_status check_reader(disk *where, const workload *damaged)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    options.access = damaged->options.access;
    options.filter_budget_bytes = damaged->has_top_indexes; /* one byte, so that it reads pieces */
    siftkv *db = NULL;
    siftkv_status status = open_on(where, STORE_PATH, &options, &db);
    if (status == SIFTKV_OK) {
        status = check_contents(db, promise_present(&damaged->promise), SIFTKV_CORRUPT);
        MUST(siftkv_close(db));
    }
    REQUIRE(status == SIFTKV_OK || status == SIFTKV_CORRUPT, "a reader got %s",
            siftkv_status_name(status));
    return status;
}

/* A compaction that succeeds has read all that it wrote, so afterwards nothing may be missing. */
static void check_compaction(siftkv *db, disk *where, const workload *damaged)
{
    siftkv_status compacted = siftkv_compact(db);
    siftkv_status closed = siftkv_close(db);
    REQUIRE(closed == SIFTKV_OK || closed == SIFTKV_CORRUPT, "close gave %s",
            siftkv_status_name(closed));
    siftkv_status read = check_reader(where, damaged);
    if (compacted == SIFTKV_OK) {
        MUST(read);
    } else {
        EXPECT(SIFTKV_CORRUPT, compacted);
        EXPECT(SIFTKV_CORRUPT, verify_on(where).status);
    }
}

void check_never_wrong(const workload *damaged)
{
    disk *copy = disk_after_process_death(damaged->disk);
    uint64_t before = disk_hash(copy);
    check_reader(copy, damaged);
    siftkv *db = NULL;
    siftkv_status status = open_on(copy, STORE_PATH, &damaged->options, &db);
    if (status == SIFTKV_OK) {
        check_compaction(db, copy, damaged);
    } else {
        EXPECT(SIFTKV_CORRUPT, status);
        REQUIRE(disk_hash(copy) == before, "a failed open changed the store");
    }
    disk_free(copy);
}

bool is_set_aside(disk *where, siftkv_slice bytes)
{
    path_list files = {0};
    if (disk_has(where, DAMAGED_PATH)) {
        disk_find(where, DAMAGED_PATH, "", &files);
    }
    for (size_t i = 0; i < files.count; i++) {
        if (slices_equal(disk_get(where, files.paths[i]), bytes)) {
            return true;
        }
    }
    return false;
}

static void check_warnings(const findings *found, const contents *promised, const contents *held)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        uint64_t version = held->versions[key];
        if (version != promised->versions[key]) {
            siftkv_finding_kind needed =
                version ? SIFTKV_FINDING_MAY_HAVE_RETURNED : SIFTKV_FINDING_MAY_BE_LOST;
            REQUIRE(found->counts[needed] > 0, "key %zu %s, but repair said only:\n%s", key,
                    version ? "has an old value" : "is lost", found->text);
        }
    }
}

findings check_repair(workload *damaged)
{
    findings found = repair_on(damaged->disk);
    MUST(found.status);
    findings after = verify_on(damaged->disk);
    REQUIRE(after.status == SIFTKV_OK, "after a repair, verify says:\n%s", after.text);
    contents held = contents_on(damaged->disk);
    check_warnings(&found, promise_present(&damaged->promise), &held);

    damaged->promise = PROMISE_INIT;
    damaged->promise.states[0] = held;
    damaged->promise.store_exists = true;
    promise_check_after_power_cut(&damaged->promise, damaged->disk, NULL);
    workload later = workload_after_process_death(damaged);
    workload_run(&later, "open put flush close");
    promise_check(&later.promise, later.disk);
    workload_free(&later);
    return found;
}
