#include "bench/suites/workload.h"

#include "bench/harness/process.h"
#include "bench/harness/scratch.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_MIXED_QUERIES = 2 * 1000 * 1000,
    KEYS_A_FURTHER_WRITE = 10, /* these two are for `after_writes` */
    KEYS_A_QUERY = 100,
    KEYS_A_HOT_KEY = 250,
    WRITTEN_BYTES_A_SECOND = 200 << 20 /* an estimate, for the check of free space */
};

/* ---- Queries ---- */

typedef struct {
    const workload *asked;
    key_span span;
    const bool *stored; /* for each key, or NULL if all are `all_stored` */
    bool all_stored;
    siftkv_slice *own_keys;
    bool *own_stored;
} query_list;

static void mix_queries(query_list *list, key_set *keys, double hit_ratio)
{
    const key_list *const absent = key_set_absent(keys), *const present = key_set_present(keys);
    list->span.keys = list->own_keys = allocate(MAX_MIXED_QUERIES, sizeof *list->own_keys);
    list->stored = list->own_stored = allocate(MAX_MIXED_QUERIES, sizeof *list->own_stored);
    size_t count = 0;
    for (size_t hit_count = 0; count < MAX_MIXED_QUERIES && hit_count < present->count &&
                               count - hit_count < absent->count;
         count++) {
        const bool hits = ldexp((double)scramble(count), -64) < hit_ratio;
        list->own_keys[count] = hits ? present->keys[hit_count] : absent->keys[count - hit_count];
        list->own_stored[count] = hits;
        hit_count += hits;
    }
    list->span.count = count;
}

static bool has_users_queries(const workload *asked)
{
    return asked->queries == QUERIES_ASKED && work.queries.count > 0;
}

static query_list make_queries(const workload *asked, key_set *keys)
{
    const double hit_ratio =
        asked->queries == QUERIES_ASKED ? work.options.hit_ratio : asked->hit_ratio;
    query_list list = {.asked = asked};
    if (has_users_queries(asked)) {
        list.span = span_of(&work.queries);
        list.stored = work.answers;
    } else if (asked->queries == QUERIES_SKEWED) {
        list.span = span_of(key_set_skewed(keys));
        list.all_stored = true;
    } else if (hit_ratio == 1) {
        list.span = span_of(key_set_present(keys));
        list.all_stored = true;
    } else if (hit_ratio == 0) {
        list.span = span_of(key_set_absent(keys));
    } else {
        mix_queries(&list, keys, hit_ratio);
    }
    return list;
}

/* ---- The timed loops, whose context is a session with its query_list as `extra` ---- */

/* No branch depends on the right answer before the store has given its own, since the CPU would
 * learn from that what the store is about to do. */
static void get_singly(void *context, key_span span)
{
    const session self = *(const session *)context;
    const query_list *const list = self.extra;
    const bool *const stored = list->stored ? list->stored + (span.keys - list->span.keys) : NULL;
    for (size_t i = 0; i < span.count; i++) {
        siftkv_slice value;
        const bool found = self.driver->get(self.reader, span.keys[i], &value);
        const bool expected = stored != NULL ? stored[i] : list->all_stored;
        if (found != expected || (found && !value_is_right(span.keys[i], value, self.value_size))) {
            die_of_wrong_answer(self.driver->name, expected);
        }
    }
}

static void get_batches(void *context, key_span span)
{
    const session *const self = context;
    const query_list *const list = self->extra;
    const bool *const stored = list->stored ? list->stored + (span.keys - list->span.keys) : NULL;
    for (size_t first = 0; first < span.count; first += LOOKUP_BATCH_KEYS) {
        expect_batch(self, span_part(span, first, LOOKUP_BATCH_KEYS),
                     stored != NULL ? stored + first : NULL, list->all_stored);
    }
}

