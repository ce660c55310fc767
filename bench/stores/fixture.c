#include "bench/stores/fixture.h"

#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/harness/support.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    ENTRY_OVERHEAD_BYTES = 12,
    TOUCH_SECONDS = 6,
    LONGEST_LAG_SECONDS = 1,
    PROGRESS_KEYS = 100 * WRITE_BATCH_KEYS
};

typedef struct {
    siftkv_slice keys[WRITE_BATCH_KEYS], values[WRITE_BATCH_KEYS];
    key_space key_spaces[WRITE_BATCH_KEYS];
    char value_bytes[WRITE_BATCH_KEYS * MAX_VALUE_BYTES]; /* only the part in use takes memory */
} entry_batch;

static fixture *fixtures;
static entry_batch batch; /* only one thread writes at a time */

size_t fixture_data_bytes(const fixture *self)
{
    const recipe *const given = &self->recipe;
    const size_t value_size = given->value_size == ANY_VALUE ? 0 : given->value_size;
    return given->keys->count * (given->keys->mean_size + value_size + ENTRY_OVERHEAD_BYTES);
}

char *recipe_label(const recipe *given)
{
    const store_driver *const driver = given->driver;
    const store_settings *const settings = &given->settings;
    char filters[80] = "", pace[40] = "";
    if (driver->has_filters) {
        snprintf(filters, sizeof filters, ", %s filters %s %u bits a key",
                 settings->dense_filter ? driver->dense_filter : "Bloom",
                 settings->dense_filter && driver != &driver_siftkv ? "as exact as Bloom's at"
                                                                    : "of",
                 filter_bits(settings));
    }
    if (given->keys_a_second > 0) {
        snprintf(pace, sizeof pace, " at %u a second", given->keys_a_second);
    }
    return text_of("%" PRIu64 " %s with %zu-byte values, %s%s%s", given->keys->count,
                   given->keys->origin, given->value_size,
                   !given->compacted     ? "written in random order"
                   : driver->has_filters ? "compacted"
                                         : "written in key order",
                   pace, filters);
}

static void close_handles(fixture *self)
{
    for (size_t mode = OPEN_MODE_COUNT; mode-- > 0;) {
        if (self->handles[mode] != NULL) {
            self->recipe.driver->close(self->handles[mode]);
        }
        self->handles[mode] = NULL;
        self->warm[mode] = false;
    }
}

static void release(resource *owned)
{
    fixture *const self = (fixture *)owned;
    close_handles(self);
    if (self->path != NULL && self->recipe.user_path == NULL) {
        scratch_remove(self->path);
    }
    free(self->path);
    self->path = NULL;
    self->reads_files = false;
    self->count = self->tag_sum = 0;
}

static bool same_recipe(const recipe *a, const recipe *b)
{
    return a->driver == b->driver && a->keys == b->keys && a->value_size == b->value_size &&
           a->compacted == b->compacted && a->user_path == b->user_path &&
           a->keys_a_second == b->keys_a_second &&
           a->settings.dense_filter == b->settings.dense_filter &&
           a->settings.resident == b->settings.resident &&
           filter_bits(&a->settings) == filter_bits(&b->settings) &&
           a->settings.prefix_size == b->settings.prefix_size;
}

fixture *fixture_for(recipe wanted)
{
    fixture *self = fixtures;
    while (self != NULL && !same_recipe(&self->recipe, &wanted)) {
        self = self->next;
    }
    if (self == NULL) {
        self = allocate(1, sizeof *self);
        *self = (fixture){.resource.release = release, .recipe = wanted, .next = fixtures};
        if (wanted.user_path == NULL) {
            self->resource.disk_bytes =
                wanted.driver->disk_factor * (double)fixture_data_bytes(self);
        }
        fixtures = self;
    }
    plan_keep(&wanted.keys->resource);
    plan_keep(&self->resource);
    return self;
}

void *fixture_open(const fixture *self, open_mode mode)
{
    const open_request request = {
        .mode = mode, .data_bytes = fixture_data_bytes(self), .settings = self->recipe.settings};
    return self->recipe.driver->open(self->path, &request);
}

