/* A repair without the manifest keeps the settings that the store remembered, and says what it took
 * them to be. */
#include <stdio.h>

#include "tests/reliability/damage.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

typedef struct {
    siftkv_filtering filtering;
    siftkv_compression compression;
    double bits_per_key;
    size_t prefix_size;
    const char *words; /* of repair's finding */
} choice;

#define PLAIN SIFTKV_COMPRESSION_NONE
#define LZ4 SIFTKV_COMPRESSION_LZ4

static const choice choices[] = {
    {SIFTKV_FILTER_BLOOM, PLAIN, 10, 0, "Bloom filters of 10 bits a key, and no compression"},
    {SIFTKV_FILTER_BLOOM, LZ4, 16, 0, "Bloom filters of 16 bits a key, and LZ4"},
    {SIFTKV_FILTER_BLOOM, PLAIN, 6.5, 0, "Bloom filters of 6.5 bits a key"},
    {SIFTKV_FILTER_NONE, LZ4, 10, 0, "no filters, and LZ4"},
    {SIFTKV_FILTER_FUSE, PLAIN, 10, 0, "fuse filters of 10 bits a key, and no"},
    {SIFTKV_FILTER_BLOOM, PLAIN, 12, 7, "Bloom filters of 12 bits a key, prefixes of 7 bytes"},
    {SIFTKV_FILTER_FUSE, LZ4, 16, 7, "fuse filters of 16 bits a key, prefixes of 7 bytes"},
};

static siftkv *open_with(disk *where, const choice *chosen)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.filtering = chosen->filtering;
    options.filter_bits_per_key = chosen->bits_per_key;
    options.compression = chosen->compression;
    options.prefix_size = chosen->prefix_size ? chosen->prefix_size : SIFTKV_PREFIX_NONE;
    siftkv *db = NULL;
    MUST(open_on(where, STORE_PATH, &options, &db));
    return db;
}

static void flush_keys(siftkv *db, size_t count)
{
    siftkv_batch *batch = NULL;
    MUST(siftkv_batch_new(&batch));
    for (size_t i = 0; i < count; i++) {
        char key[32];
        snprintf(key, sizeof key, "%08zu", i);
        MUST(siftkv_batch_put(batch, siftkv_text(key), siftkv_text("the same value")));
    }
    MUST(siftkv_write(db, batch));
    siftkv_batch_free(batch);
    MUST(siftkv_flush(db));
}

static void lose_manifest_and_check(disk *where, const choice *chosen, const char *source)
{
    struct view *before = decode_manifest(where, MANIFEST_PATH);
    disk_remove(where, MANIFEST_PATH);
    findings found = repair_on(where);
    MUST(found.status);
    require_finding(&found, source);
    require_finding(&found, chosen->words);
    struct view *after = decode_manifest(where, MANIFEST_PATH);
    REQUIRE(settings_equal(&before->remembered, &after->remembered), "the settings changed:\n%s",
            found.text);
    siftkv_view_release(before);
    siftkv_view_release(after);
    disk_free(where);
}

/* The small run has more bits a key than the setting. */
static void settings_are_read_from_the_tables(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        describe_case("%s", choices[i].words);
        disk *where = disk_new();
        siftkv *db = open_with(where, &choices[i]);
        flush_keys(db, 20000);
        flush_keys(db, 300);
        MUST(siftkv_close(db));
        lose_manifest_and_check(where, &choices[i], "taken from the sorted files");
    }
}

static void the_receipt_follows_a_change_of_settings(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        describe_case("%s", choices[i].words);
        disk *where = disk_new();
        siftkv *db = open_with(where, &choices[(i + 1) % COUNT_OF(choices)]);
        siftkv_loader *loader = NULL;
        MUST(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader));
        MUST(siftkv_loader_add(loader, key_at(1), key_at(1)));
        MUST(siftkv_loader_commit(loader));
        siftkv_loader_close(loader);
        MUST(siftkv_close(db));
        MUST(siftkv_close(open_with(where, &choices[i])));
        lose_manifest_and_check(where, &choices[i], "taken from " RECEIPT_NAME);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_are_read_from_the_tables),
        cmocka_unit_test(the_receipt_follows_a_change_of_settings),
    };
    return RUN_TESTS(tests);
}
