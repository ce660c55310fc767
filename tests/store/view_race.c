#include "tests/store/view_race.h"

#include <pthread.h>
#include <sched.h>

#include "engine/state/readers.h"
#include "tests/store/checks.h"

enum { VIEW_COUNT = 8, SECTION_COUNT = 300000, LOOKS_IN_SECTION = 100 };
enum { CLOG_SIZE = 64 << 20, CLOGGING_STORE_COUNT = 8 };

/* The test keeps a reference to each view, so one that the store lets go is left with just that. */
typedef struct {
    struct store *store;
    struct view *views[VIEW_COUNT];
    atomic_bool is_over;
} carousel;

static void *publish_in_turn(void *context)
{
    carousel *const ride = context;
    for (size_t turn = 0; !ride->is_over; turn++) {
        struct view *const next = ride->views[turn % VIEW_COUNT];
        if (next->references == 1) {
            add_reference(&next->references);
            siftkv_publish_view(ride->store, next);
        }
    }
    return NULL;
}

static volatile char ballast[CLOG_SIZE];

/* The danger is that the reader's note in its slot still waits in the CPU's store buffer while the
 * reader goes on. Stores that miss the cache just before it make it wait much longer. */
static void clog_store_buffer(uint64_t *random)
{
    for (int i = 0; i < CLOGGING_STORE_COUNT; i++) {
        *random = *random * 6364136223846793005 + 1;
        ballast[(*random >> 32) % CLOG_SIZE] = 1;
    }
}

static uint64_t run_read_sections(const siftkv *db)
{
    struct reader_slot *slot = NULL;
    check_ok(find_slot(db, &slot));
    uint64_t random = test_seed();
    uint64_t lost_count = 0;
    for (uint64_t section = 0; section < SECTION_COUNT * test_rounds(); section++) {
        clog_store_buffer(&random);
        const struct view *const view = begin_read(db, slot).view;
        bool is_lost = false;
        for (int look = 0; look < LOOKS_IN_SECTION; look++) {
            is_lost |= atomic_load_explicit(&view->references, memory_order_relaxed) == 1;
        }
        end_read(slot);
        lost_count += is_lost;
    }
    return lost_count;
}

uint64_t count_lost_views(siftkv *db)
{
    carousel ride = {.store = db->store};
    for (size_t i = 0; i < VIEW_COUNT; i++) {
        check_ok(siftkv_view_draft(db->current, &ride.views[i]));
        check_ok(siftkv_view_finish(ride.views[i]));
    }
    const struct view *const first = db->current; /* not one of those */

    pthread_t publisher;
    check_equal(pthread_create(&publisher, NULL, publish_in_turn, &ride), 0);
    while (db->current == first) {
        sched_yield();
    }
    const uint64_t lost_count = run_read_sections(db);
    ride.is_over = true;
    check_equal(pthread_join(publisher, NULL), 0);
    for (size_t i = 0; i < VIEW_COUNT; i++) {
        siftkv_view_release(ride.views[i]);
    }
    return lost_count;
}
