/* Disk use under endless inserts and deletes: a window of live keys slides over a stream of them.
 */
#include "bench/harness/scratch.h"
#include "bench/suites/lookups.h"

#include <math.h>

enum { TURNOVERS = 12, PERIODS = 3, DISK_SAMPLES = 600, CHECKED_KEYS = 100 * 1000 };

static const char *const peak_metrics[PERIODS] = {"early_mib", "middle_mib", "late_mib"};

/* Inserts the keys [first, first + count), and deletes those one window before them. */
static void slide_window(siftkv *db, uint64_t first, uint64_t count, uint64_t window)
{
    siftkv_batch *batch;
    must(siftkv_batch_new(&batch));
    for (uint64_t number = first; number < first + count; number++) {
        key_space space;
        char value[VALUE_BYTES];
        const siftkv_slice key = generate_key(KEYS_RANDOM, number, &space);
        must(siftkv_batch_put(batch, key, make_value(key, VALUE_BYTES, value)));
        must(siftkv_batch_delete(batch, generate_key(KEYS_RANDOM, number - window, &space)));
    }
    must(siftkv_write(db, batch));
    siftkv_batch_free(batch);
}

static void check_window(fixture *store, siftkv *db, uint64_t end)
{
    session access = session_open(store, db);
    const uint64_t first_live = end - store->count;
    key_space space;
    for (uint64_t i = 0; i < smaller(first_live, CHECKED_KEYS); i++) {
        expect_absent(&access, generate_key(KEYS_RANDOM, scramble(i) % first_live, &space));
    }
    session_close(&access);
    store->tag_sum = 0;
    for (uint64_t number = first_live; number < end; number++) {
        store->tag_sum += key_tag(generate_key(KEYS_RANDOM, number, &space));
    }
    fixture_scan(store, db);
}

static void run_churn(const trial *self, stopwatch *watch)
{
    fixture *const store = self->store;
    fixture_load(store, NULL);
    siftkv *const db = fixture_store(store);
    const uint64_t window = store->count, total = TURNOVERS * window;
    double peaks[PERIODS] = {0};
    stopwatch_start(watch, total);
    for (uint64_t done = 0, next_sample = 0; done < total; done += WRITE_BATCH_KEYS) {
        slide_window(db, window + done, smaller(WRITE_BATCH_KEYS, total - done), window);
        if (done >= next_sample) {
            double *const peak = &peaks[PERIODS * done / total];
            *peak = fmax(*peak, disk_used_bytes(store->path));
            next_sample += total / DISK_SAMPLES;
            show_progress("Inserting and deleting: %.0f%%", 100 * share(done, total));
        }
    }
    must(siftkv_wait_idle(db));
    stopwatch_stop(watch);
    for (size_t i = 0; i < PERIODS; i++) {
        stopwatch_note(watch, peak_metrics[i], peaks[i] / MIB);
    }
    stopwatch_note(watch, "resting_mib", disk_used_bytes(store->path) / MIB);
    stopwatch_note(watch, "live_mib", (double)(window * (RANDOM_KEY_BYTES + VALUE_BYTES)) / MIB);
    check_window(store, db, window + total);
    store->resource.release(&store->resource); /* it no longer holds what its recipe says */
}

static void plan_churn(void)
{
    key_set *const keys = key_set_generated(KEYS_RANDOM, larger(work.keys->count / 10, MIN_KEYS));
    fixture *const store = reference_store(&driver_siftkv, keys);
    store->resource.disk_bytes *= TURNOVERS / 2.0; /* room for much that is not yet given back */
    plan_enter((trial){.row = "churn", .entrant = "siftkv", .run = run_churn, .store = store});
    plan_rounds(work.options.load_rounds);
}

static void report_churn(void)
{
    print_table("MiB on disk while a tenth as many keys are replaced twelve times over",
                (const column[]){{"live data", "churn", "live_mib", 1},
                                 {"peak, first third", "churn", peak_metrics[0], 1},
                                 {"second", "churn", peak_metrics[1], 1},
                                 {"last", "churn", peak_metrics[2], 1},
                                 {"at rest", "churn", "resting_mib", 1},
                                 {0}});
    print_ratio("the last third's peak over the second's (1 is level)",
                result("churn", "siftkv", peak_metrics[2]) /
                    result("churn", "siftkv", peak_metrics[1]));
}

const suite churn_suite = {"churn", "disk use under endless inserts and deletes", plan_churn,
                           report_churn};
