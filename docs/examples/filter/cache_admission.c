/* A disk cache that admits an object only on its second request.
 *
 * Most objects are asked for once and never again. Writing them to the cache wears the disk and
 * pushes out objects that would have been hit. A filter remembers what has been asked for, in
 * ten bits an object, and a false positive only admits an object one request early.
 *
 *     cc cache_admission.c $(pkg-config --cflags --libs siftkv-filter) -lm */
#include <siftkv/filter.h>

#include <math.h>
#include <stdio.h>

enum { OBJECT_COUNT = 1000000, REQUEST_COUNT = 500000, SLOT_COUNT = 20000 };

/* The disk is simulated: a slot holds the number of an object, and the oldest is replaced. */
typedef struct {
    uint32_t slots[SLOT_COUNT];
    bool holds[OBJECT_COUNT + 1];
    unsigned hit_count, write_count;
} cache;

static void serve(cache *disk, uint32_t object, bool admit)
{
    if (disk->holds[object]) {
        disk->hit_count++;
    } else if (admit) {
        uint32_t *const slot = &disk->slots[disk->write_count++ % SLOT_COUNT];
        disk->holds[*slot] = false;
        *slot = object;
        disk->holds[object] = true;
    }
}

/* Zipf's law: object n, counted from 1, is wanted in proportion to 1 / n. */
static uint32_t next_request(uint64_t *random)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)pow(OBJECT_COUNT, (double)(*random >> 11) * 0x1p-53);
}

static void report(const char *policy, const cache *disk)
{
    printf("%-26s %6u disk writes, %.1f%% hits\n", policy, disk->write_count,
           100.0 * disk->hit_count / REQUEST_COUNT);
}

int main(void)
{
    /* A cache that runs for ever would start a new filter whenever this many objects are in. */
    siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
    options.items = 150000;
    options.rate = 0.01;
    siftkv_filter *seen = NULL;
    if (siftkv_filter_new(&options, &seen) != SIFTKV_FILTER_OK) {
        fprintf(stderr, "%s\n", siftkv_filter_last_error());
        return 1;
    }

    static cache eager, patient;
    uint64_t random = 1970;
    for (int i = 0; i < REQUEST_COUNT; i++) {
        const uint32_t object = next_request(&random);
        const bool seen_before = siftkv_filter_add(seen, &object, sizeof object);
        serve(&eager, object, true);
        serve(&patient, object, seen_before);
    }
    siftkv_filter_free(seen);

    report("admit on the first request", &eager);
    report("admit on the second", &patient);
    const double saved = 1 - (double)patient.write_count / eager.write_count;
    printf("%.0f%% of the disk writes saved\n", 100 * saved);
    return saved > 0.5 && patient.hit_count > 0.95 * eager.hit_count ? 0 : 1;
}
