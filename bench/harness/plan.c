#include "bench/harness/plan.h"

#include "bench/harness/process.h"

#include <math.h>
#include <stdlib.h>

static trial *entrants, *trials;
static size_t entrant_count, trial_count, row_start;
static resource **resources;
static size_t resource_count;
static unsigned this_run, all_runs = 1;

typedef struct {
    const suite *reporter;
    size_t earlier_trials;
} planned_report;

static planned_report *reports;
static size_t report_count, printed_count;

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
            trials[trial_count].round = this_run * round_count + round;
            trials[trial_count++].round_count = all_runs * round_count;
        }
    }
    row_start = entrant_count;
    for (size_t i = 0; i < resource_count; i++) {
        if (resources[i]->last_trial == THIS_ROW) {
            resources[i]->last_trial = larger(trial_count, 1) - 1;
        }
    }
}

void plan_once(void)
{
    plan_rounds(this_run == 0 ? 1 : 0);
}

static void release_nothing(resource *self)
{
    (void)self;
}

void plan_disk(double bytes)
{
    resource *const room = allocate(1, sizeof *room);
    *room = (resource){.release = release_nothing, .disk_bytes = bytes};
    plan_keep(room);
}

void plan_set_run(unsigned run, unsigned run_count)
{
    this_run = run;
    all_runs = run_count;
}

void plan_report(const suite *reporter)
{
    reports = make_room(reports, report_count, sizeof *reports);
    reports[report_count++] = (planned_report){reporter, trial_count};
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

static void finish_before(size_t index)
{
    while (printed_count < report_count && reports[printed_count].earlier_trials <= index) {
        const suite *const reporter = reports[printed_count++].reporter;
        if (reporter->columns != NULL) {
            print_table(reporter->title, reporter->columns);
        }
        if (reporter->report != NULL) {
            reporter->report();
        }
    }
    /* Later resources may depend on earlier ones, so they go first. */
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
    finish_before(index);
    show_progress("[%zu/%zu] %s/%s", index + 1, trial_count, self->row, self->entrant);
    self->run(self, watch);
    if (self->label != NULL) {
        stopwatch_label(watch, self->label);
        results_label(self->row, self->entrant, self->label);
    }
    /* LevelDB compacts in answer to reads, which must not take time from the next entrant. */
    process_wait_until_quiet();
    clear_progress();
}

size_t plan_run(const char *format)
{
    for (size_t i = 0; i < trial_count; i++) {
        char *const name = text_of("%s/%s", trials[i].row, trials[i].entrant);
        stopwatch_register(name, run_trial, &trials[i]);
        free(name);
    }
    const size_t count = stopwatch_run(results_record, format);
    finish_before(SIZE_MAX);
    return count;
}
