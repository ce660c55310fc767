/* The planner on views that are made of numbers alone: no file is behind any table. */
#include <stdio.h>
#include <string.h>

#include "engine/compaction/plan.h"
#include "tests/store/checks.h"

enum { MB = 1000000, ENTRY_BYTES = 100, NOW_MS = 1000, MOST_RUNS = 9, MOST_TABLES = 12 };

typedef struct {
    const char *keys; /* its smallest and its largest, a letter each */
    double mb;
    uint64_t tombstones;
    double hidden_mb;
    size_t expired_eighths;
} table_spec;

typedef struct {
    const char *name;
    merge_policy policy;
    table_spec runs[MOST_RUNS][MOST_TABLES]; /* oldest first */
    uint64_t draining;                       /* a bit for each run */
    double room_mb;                          /* 0 for no limit */
    size_t table_count;                      /* that is too many; 0 for no limit */
    const char *plan; /* the action, the runs, and the keys; a "+" is just past that key */
} planner_case;

/* clang-format off */
#define WHOLE(size) {{"az", .mb = (size)}}
static const planner_case cases[] = {
    {"an empty store", SETTLING, .plan = "none"},
    {"runs far apart in size", SETTLING, {WHOLE(1000), WHOLE(60), WHOLE(5)}, .plan = "none"},
    {"the example in plan.c", SETTLING, {WHOLE(1000), WHOLE(60), WHOLE(5), WHOLE(4)},
     .plan = "sweep merge 1-3 a z+"},
    {"the same while writes flow", PATIENT, {WHOLE(1000), WHOLE(60), WHOLE(5), WHOLE(4)},
     .plan = "none"},
    {"a tenth outgrows the oldest run", SETTLING, {WHOLE(1000), WHOLE(100)},
     .plan = "sweep merge 0-1 a z+"},
    {"seven runs can wait", PATIENT,
     {WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9)}, .plan = "none"},
    {"eight cannot, but leave a large one alone", PATIENT,
     {WHOLE(900), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9)},
     .plan = "sweep merge 1-8 a z+"},

    {"the example in extent.c: a move", SETTLING,
     {{{"cd", .mb = 32}, {"ef", .mb = 32}, {"gj", .mb = 32}, {"kl", .mb = 32}},
      {{"ab", .mb = 32}, {"eh", .mb = 32}, {"mn", .mb = 32}}}, .plan = "sweep move 0-1 a d+"},
    {"then a merge", PATIENT,
     {{{"ab", .mb = 32}, {"cd", .mb = 32}, {"ef", .mb = 32}, {"gj", .mb = 32}, {"kl", .mb = 32}},
      {{"eh", .mb = 32}, {"mn", .mb = 32}}}, .draining = 2, .plan = "sweep merge 0-1 e j+"},
    {"tombstones are not moved into the oldest run", SETTLING,
     {{{"mz", .mb = 32}}, {{"ab", .mb = 32, .tombstones = 1}}}, .plan = "sweep merge 0-1 a b+"},
    {"a step ends after eight tables", SETTLING,
     {{{"aa", .mb = 32}, {"bb", .mb = 32}, {"cc", .mb = 32}, {"dd", .mb = 32}, {"ee", .mb = 32},
       {"ff", .mb = 32}, {"gg", .mb = 32}, {"hh", .mb = 32}, {"ii", .mb = 32}}, WHOLE(32)},
     .plan = "sweep merge 0-1 a h+"},
    {"a small merge overtakes a large one", SETTLING, {WHOLE(900), WHOLE(90), WHOLE(1), WHOLE(1)},
     .draining = 2, .plan = "sweep merge 2-3 a z+"},
    {"but only while it is the smaller", SETTLING, {WHOLE(9), WHOLE(9), WHOLE(10), WHOLE(10)},
     .draining = 2, .plan = "sweep merge 0-1 a z+"},

    {"tombstones that hide nothing", SETTLING,
     {WHOLE(200), {{"az", .mb = 0.1, .tombstones = 900}}}, .plan = "none"},
    {"tombstones that hide a sixteenth", SETTLING,
     {WHOLE(200), {{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 13}}}, .plan = "merge 0-1 a z+"},
    {"tombstones that hide a tenth", SETTLING,
     {WHOLE(200), {{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 20}}},
     .plan = "sweep merge 0-1 a z+"},
    {"only the range under them is rewritten", SETTLING,
     {{{"ah", .mb = 32}, {"ip", .mb = 32}, {"qz", .mb = 32}},
      {{"jk", .mb = 0.1, .tombstones = 900, .hidden_mb = 3}}}, .plan = "merge 0-1 i p+"},
    {"a little garbage can wait", SETTLING,
     {WHOLE(200), {{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 1}}}, .plan = "none"},
    {"but not on a full disk", CRAMPED,
     {WHOLE(200), {{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 1}}}, .plan = "merge 0-1 a z+"},

    {"expired tables go unread, before any merge", SETTLING,
     {{{"ah", .mb = 32, .expired_eighths = 8}, {"ip", .mb = 32, .expired_eighths = 8}, {"qz", .mb = 32}},
      WHOLE(32)}, .plan = "drop 0-0 a p+"},
    {"unless they hide something", SETTLING,
     {WHOLE(900), {{"ah", .mb = 32, .expired_eighths = 8}}}, .plan = "merge 1-1 a h+"},
    {"or better, if that is little", PATIENT,
     {WHOLE(1), {{"ah", .mb = 32, .expired_eighths = 8}}}, .plan = "merge 0-1 a z+"},
    {"an eighth that has expired", SETTLING, {{{"az", .mb = 32, .expired_eighths = 1}}}, .plan = "none"},
    {"a quarter", SETTLING, {{{"az", .mb = 32, .expired_eighths = 2}}}, .plan = "merge 0-0 a z+"},
    {"half of one run of three, while writes flow", PATIENT,
     {{{"az", .mb = 32, .expired_eighths = 4}}, WHOLE(32), WHOLE(32)}, .plan = "none"},
    {"over a third of the store", PATIENT,
     {{{"az", .mb = 32, .expired_eighths = 6}}, WHOLE(32)}, .plan = "merge 0-0 a z+"},

    {"eight small tables are joined", PATIENT,
     {{{"aa", .mb = 1}, {"bb", .mb = 1}, {"cc", .mb = 1}, {"dd", .mb = 1}, {"ee", .mb = 1},
       {"ff", .mb = 1}, {"gg", .mb = 1}, {"hh", .mb = 1}}}, .plan = "merge 0-0 a h+"},
    {"but not seven to a larger one", SETTLING,
     {{{"aa", .mb = 9}, {"bb", .mb = 1}, {"cc", .mb = 1}, {"dd", .mb = 1}, {"ee", .mb = 1},
       {"ff", .mb = 1}, {"gg", .mb = 1}, {"hh", .mb = 1}}}, .plan = "none"},
    {"too many tables: the nearest in size are joined", PATIENT,
     {{{"aa", .mb = 9}, {"bb", .mb = 2}, {"cc", .mb = 2}, {"dd", .mb = 1}}}, .table_count = 4,
     .plan = "merge 0-0 b c+"},

    {"a step fits the room", SETTLING,
     {{{"ah", .mb = 32}, {"ip", .mb = 32}, {"qz", .mb = 32}}, WHOLE(32)}, .room_mb = 100,
     .plan = "sweep merge 0-1 a p+"},
    {"fewer runs need less", SETTLING, {WHOLE(32), WHOLE(32), WHOLE(32)}, .room_mb = 70,
     .plan = "sweep merge 1-2 a z+"},
    {"a merge without room is put off", SETTLING, {WHOLE(32), WHOLE(32)}, .room_mb = 60,
     .plan = "no room"},
    {"but does not block a rewrite that frees room", SETTLING,
     {{{"am", .mb = 32}, {"nz", .mb = 4, .expired_eighths = 4}}, WHOLE(32)}, .room_mb = 5,
     .plan = "merge 0-0 n z+"},
    {"a join needs room for two tables", SETTLING,
     {{{"aa", .mb = 1}, {"bb", .mb = 1}, {"cc", .mb = 1}, {"dd", .mb = 1}, {"ee", .mb = 1},
       {"ff", .mb = 1}, {"gg", .mb = 1}, {"hh", .mb = 1}}}, .room_mb = 1.5, .plan = "no room"},
    {"also where there are too many", SETTLING, {{{"aa", .mb = 1}, {"bb", .mb = 1}}},
     .room_mb = 1.5, .table_count = 2, .plan = "none"},
    {"a sweep does not begin without room to finish", SETTLING,
     {{{"cz", .mb = 32}}, {{"ab", .mb = 32}, {"cz", .mb = 32}}}, .room_mb = 40, .plan = "no room"},
    {"a move within one needs none", SETTLING, {{{"ab", .mb = 32}}, {{"cd", .mb = 32}}},
     .draining = 2, .room_mb = 1, .plan = "sweep move 0-1 c d+"},
};
/* clang-format on */