/* Some kernels drop cached pages that lay idle for ten seconds, even with memory to spare. */
static void keep_cached(fixture *self)
{
    if (!self->reads_files ||
        process_now_ns() < self->touched_ns + TOUCH_SECONDS * UINT64_C(1000000000)) {
        return;
    }
    const io_counts start = process_io();
    disk_touch(self->path);
    if (process_io_since(start).device_read_bytes > (double)fixture_data_bytes(self) / 100) {
        /* Mappings have lost those pages too. */
        self->warm[OPEN_MAPPED] = false;
        self->warm[OPEN_WRITER] = self->warm[OPEN_WRITER] && !self->recipe.driver->reads_by_mapping;
    }
    self->touched_ns = process_now_ns();
}

/* siftkv's files are cached in large pages, which take no time to touch, and would come back from
 * the disk as small ones. So those alone are touched even while a load is timed. */
static void keep_all_cached(bool only_siftkv)
{
    for (fixture *each = fixtures; each != NULL; each = each->next) {
        if (!only_siftkv || each->recipe.driver == &driver_siftkv) {
            keep_cached(each);
        }
    }
}

static void set_entry(fixture *self, size_t slot, siftkv_slice key)
{
    batch.keys[slot] = key;
    const size_t size = self->recipe.value_size;
    batch.values[slot] = make_value(key, 0, size, batch.value_bytes + slot * size);
    self->tag_sum += key_tag(key);
    self->count++;
}

/* After a long stall the writer does not catch up, since that would be a spell of writing flat out.
 */
static void keep_pace(fixture *self)
{
    const double now = (double)process_now_ns() / 1e9;
    self->next_batch_seconds = fmax(self->next_batch_seconds, now - LONGEST_LAG_SECONDS);
    process_sleep(fmax(self->next_batch_seconds - now, 0));
    self->next_batch_seconds += share(WRITE_BATCH_KEYS, self->recipe.keys_a_second);
}

/* Fills the batch with the next keys of the set, or of `order`, and returns how many. */
static size_t next_batch(fixture *self, const key_list *order)
{
    const key_set *const keys = self->recipe.keys;
    if (self->count % PROGRESS_KEYS == 0) {
        show_progress("%.0f%%", 100 * share(self->count, keys->count));
        keep_all_cached(true);
    }
    if (self->recipe.keys_a_second > 0) {
        keep_pace(self);
    }
    const size_t count = smaller(WRITE_BATCH_KEYS, keys->count - self->count);
    for (size_t i = 0; i < count; i++) {
        set_entry(self, i,
                  order != NULL ? order->keys[self->count]
                                : key_set_stored(keys, self->count, &batch.key_spaces[i]));
    }
    return count;
}

static void write_in_batches(fixture *self, void *store, const key_list *order)
{
    for (size_t count; (count = next_batch(self, order)) > 0;) {
        self->recipe.driver->write(store, batch.keys, batch.values, count);
    }
}

