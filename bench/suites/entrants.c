#include "bench/suites/entrants.h"

#include "bench/harness/support.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_LONG_ROUNDS = 3 };

user_request work;

/* Any other name stands for the usual setup of the store that it starts with. */
static const struct variant {
    const char *name;
    const char *store; /* if the name does not start with it */
    store_settings settings;
    open_mode mode;
    bool filters_off, compacted;
} variants[] = {
    {.name = "on", .store = "siftkv"},
    {.name = "off", .store = "siftkv", .filters_off = true},
    {.name = "1x", .store = "siftkv"},
    {.name = "10x", .store = "siftkv"},
    {.name = "by-range", .store = "siftkv"},
    {.name = "in-batches", .store = "siftkv"},
    {.name = "siftkv-filters-off", .filters_off = true},
    {.name = "siftkv-cache", .mode = OPEN_CACHED},
    {.name = "siftkv-mmap", .mode = OPEN_MAPPED},
    {.name = "siftkv-resident", .mode = OPEN_RESIDENT},
    {.name = "siftkv-bulk", .compacted = true},
    {.name = "siftkv-fuse", .settings.dense_filter = true},
    {.name = "siftkv-fuse-14", .settings = {.dense_filter = true, .bits_per_key = 14}},
    {.name = "siftkv-prefix", .settings.prefix_size = PREFIX_BYTES},
    {.name = "siftkv-prefix-cursor", .settings.prefix_size = PREFIX_BYTES},
    {.name = "rocksdb-ribbon", .settings.dense_filter = true},
    {.name = "rocksdb-prefix", .settings.prefix_size = PREFIX_BYTES, .compacted = true},
    /* Its random writes would take minutes. Ascending ones can only help its reads. */
    {.name = "sqlite", .compacted = true},
};

recipe as_written(key_set *keys)
{
    return (recipe){
        .keys = keys, .value_size = work.value_size, .settings.bits_per_key = work.bits_per_key};
}

recipe compacted(key_set *keys)
{
    recipe wanted = as_written(keys);
    wanted.compacted = true;
    return wanted;
}

key_set *fewer_keys(uint64_t divisor)
{
    return key_set_part(work.keys, larger(work.keys->count / divisor, MIN_KEYS));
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

static recipe recipe_for(recipe wanted, const struct variant *variant)
{
    const store_settings *const own = &variant->settings;
    if (wanted.user_path != NULL && wanted.driver == &driver_siftkv && !own->dense_filter &&
        own->prefix_size == 0 && variant->mode != OPEN_RESIDENT) { /* it may not fit in memory */
        return (recipe){.driver = wanted.driver,
                        .keys = wanted.keys,
                        .value_size = ANY_VALUE,
                        .user_path = wanted.user_path};
    }
    wanted.user_path = NULL;
    wanted.settings.dense_filter = own->dense_filter;
    wanted.settings.prefix_size = own->prefix_size;
    if (own->bits_per_key > 0) {
        wanted.settings.bits_per_key = own->bits_per_key;
    }
    if (own->dense_filter && wanted.driver != &driver_siftkv) {
        /* Ribbon takes the memory of the other filters when it is asked for this many. */
        wanted.settings.bits_per_key = (14 * filter_bits(&wanted.settings) + 5) / 10;
    }
    wanted.compacted = (wanted.compacted || variant->compacted) && wanted.driver->compact != NULL;
    return wanted;
}

static char *label_of(const recipe *given, const char *more)
{
    const bool is_mixed = work.facts.bits_per_key > 0 && work.facts.unfiltered_file_count > 0;
    char *const data =
        given->user_path == NULL
            ? recipe_label(given)
            : text_of("the store %s as it is, with %" PRIu64 " keys and %.1f filter bits a key%s",
                      given->user_path, work.facts.key_count, work.facts.bits_per_key,
                      is_mixed ? ", but some files have no filter" : "");
    char *const label = text_of("%s%s%s", data, more != NULL ? "; " : "", more != NULL ? more : "");
    free(data);
    return label;
}

static void enter_one(trial entrant, recipe wanted, const char *name)
{
    const struct variant variant = variant_of(name);
    wanted.driver = driver_of(variant.store != NULL ? variant.store : name);
    if (wanted.driver == NULL ||
        (variant.settings.dense_filter && wanted.driver->dense_filter == NULL)) {
        return;
    }
    wanted = recipe_for(wanted, &variant);
    entrant.entrant = name;
    entrant.driver = wanted.driver;
    entrant.filters_off = variant.filters_off;
    if (variant.mode == OPEN_RESIDENT && entrant.writes) {
        wanted.settings.resident = true; /* a store has one writer, so it takes another store */
    } else if (variant.mode != OPEN_WRITER) {
        entrant.mode = variant.mode;
    }
    if (wanted.keys != NULL) {
        entrant.store = fixture_for(wanted);
        entrant.label = label_of(&wanted, entrant.label);
    }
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