static void add_table(struct run *run, const table_spec *spec)
{
    const uint64_t size = (uint64_t)(spec->mb * MB);
    struct table_info info = {.smallest = {spec->keys, 1},
                              .largest = {spec->keys + 1, 1},
                              .entry_count = size / ENTRY_BYTES,
                              .tombstone_count = spec->tombstones};
    if (spec->expired_eighths > 0) {
        info.expiry.count = info.entry_count;
        for (size_t i = 0; i < EXPIRY_MARK_COUNT; i++) {
            info.expiry.latest_ms = info.expiry.marks_ms[i] =
                NOW_MS + i + 1 - spec->expired_eighths;
        }
    }
    struct table_file *table = NULL;
    check_ok(siftkv_table_file_new(&info, size, &table));
    table->hidden_bytes = (uint64_t)(spec->hidden_mb * MB);
    check_ok(siftkv_run_add(run, table, (struct key_range){0}));
    siftkv_table_file_release(table);
}

static struct view *make_view(const planner_case *given)
{
    struct view *view = NULL;
    check_ok(siftkv_view_draft(NULL, &view));
    for (size_t i = 0; i < MOST_RUNS && given->runs[i][0].keys; i++) {
        struct run *const run = &view->runs[view->run_count++];
        run->is_draining = given->draining >> i & 1;
        for (const table_spec *spec = given->runs[i]; spec->keys; spec++) {
            add_table(run, spec);
        }
    }
    check_ok(siftkv_view_finish(view));
    return view;
}

