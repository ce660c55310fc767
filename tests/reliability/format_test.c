/* Between versions: the fields that a later siftkv may add, and the way back to format 1. */
#include <stdlib.h>

#include "engine/catalog/manifest.h"
#include "tests/reliability/damage.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

enum { SKIPPABLE_TAG = 100, REQUIRED_TAG = 101, FIELD_SIZE = 4 };

typedef enum { IN_SETTINGS, IN_LISTED_TABLE, IN_FOOTER, PLACE_COUNT } field_place;

static const sample_style format_2 = {1 << 20, 4, SIFTKV_COMPRESSION_NONE, true};

/* Puts a field before the byte at `offset`, which ends a list of fields within `around`. */
static void insert_field(disk *where, const char *path, struct frame around, size_t offset,
                         uint8_t tag, uint64_t identity)
{
    siftkv_slice file = disk_get(where, path);
    const uint8_t *old = file.data;
    REQUIRE(old[offset] == 0, "no list of fields ends at %zu", offset);
    const uint8_t field[FIELD_SIZE] = {tag, FIELD_SIZE - 2, 'h', 'i'};
    uint8_t *longer = resized(NULL, file.size + FIELD_SIZE);
    copy_bytes(copy_bytes(copy_bytes(longer, old, offset), field, FIELD_SIZE), old + offset,
               file.size - offset);
    store_fixed(longer + around.offset, around.payload.size + FIELD_SIZE, sizeof(uint32_t));
    uint8_t *sealed = sealed_copy((siftkv_slice){longer, file.size + FIELD_SIZE}, identity);
    disk_put(where, path, (siftkv_slice){sealed, file.size + FIELD_SIZE});
    free(longer);
    free(sealed);
}

static void note_longer_table(disk *where)
{
    struct view *listed = decode_manifest(where, MANIFEST_PATH);
    listed->runs[listed->run_count - 1].parts[0].file->size += FIELD_SIZE;
    siftkv_buffer bytes = {0};
    MUST(siftkv_manifest_encode(listed, &bytes));
    disk_put(where, MANIFEST_PATH, buffer_slice(&bytes));
    siftkv_buffer_free(&bytes);
    siftkv_view_release(listed);
}

/* The store has one table. */
static workload make_store_with_field(field_place place, uint8_t tag)
{
    describe_case("field %u in place %d", tag, place);
    workload sample = make_sample(test_seed(), format_2, "open batch*4 compact close");
    disk *where = sample.disk;
    path_list tables;
    disk_find(where, STORE_PATH, ".table", &tables);
    struct frame footer = find_frame(where, tables.paths[0], FRAME_FOOTER);
    struct frame manifest = find_frame(where, MANIFEST_PATH, FRAME_MANIFEST);
    if (place == IN_FOOTER) {
        struct table_info info = footer_of(where, tables.paths[0]);
        insert_field(where, tables.paths[0], footer, footer.end - FRAME_CHECKSUM_SIZE - 1, tag,
                     siftkv_file_identity(info.store_id, info.number));
        note_longer_table(where);
        return sample;
    }
    const uint8_t last_settings[] = {SETTING_FUSE, 0, SETTING_PREFIX_SIZE, 1, 6, 0};
    siftkv_slice before =
        place == IN_SETTINGS ? (siftkv_slice){last_settings, sizeof last_settings} : footer.payload;
    siftkv_slice file = disk_get(where, MANIFEST_PATH);
    const char *found = memmem(file.data, file.size, before.data, before.size);
    REQUIRE(found, "the manifest has another layout than this test needs");
    size_t offset = (size_t)(found - (const char *)file.data) + before.size - 1;
    insert_field(where, MANIFEST_PATH, manifest, offset, tag, NO_IDENTITY);
    return sample;
}

static void an_unknown_field_with_an_even_tag_is_skipped(void **state)
{
    (void)state;
    for (field_place place = 0; place < PLACE_COUNT; place++) {
        workload sample = make_store_with_field(place, SKIPPABLE_TAG);
        workload_run(&sample, "verify repair open read put flush read compact read close verify");
        workload_free(&sample);
    }
}

/* An open reads no footer. A later version would have put the field in the manifest too. */
static void an_unknown_field_with_an_odd_tag_is_a_newer_format_and_never_damage(void **state)
{
    (void)state;
    for (field_place place = 0; place < PLACE_COUNT; place++) {
        workload sample = make_store_with_field(place, REQUIRED_TAG);
        siftkv *db = NULL;
        if (place != IN_FOOTER) {
            EXPECT(SIFTKV_NEWER_FORMAT, open_reader_on(sample.disk, STORE_PATH, &db));
            EXPECT(SIFTKV_NEWER_FORMAT, open_on(sample.disk, STORE_PATH, NULL, &db));
        }
        uint64_t before = disk_hash(sample.disk);
        EXPECT(SIFTKV_NEWER_FORMAT, verify_on(sample.disk).status);
        EXPECT(SIFTKV_NEWER_FORMAT, repair_on(sample.disk).status);
        REQUIRE(disk_hash(sample.disk) == before, "repair changed a store of a newer format");

        if (place == IN_FOOTER) {
            disk_remove(sample.disk, MANIFEST_PATH);
            before = disk_hash(sample.disk);
            EXPECT(SIFTKV_NEWER_FORMAT, repair_on(sample.disk).status);
            REQUIRE(disk_hash(sample.disk) == before, "a rebuild changed it");
        }
        workload_free(&sample);
    }
}

static size_t count_files_of_format_2(disk *where)
{
    path_list files;
    disk_find(where, STORE_PATH, "", &files);
    size_t count = 0;
    for (size_t i = 0; i < files.count; i++) {
        count += disk_get(where, files.paths[i]).size > 0 &&
                 format_of(where, files.paths[i]) == FORMAT_2;
    }
    return count;
}

static void compaction_returns_every_file_to_format_1_once_nothing_needs_more(void **state)
{
    (void)state;
    for (size_t has_new_filters = 0; has_new_filters < 2; has_new_filters++) {
        describe_case("back from %s", has_new_filters ? "expiry and new filters" : "expiry");
        workload store = workload_new(test_seed());
        store.uses_format_2 = true;
        store.options.filtering = has_new_filters ? SIFTKV_FILTER_FUSE : SIFTKV_FILTER_BLOOM;
        store.options.prefix_size = has_new_filters ? 5 : 0;
        workload_run(&store, "open load fill commit put-briefly close");
        REQUIRE(format_of(store.disk, RECEIPT_PATH) == FORMAT_2, "the receipt is of format 1");
        workload_choose_format(&store, false);
        workload_run(&store, "tick*8 open compact read close verify");
        REQUIRE(count_files_of_format_2(store.disk) == 0, "some file is still of format 2");
        workload_free(&store);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_field_with_an_even_tag_is_skipped),
        cmocka_unit_test(an_unknown_field_with_an_odd_tag_is_a_newer_format_and_never_damage),
        cmocka_unit_test(compaction_returns_every_file_to_format_1_once_nothing_needs_more),
    };
    return RUN_TESTS(tests);
}
