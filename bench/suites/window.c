/* "Was this id seen lately?" An endless stream of ids arrives in batches. A store admits each id
 * that is new or has expired, refuses the repeats, and must give the space of old ids back.
 *
 * The peers count time in batches, so exactly one window of ids is alive. So does siftkv-deletes,
 * a store without expiry that is told which ids to delete. siftkv itself expires by the wall clock,
 * so a pilot finds the lifetime that keeps about one window alive at its pace. */
#include "bench/harness/process.h"
#include "bench/harness/scratch.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#include <math.h>
#include <stdlib.h>

enum {
    REPEATS_IN_TEN = 3,
    NEW_IDS = WRITE_BATCH_KEYS / 10 * (10 - REPEATS_IN_TEN), /* in each batch */
    KEYS_AN_ID_ALIVE = 5,
    MIN_WINDOW_BATCHES = 4,
    TURNOVERS = 6,
    PILOT_TURNOVERS = 2,
    PILOT_NS_AN_ID = 1500, /* a guess, which the pilot corrects */
    PEER_TURNS = 120,      /* a peer stops after this long, since it may take minutes */
    BATCHES_A_SAMPLE = 16,
    PERIODS = 3
};

typedef enum { BY_BATCHES, BY_DELETES, BY_WALL_CLOCK } ageing;

typedef struct {
    uint64_t earliest_expiry, latest_expiry; /* the clock may move during the call */
    double disk_bytes, alive_count;          /* sampled after some batches, and otherwise 0 */
} batch_record;

typedef struct {
    const store_driver *driver;
    void *store;
    char *path;
    ageing ageing;
    uint64_t lifetime; /* in batches or in ms */
    batch_record *batches;
    uint32_t *admitted_by; /* for each id's number, the last batch that admitted it */
    uint32_t batch_count;
} stream;

static const char *const peak_metrics[PERIODS] = {"early_mib", "middle_mib", "late_mib"};

static uint32_t window_batches(void)
{
    return (uint32_t)larger(work.keys->count / KEYS_AN_ID_ALIVE / NEW_IDS, MIN_WINDOW_BATCHES);
}

static uint64_t clock_of(const stream *self)
{
    return self->ageing == BY_WALL_CLOCK ? siftkv_now_ms() : self->batch_count;
}

static void delete_expired(const stream *self)
{
    static key_space spaces[NEW_IDS];
    static siftkv_slice ids[NEW_IDS];
    const uint64_t first = (self->batch_count - self->lifetime) * NEW_IDS;
    for (size_t i = 0; i < NEW_IDS; i++) {
        ids[i] = generate_key(KEYS_RANDOM, first + i, &spaces[i]);
    }
    self->driver->write(self->store, ids, NULL, NEW_IDS);
}

/* Offers the ids with these numbers as one batch, and checks each answer against their expiries. */
static void offer(stream *self, const uint64_t *numbers, size_t count)
{
    static key_space id_spaces[WRITE_BATCH_KEYS];
    static char value_spaces[WRITE_BATCH_KEYS][VALUE_BYTES];
    static siftkv_slice ids[WRITE_BATCH_KEYS], values[WRITE_BATCH_KEYS];
    for (size_t i = 0; i < count; i++) {
        ids[i] = generate_key(KEYS_RANDOM, numbers[i], &id_spaces[i]);
        values[i] = make_value(ids[i], 0, VALUE_BYTES, value_spaces[i]);
    }
    if (self->ageing == BY_DELETES && self->batch_count >= self->lifetime) {
        delete_expired(self);
    }
    bool admitted[WRITE_BATCH_KEYS];
    const uint64_t before = clock_of(self);
    self->driver->admit(self->store,
                        &(arrivals){ids, values, count, before, before + self->lifetime}, admitted);
    const uint64_t after = clock_of(self), first_new = (uint64_t)self->batch_count * NEW_IDS;
    self->batches[self->batch_count] = (batch_record){.earliest_expiry = before + self->lifetime,
                                                      .latest_expiry = after + self->lifetime};
    for (size_t i = 0; i < count; i++) {
        const batch_record last = numbers[i] >= first_new
                                      ? (batch_record){0}
                                      : self->batches[self->admitted_by[numbers[i]]];
        if (admitted[i] ? last.earliest_expiry > after : last.latest_expiry <= before) {
            die("wrong answer: %s %s", self->driver->name,
                admitted[i] ? "admitted an id that is alive" : "refused a new or expired id");
        }
        if (admitted[i]) {
            self->admitted_by[numbers[i]] = self->batch_count;
        }
    }
    self->batch_count++;
}