static void each_situation_gets_its_plan(void **state)
{
    (void)state;
    static const char *const actions[] = {[MERGE] = "merge", [MOVE] = "move", [DROP] = "drop"};
    for (const planner_case *given = cases; given < cases + COUNT_OF(cases); given++) {
        struct view *const view = make_view(given);
        const struct situation situation = {
            .view = view,
            .limits = {.bytes = 32 * MB,
                       .entry_count = UINT32_MAX,
                       .table_count = given->table_count ? given->table_count : SIZE_MAX},
            .policy = given->policy,
            .now_ms = NOW_MS,
            .room_bytes = given->room_mb > 0 ? (uint64_t)(given->room_mb * MB) : UINT64_MAX};
        char text[64] = "none";
        struct step_plan plan;
        const plan_outcome outcome = siftkv_plan_step(&situation, &plan);
        if (outcome == LACKS_ROOM) {
            snprintf(text, sizeof text, "no room");
        } else if (outcome == PLANNED) {
            snprintf(text, sizeof text, "%s%s %zu-%zu %.1s%s %.1s%s", plan.is_sweep ? "sweep " : "",
                     actions[plan.action], plan.target, plan.end - 1, (const char *)plan.from.data,
                     plan.from.size > 1 ? "+" : "", (const char *)plan.to.data,
                     plan.to.size > 1 ? "+" : "");
        }
        siftkv_view_release(view);
        if (strcmp(text, given->plan) != 0) {
            fail_at(__FILE__, __LINE__, "%s: \"%s\", not \"%s\"", given->name, text, given->plan);
        }
    }
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_situation_gets_its_plan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