static void write_in_bulk(fixture *self, siftkv *db)
{
    siftkv_loader *loader;
    must(siftkv_loader_open(db, SIFTKV_LOAD_MERGE, &loader));
    for (size_t count; (count = next_batch(self, NULL)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            must(siftkv_loader_add(loader, batch.keys[i], batch.values[i]));
        }
    }
    show_progress("Merging");
    must(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
}

static void settle(const fixture *self)
{
    if (self->recipe.driver->settle != NULL) {
        show_progress("Waiting for background work");
        self->recipe.driver->settle(self->handles[OPEN_WRITER]);
    }
}

void fixture_settle(fixture *self)
{
    self->reads_files = true; /* no cache has the new ones */
    settle(self);
    scratch_sync();
}

static void fill(fixture *self)
{
    const store_driver *const driver = self->recipe.driver;
    void *const store = self->handles[OPEN_WRITER] = fixture_open(self, OPEN_WRITER);
    if (!self->recipe.compacted) {
        write_in_batches(self, store, NULL);
    } else if (driver == &driver_siftkv) {
        write_in_bulk(self, store);
    } else {
        write_in_batches(self, store, key_set_sorted(self->recipe.keys));
        driver->compact(store);
    }
    settle(self);
}

static void time_fill(fixture *self, stopwatch *watch)
{
    scratch_sync();
    const double resident_bytes = process_reset_peak();
    const io_counts start = process_io();
    stopwatch_start(watch, self->recipe.keys->count);
    fill(self);
    stopwatch_stop(watch);
    const double count = (double)self->count;
    if (!self->recipe.driver->writes_by_mapping) {
        stopwatch_note(watch, "written_bytes", process_io_since(start).written_bytes / count);
    }
    stopwatch_note(watch, "peak_mib", (process_peak_bytes() - resident_bytes) / MIB);
    stopwatch_note(watch, "disk_bytes", disk_used_bytes(self->path) / count);
    stopwatch_note(watch, "keys", count);
}

void fixture_load(fixture *self, stopwatch *watch)
{
    release(&self->resource);
    if (self->recipe.user_path != NULL) {
        self->path = text_of("%s", self->recipe.user_path);
        return;
    }
    say("Loading %" PRIu64 " keys into %s%s", self->recipe.keys->count, self->recipe.driver->name,
        self->recipe.compacted ? " in bulk" : "");
    self->path = scratch_new_path();
    if (watch != NULL) {
        time_fill(self, watch);
    } else {
        fill(self);
    }
    if (self->recipe.driver->flush_after_load) {
        self->recipe.driver->flush(self->handles[OPEN_WRITER]);
    }
    fixture_settle(self);
    self->reads_files = !self->recipe.driver->caches_data && !self->recipe.settings.resident;
    clear_progress();
}

void fixture_scan(fixture *self, void *handle)
{
    const store_driver *const driver = self->recipe.driver;
    scan_tally tally = {.value_size = self->recipe.value_size};
    void *const reader = driver->open_reader(handle);
    driver->scan(reader, siftkv_text(""), UINT64_MAX, &tally);
    self->last_word = tally.last_word;
    driver->close_reader(reader);
    if (tally.count != self->count || tally.tag_sum != self->tag_sum || tally.wrong_count > 0) {
        die("wrong answer: a scan of %s gave %" PRIu64 " entries of %" PRIu64
            ", not all as written",
            driver->name, tally.count, self->count);
    }
}

/* A scan does not fill siftkv's cache, so that it cannot flush it out. Lookups do. */
static void look_up_every_key(siftkv *db)
{
    siftkv_cursor *cursor;
    must(siftkv_cursor_open(db, NULL, NULL, &cursor));
    for (siftkv_slice key; must(siftkv_cursor_next(cursor, &key, NULL)) == SIFTKV_OK;) {
        bool found;
        must(siftkv_has(db, key, &found));
    }
    siftkv_cursor_close(cursor);
}

static void warm(fixture *self, open_mode mode)
{
    const recipe *const given = &self->recipe;
    void *const handle = self->handles[mode];
    if (given->driver == &driver_siftkv) {
        must(siftkv_preload(handle));
    }
    if (mode != OPEN_DIRECT && given->user_path == NULL) { /* that was scanned for its keys */
        fixture_scan(self, handle);
    }
    if (given->settings.resident || mode == OPEN_RESIDENT) {
        look_up_every_key(handle);
    }
    process_wait_until_quiet();
    self->warm[mode] = true;
}

void *fixture_handle(fixture *self, open_mode mode)
{
    if (self->path == NULL) {
        fixture_load(self, NULL);
    }
    if (mode == OPEN_WRITER && self->recipe.user_path != NULL) {
        mode = OPEN_READER;
    }
    if (self->handles[mode] == NULL) {
        self->handles[mode] = fixture_open(self, mode);
    }
    keep_all_cached(false);
    if (!self->warm[mode]) {
        warm(self, mode);
    }
    return self->handles[mode];
}

void *fixture_store(fixture *self)
{
    return fixture_handle(self, OPEN_WRITER);
}

void fixture_close(fixture *self)
{
    if (self->path == NULL) {
        fixture_load(self, NULL);
    }
    close_handles(self);
    self->reads_files = true;
    keep_cached(self);
}

void fixture_write_more(fixture *self, size_t count)
{
    const key_shape shape = self->recipe.keys->shape;
    for (size_t size; count > 0; count -= size) {
        size = smaller(count, WRITE_BATCH_KEYS);
        for (size_t i = 0; i < size; i++) {
            set_entry(self, i,
                      generate_key(shape, FIRST_SPARE_KEY + self->count, &batch.key_spaces[i]));
        }
        self->recipe.driver->write(self->handles[OPEN_WRITER], batch.keys, batch.values, size);
    }
}

void fixture_update(fixture *self, siftkv_slice key, uint8_t version)
{
    const siftkv_slice value = make_value(key, version, self->recipe.value_size, batch.value_bytes);
    self->recipe.driver->write(self->handles[OPEN_WRITER], &key, &value, 1);
}