/* Repeats come evenly from the newer three quarters of the window. */
static void offer_next(stream *self, bool with_repeats)
{
    const uint64_t first_new = (uint64_t)self->batch_count * NEW_IDS;
    const uint64_t reach = smaller(first_new, (uint64_t)window_batches() * NEW_IDS / 4 * 3);
    uint64_t numbers[WRITE_BATCH_KEYS], next = first_new;
    size_t count = 0;
    for (uint64_t i = 0; i < WRITE_BATCH_KEYS; i++) {
        if (i % 10 >= REPEATS_IN_TEN) {
            numbers[count++] = next++;
        } else if (with_repeats && reach > 0) {
            numbers[count++] = first_new - 1 - scramble(2 * first_new + i) % reach;
        }
    }
    offer(self, numbers, count);
}

/* Returns with one window of ids in the store. */
static stream start_stream(const trial *self, uint64_t lifetime)
{
    const size_t most_batches = (1 + TURNOVERS) * (size_t)window_batches() + 1;
    stream started = {.driver = self->driver,
                      .path = scratch_new_path(),
                      .ageing = (ageing)self->parameter,
                      .lifetime = lifetime,
                      .batches = allocate(most_batches, sizeof(batch_record)),
                      .admitted_by = allocate(most_batches * NEW_IDS, sizeof(uint32_t))};
    const bool by_wall_clock = started.ageing == BY_WALL_CLOCK;
    const open_request request = {.mode = OPEN_WINDOW,
                                  .data_bytes = 2 * (size_t)window_batches() * NEW_IDS *
                                                (RANDOM_KEY_BYTES + VALUE_BYTES),
                                  .ttl_ms = by_wall_clock ? lifetime : 0};
    scratch_sync();
    started.store = started.driver->open(started.path, &request);
    while (started.batch_count < window_batches()) {
        offer_next(&started, by_wall_clock); /* repeats matter here only to keep the pace */
    }
    return started;
}

static void sample(const stream *self)
{
    const uint64_t now = self->batches[self->batch_count - 1].earliest_expiry - self->lifetime;
    uint32_t oldest = self->batch_count;
    while (oldest > 0 && self->batches[oldest - 1].earliest_expiry > now) {
        oldest--;
    }
    batch_record *const last = &self->batches[self->batch_count - 1];
    last->alive_count = (double)(self->batch_count - oldest) * NEW_IDS;
    last->disk_bytes = disk_used_bytes(self->path);
    show_progress("Window %.1f", share(self->batch_count, window_batches()));
}

/* Returns the ns that an id took, up to the end of the background work. */
static double flow(stream *self, uint32_t turnovers, double max_seconds)
{
    const uint64_t start = process_now_ns();
    uint32_t count = 0;
    do {
        offer_next(self, true);
        if (count++ % BATCHES_A_SAMPLE == 0) {
            sample(self);
        }
    } while (count < turnovers * window_batches() &&
             (double)(process_now_ns() - start) < 1e9 * max_seconds);
    process_wait_until_quiet();
    return share(process_now_ns() - start, (uint64_t)count * WRITE_BATCH_KEYS);
}

/* The first ids come once more, since the repeats need not show that any id expires. */
static void end_stream(stream *self)
{
    uint64_t numbers[NEW_IDS];
    for (uint64_t i = 0; i < NEW_IDS; i++) {
        numbers[i] = i;
    }
    offer(self, numbers, NEW_IDS);
    self->driver->close(self->store);
    scratch_remove(self->path);
    free(self->path);
    free(self->batches);
    free(self->admitted_by);
}