/* Each write is a transaction of its own, and the next read sees it. */
static void serve(void *context, key_span span)
{
    const session *const self = context;
    const query_list *const list = self->extra;
    const workload *const asked = list->asked;
    const size_t first = (size_t)(span.keys - list->span.keys);
    for (size_t i = 0; i < span.count; i++) {
        const uint64_t dice = scramble(~(first + i));
        if (dice % 100 < asked->write_percent) {
            if (asked->scan_entries > 0) {
                fixture_write_more(self->loaded, 1);
            } else {
                fixture_update(self->loaded, span.keys[i], (uint8_t)(dice >> 32));
            }
            if (self->driver->refresh != NULL) {
                self->driver->refresh(self->reader);
            }
        } else if (asked->scan_entries > 0) {
            expect_entries(self, span.keys[i],
                           asked->scans_vary ? 1 + (dice >> 32) % asked->scan_entries
                                             : asked->scan_entries);
        } else {
            expect_present(self, span.keys[i]);
        }
    }
}

static lookup_fn loop_for(const trial *self, const query_list *list)
{
    const workload *const asked = list->asked;
    if (asked->scan_entries > 0 || asked->write_percent > 0) {
        return serve;
    }
    if (asked->in_batches && self->driver->get_many != NULL) {
        return get_batches;
    }
    return list->stored == NULL && !list->all_stored ? miss_singly : get_singly;
}

static void run_queries(const trial *self, stopwatch *watch)
{
    const workload *const asked = self->workload;
    key_set *const keys = self->store->recipe.keys;
    const query_list list = make_queries(asked, keys);
    key_span span = list.span;
    if (asked->after_writes) {
        fixture_store(self->store);
        fixture_write_more(self->store, keys->count / KEYS_A_FURTHER_WRITE);
        span = span_part(span, span.count * self->round / self->round_count,
                         larger(keys->count / KEYS_A_QUERY, 1));
    }
    /* A part of the user's file might be unlike the rest, so a turn takes all of it. */
    if (asked->after_writes || has_users_queries(asked)) {
        session access = session_for(self, &list);
        time_span(watch, &access, span, loop_for(self, &list));
        session_close(&access);
    } else {
        time_lookups(self, watch, span, loop_for(self, &list), &list);
    }
    if (self->writes) {
        fixture_settle(self->store);
    }
    free(list.own_keys);
    free(list.own_stored);
}

/* ---- Other things to do with the store ---- */

void run_load(const trial *self, stopwatch *watch)
{
    fixture_load(self->store, watch);
    fixture_store(self->store); /* checks what was loaded */
}

void run_full_scan(const trial *self, stopwatch *watch)
{
    void *const store = fixture_store(self->store);
    stopwatch_start(watch, self->store->count);
    fixture_scan(self->store, store);
    stopwatch_stop(watch);
}

/* The key is stored, so that the lookup goes all the way to a data block. */
static void open_get_close(void *context, key_span span)
{
    const trial *const self = context;
    for (size_t i = 0; i < span.count; i++) {
        void *const store = fixture_open(self->store, (open_mode)self->mode);
        session access = session_open(self->store, store);
        expect_present(&access, span.keys[i]);
        session_close(&access);
        access.driver->close(store);
    }
}

void run_opens(const trial *self, stopwatch *watch)
{
    fixture_close(self->store);
    trial context = *self;
    const key_span pool = span_of(key_set_present(work.keys));
    open_get_close(&context, span_part(pool, pool.count - 1, 1)); /* LevelDB replays its log once */
    const key_span span =
        warm_up(self, span_part(pool, 0, pool.count - 1), open_get_close, &context);
    const io_counts start = process_io();
    stopwatch_start(watch, span.count);
    open_get_close(&context, span);
    stopwatch_stop(watch);
    if (!self->store->recipe.driver->reads_by_mapping) {
        stopwatch_note(watch, "read_kib",
                       process_io_since(start).read_bytes / 1024 / (double)span.count);
    }
}

static void hit_each(void *context, key_span span)
{
    for (size_t i = 0; i < span.count; i++) {
        expect_present(context, span.keys[i]);
    }
}

