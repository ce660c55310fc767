#include "bench/harness/plan.h"

#include "bench/harness/process.h"
#include "bench/harness/results.h"

#include <math.h>
#include <stdlib.h>

static trial *entrants, *trials;
static size_t entrant_count, trial_count, row_start;
static resource **resources;
static size_t resource_count;

/* The last trial of a resource whose row has not been ended yet. */
static const size_t THIS_ROW = SIZE_MAX;

void plan_enter(trial entrant)
{
    entrant.row = text_of("%s", entrant.row);
    entrant.entrant = text_of("%s", entrant.entrant);
    entrants = make_room(entrants, entrant_count, sizeof *entrants);
    entrants[entrant_count++] = entrant;
}

void plan_keep(resource *needed)
{
    if (!needed->planned) {
        needed->planned = true;
        needed->first_trial = trial_count;
        resources = make_room(resources, resource_count, sizeof(resource *));
        resources[resource_count++] = needed;
    }
    needed->last_trial = THIS_ROW;
}

void plan_rounds(unsigned round_count)
{
    for (unsigned round = 0; round < round_count; round++) {
        for (size_t i = row_start; i < entrant_count; i++) {
            trials = make_room(trials, trial_count, sizeof *trials);
            trials[trial_count] = entrants[i];
            trials[trial_count].round = round;
            trials[trial_count++].round_count = round_count;
        }
    }
    row_start = entrant_count;
    for (size_t i = 0; i < resource_count; i++) {
        if (resources[i]->last_trial == THIS_ROW) {
            resources[i]->last_trial = larger(trial_count, 1) - 1;
        }
    }
}

double plan_disk_bytes(void)
{
    double most = 0;
    for (size_t now = 0; now < trial_count; now++) {
        double bytes = 0;
        for (size_t i = 0; i < resource_count; i++) {
            if (resources[i]->first_trial <= now && now <= resources[i]->last_trial) {
                bytes += resources[i]->disk_bytes;
            }
        }
        most = fmax(most, bytes);
    }
    return most;
}

/* Later resources may depend on earlier ones, so they go first. */
static void release_before(size_t index)
{
    for (size_t i = resource_count; i-- > 0;) {
        if (resources[i]->last_trial < index) {
            resources[i]->release(resources[i]);
        }
    }
}

static void run_trial(void *context, stopwatch *watch)
{
    const trial *const self = context;
    const size_t index = (size_t)(self - trials);
    release_before(index);
    show_progress("[%zu/%zu] %s/%s", index + 1, trial_count, self->row, self->entrant);
    self->run(self, watch);
    /* LevelDB compacts in answer to reads, which must not take time from the next entrant. */
    process_wait_until_quiet();
    clear_progress();
}

size_t plan_run(bool display)
{
    for (size_t i = 0; i < trial_count; i++) {
        char *const name = text_of("%s/%s", trials[i].row, trials[i].entrant);
        stopwatch_register(name, run_trial, &trials[i]);
        free(name);
    }
    const size_t count = stopwatch_run(results_record, display);
    release_before(SIZE_MAX);
    return count;
}
