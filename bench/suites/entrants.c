#include "bench/suites/entrants.h"

#include "bench/harness/support.h"

#include <stdlib.h>

enum { MAX_LONG_ROUNDS = 3 };

workload work;

/* Any other name stands for the usual setup of the store that it starts with. */
static const struct variant {
    const char *name;
    store_settings settings;
    open_mode mode;
    bool filters_off, compacted;
} variants[] = {
    {.name = "siftkv-filters-off", .filters_off = true},
    {.name = "siftkv-cache", .mode = OPEN_CACHED},
    {.name = "siftkv-mmap", .mode = OPEN_MAPPED},
    {.name = "siftkv-resident", .settings.resident = true},
    {.name = "siftkv-bulk", .compacted = true},
    {.name = "siftkv-fuse", .settings.dense_filter = true},
    {.name = "siftkv-fuse-14", .settings = {.dense_filter = true, .bits_per_key = 14}},
    {.name = "siftkv-prefix", .settings.prefix_size = PREFIX_BYTES},
    {.name = "siftkv-prefix-cursor", .settings.prefix_size = PREFIX_BYTES},
    /* This many takes the memory of the other filters, 10 bits a key. */
    {.name = "rocksdb-ribbon", .settings = {.dense_filter = true, .bits_per_key = 14}},
    {.name = "rocksdb-prefix", .settings.prefix_size = PREFIX_BYTES, .compacted = true},
    /* Its random writes would take minutes. Ascending ones can only help its reads. */
    {.name = "sqlite", .compacted = true},
};

recipe as_written(key_set *keys)
{
    return (recipe){.keys = keys, .value_size = VALUE_BYTES};
}

recipe compacted(key_set *keys)
{
    return (recipe){.keys = keys, .value_size = VALUE_BYTES, .compacted = true};
}

key_set *fewer_keys(uint64_t divisor)
{
    return key_set_generated(KEYS_RANDOM, larger(work.keys->count / divisor, MIN_KEYS));
}

fixture *compacted_store(void)
{
    recipe wanted = compacted(work.keys);
    wanted.driver = &driver_siftkv;
    wanted.user_path = work.options.store_path;
    return fixture_for(wanted);
}

static const store_driver *driver_of(const char *name)
{
    for (size_t i = 0; i < work.driver_count; i++) {
        if (starts_with(siftkv_text(name), siftkv_text(work.drivers[i]->name))) {
            return work.drivers[i];
        }
    }
    return NULL;
}

static struct variant variant_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (strcmp(name, variants[i].name) == 0) {
            return variants[i];
        }
    }
    return (struct variant){0};
}

static void enter_one(trial entrant, recipe wanted, const char *name)
{
    const struct variant variant = variant_of(name);
    wanted.driver = driver_of(name);
    if (wanted.driver == NULL ||
        (variant.settings.dense_filter && !wanted.driver->has_dense_filter)) {
        return;
    }
    const unsigned given_bits = wanted.settings.bits_per_key;
    wanted.settings = variant.settings;
    wanted.settings.bits_per_key = given_bits > 0 ? given_bits : variant.settings.bits_per_key;
    wanted.compacted = (wanted.compacted || variant.compacted) && wanted.driver->compact != NULL;
    entrant.entrant = name;
    entrant.driver = wanted.driver;
    entrant.store = wanted.keys != NULL ? fixture_for(wanted) : NULL;
    entrant.mode = variant.mode != OPEN_WRITER ? (unsigned)variant.mode : entrant.mode;
    entrant.filters_off = variant.filters_off;
    plan_enter(entrant);
}

void enter(trial model, recipe base, const char *names)
{
    char *const copy = text_of("%s", names);
    for (char *rest = copy, *name; (name = strsep(&rest, " ")) != NULL;) {
        enter_one(model, base, name);
    }
    free(copy);
}

unsigned long_rounds(void)
{
    return (unsigned)smaller(work.options.rounds, MAX_LONG_ROUNDS);
}
