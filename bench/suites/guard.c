/* The filter guard of <siftkv/lmdb.h> against plain mdb_get, on one database and transaction. */
#include "bench/stores/lmdb.h"
#include "bench/suites/lookups.h"
#include "bench/suites/suites.h"

#include <siftkv/lmdb.h>

enum { CHECKED_PRESENT_KEYS = 10 * 1000 };

static bool guarded_get(const session *access, siftkv_slice key, MDB_val *value)
{
    const lmdb_reader *const reader = access->reader;
    MDB_val wanted = lmdb_value(key);
    return lmdb_found(siftkv_lmdb_guard_get(access->extra, reader->transaction, reader->database,
                                            &wanted, value));
}

static void miss_guarded(void *context, key_span span)
{
    for (size_t i = 0; i < span.count; i++) {
        MDB_val value;
        if (guarded_get(context, span.keys[i], &value)) {
            die_of_wrong_answer("the guard", false);
        }
    }
}

static void check_hits(const session *access)
{
    const key_span span = span_part(span_of(key_set_present(work.keys)), 0, CHECKED_PRESENT_KEYS);
    for (size_t i = 0; i < span.count; i++) {
        MDB_val value;
        if (!guarded_get(access, span.keys[i], &value) ||
            !value_is_right(span.keys[i], lmdb_slice(value), access->value_size)) {
            die_of_wrong_answer("the guard", true);
        }
    }
}

static void run_guarded(const trial *self, stopwatch *watch)
{
    MDB_env *const environment = fixture_store(self->store);
    session access = session_open(self->store, environment);
    const lmdb_reader *const reader = access.reader;
    siftkv_lmdb_guard *guard;
    lmdb_check(siftkv_lmdb_guard_open(environment, reader->database, 0, &guard));
    access.extra = guard;
    check_hits(&access);
    session_close(&access);
    time_lookups(self, watch, span_of(key_set_absent(work.keys)), miss_guarded, guard);
    siftkv_lmdb_guard_close(guard);
}

static void run_unguarded(const trial *self, stopwatch *watch)
{
    time_lookups(self, watch, span_of(key_set_absent(work.keys)), miss_singly, NULL);
}

static void plan_guard(void)
{
    if (work.keys->longest_size > driver_lmdb.max_key_size) {
        say("The suite guard is left out: LMDB cannot hold keys above %zu bytes",
            driver_lmdb.max_key_size);
        return;
    }
    recipe wanted = as_written(work.keys);
    wanted.driver = &driver_lmdb;
    trial entrant = {.row = "guard", .label = recipe_label(&wanted), .store = fixture_for(wanted)};
    entrant.entrant = "guarded";
    entrant.run = run_guarded;
    plan_enter(entrant);
    entrant.entrant = "mdb_get";
    entrant.run = run_unguarded;
    plan_enter(entrant);
    plan_rounds(work.options.rounds);
}

static void report_guard(void)
{
    print_table("Misses in LMDB", (const column[]){{"ns a miss", "guard", "ns", 1},
                                                   {"mdb_get", "guard", "ns", SPEED_UP},
                                                   {0}});
}

const suite guard_suite = {.name = "guard",
                           .summary = "LMDB's misses with and without the filter guard",
                           .takes = TAKES_KEYS | TAKES_VALUE_SIZE,
                           .plan = plan_guard,
                           .report = report_guard};