/* The hot keys are read twice. Then writes all over the store make a compaction replace every
 * table, and the keys are read once more. */
void run_hot_keys(const trial *self, stopwatch *watch)
{
    fixture *const store = self->store;
    key_set *const keys = store->recipe.keys;
    const key_span hot =
        span_part(span_of(key_set_present(keys)), 0, 1 + keys->count / KEYS_A_HOT_KEY);
    fixture_load(store, NULL); /* which leaves its cache empty */
    session access = session_open(store, store->handles[OPEN_WRITER]);
    hit_each(&access, hot);
    hit_each(&access, hot);
    fixture_write_more(store, WRITE_BATCH_KEYS);
    self->driver->compact(access.store);
    time_span(watch, &access, hot, hit_each);
    stopwatch_note(watch, "cache_mib", (double)stats_of(access.store).cache_bytes / MIB);
    session_close(&access);
}

/* ---- Planning ---- */

static recipe recipe_of(const workload *asked)
{
    recipe wanted = as_written(asked->urls ? key_set_generated(KEYS_URL, work.keys->count)
                                           : fewer_keys(larger(asked->key_divisor, 1)));
    if (asked->key_multiple > 0) {
        wanted.keys = key_set_generated(KEYS_RANDOM, asked->key_multiple * work.keys->count);
        wanted.value_size = 0;
    }
    wanted.compacted = asked->compacted;
    wanted.keys_a_second = asked->keys_a_second;
    if (asked->bits_per_key > 0) {
        wanted.settings.bits_per_key = asked->bits_per_key;
    }
    const bool differs = asked->copies || asked->writes || asked->key_divisor > 0 ||
                         (work.options.given & (TAKES_BITS | TAKES_VALUE_SIZE)) != 0;
    wanted.user_path = differs ? NULL : work.options.store_path;
    return wanted;
}

static char *label_of_queries(void)
{
    const size_t count = work.queries.count;
    if (count == 0) {
        return text_of("%g%% of the queries are stored", 100 * work.options.hit_ratio);
    }
    size_t hit_count = 0;
    for (size_t i = 0; i < count; i++) {
        hit_count += work.answers[i];
    }
    return text_of("%s%zu queries of %s, of which %zu are stored",
                   count == MAX_QUERIES ? "the first " : "the ", count, work.options.queries_path,
                   hit_count);
}

static void enter_workload(const workload *asked)
{
    const recipe base = recipe_of(asked);
    const char *const place = base.user_path != NULL ? base.user_path : work.options.scratch_parent;
    if (asked->mode == OPEN_DIRECT && disk_is_memory(place)) {
        die("%s is in memory, and the suite cold needs a disk; see --dir", place);
    }
    if (asked->writes && asked->turns == TURNS_LONG) {
        plan_disk((double)(work.driver_count * long_rounds() * LONG_TURN) * work.options.seconds *
                  WRITTEN_BYTES_A_SECOND);
    }
    char *const label = asked->queries == QUERIES_ASKED ? label_of_queries() : NULL;
    enter((trial){.row = asked->row,
                  .label = label,
                  .run = asked->run != NULL ? asked->run : run_queries,
                  .workload = asked,
                  .writes = asked->writes,
                  .mode = asked->mode,
                  .long_turn = asked->turns == TURNS_LONG},
          base, asked->entrants);
    free(label);
}

void plan_workloads(const workload *rows)
{
    for (; rows->row != NULL; rows++) {
        enter_workload(rows);
        const unsigned counts[] = {[TURNS_USUAL] = work.options.rounds,
                                   [TURNS_LONG] = long_rounds(),
                                   [TURNS_OF_LOADS] = work.options.load_rounds};
        if (rows->turns == TURNS_ONE) {
            plan_once();
        } else if (rows->turns != TURNS_USUAL || rows[1].row == NULL ||
                   rows[1].turns != TURNS_USUAL) {
            plan_rounds(counts[rows->turns]);
        }
    }
}