static uint64_t window_ms(double ns_an_id)
{
    return (uint64_t)ceil(ns_an_id * WRITE_BATCH_KEYS * window_batches() / 1e6);
}

static uint64_t find_lifetime(const trial *self)
{
    if (self->parameter != BY_WALL_CLOCK) {
        return window_batches();
    }
    stream pilot = start_stream(self, window_ms(PILOT_NS_AN_ID));
    const double ns_an_id = flow(&pilot, PILOT_TURNOVERS, INFINITY);
    end_stream(&pilot);
    return window_ms(ns_an_id);
}

static void note_samples(const stream *self, stopwatch *watch)
{
    const batch_record *const timed = self->batches + window_batches();
    const uint32_t count = self->batch_count - window_batches();
    double peaks[PERIODS] = {0}, alive_sum = 0, sample_count = 0;
    for (size_t i = 0; i < count; i += BATCHES_A_SAMPLE) {
        peaks[PERIODS * i / count] = fmax(peaks[PERIODS * i / count], timed[i].disk_bytes);
        alive_sum += timed[i].alive_count;
        sample_count++;
    }
    for (size_t i = 0; i < PERIODS; i++) {
        stopwatch_note(watch, peak_metrics[i], peaks[i] > 0 ? peaks[i] / MIB : (double)NAN);
    }
    const double alive_count = alive_sum / sample_count;
    stopwatch_note(watch, "alive", alive_count);
    stopwatch_note(watch, "live_mib", alive_count * (RANDOM_KEY_BYTES + VALUE_BYTES) / MIB);
    stopwatch_note(watch, "turnovers", share(count, window_batches()));
}

static void run_window(const trial *self, stopwatch *watch)
{
    stream ids = start_stream(self, find_lifetime(self));
    siftkv *const db = self->driver == &driver_siftkv ? ids.store : NULL;
    const uint64_t earlier_reads = db != NULL ? stats_of(db).false_positives : 0;
    stopwatch_start(watch, 1);
    const double ns_an_id =
        flow(&ids, TURNOVERS, db != NULL ? (double)INFINITY : PEER_TURNS * work.options.seconds);
    stopwatch_stop(watch);
    stopwatch_note(watch, "id_ns", ns_an_id);
    note_samples(&ids, watch);
    if (db != NULL) { /* at most this many: the repeats' false positives are counted too */
        const uint64_t new_count = (uint64_t)(ids.batch_count - window_batches()) * NEW_IDS;
        stopwatch_note(watch, "block_reads",
                       share(stats_of(db).false_positives - earlier_reads, new_count));
    }
    end_stream(&ids);
}

static void plan_window(void)
{
    plan_disk(TURNOVERS * (double)window_batches() * NEW_IDS * (RANDOM_KEY_BYTES + VALUE_BYTES));
    trial model = {.row = "window", .run = run_window, .parameter = BY_WALL_CLOCK};
    enter(model, (recipe){0}, "siftkv");
    model.parameter = BY_DELETES;
    enter(model, (recipe){0}, "siftkv-deletes");
    model.parameter = BY_BATCHES;
    enter(model, (recipe){0}, "lmdb rocksdb sqlite");
    plan_rounds(work.options.load_rounds);
}

static void report_window(void)
{
    print_table_sideways(
        "A window over a stream of 16-byte ids with 100-byte values, 30% of them repeats",
        (const column[]){{"ns an id", "window", "id_ns", 0},
                         {FASTEST_PEER, "window", "id_ns", SPEED_UP},
                         {"block reads a new id", "window", "block_reads", 4},
                         {"windows timed", "window", "turnovers", 1},
                         {"ids alive, on average", "window", "alive", 0},
                         {"their MiB", "window", "live_mib", 0},
                         {"peak MiB on disk, first third", "window", peak_metrics[0], 0},
                         {"second third", "window", peak_metrics[1], 0},
                         {"last third", "window", peak_metrics[2], 0},
                         {0}});
}

const suite window_suite = {.name = "window",
                            .summary = "ids that expire, in an endless stream (also named churn)",
                            .plan = plan_window,
                            .report = report_window};
