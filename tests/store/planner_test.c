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
    compaction_mode mode;
    table_spec runs[MOST_RUNS][MOST_TABLES]; /* newest first */
    uint64_t draining;                       /* a bit for each run */
    double room_mb;                          /* 0 for no limit */
    size_t table_count;                      /* that is too many; 0 for no limit */
    const char *plan; /* the action, the runs, and the keys; a "+" is just past that key */
} planner_case;

/* clang-format off */
#define WHOLE(size) {{"az", .mb = (size)}}
static const planner_case cases[] = {
    {"an empty store", MODE_IDLE, .plan = "none"},
    {"runs far apart in size", MODE_IDLE, {WHOLE(5), WHOLE(60), WHOLE(1000)}, .plan = "none"},
    {"the example in plan.c", MODE_IDLE, {WHOLE(4), WHOLE(5), WHOLE(60), WHOLE(1000)},
     .plan = "sweep merge 0-2 a z+"},
    {"the same while writes flow", MODE_WRITING, {WHOLE(4), WHOLE(5), WHOLE(60), WHOLE(1000)},
     .plan = "none"},
    {"a tenth is merged into the oldest run", MODE_IDLE, {WHOLE(100), WHOLE(1000)},
     .plan = "sweep merge 0-1 a z+"},
    {"seven runs can wait", MODE_WRITING,
     {WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9)}, .plan = "none"},
    {"eight cannot, but leave a large one alone", MODE_WRITING,
     {WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(9), WHOLE(900)},
     .plan = "sweep merge 0-7 a z+"},

    {"the example in step.c: a move", MODE_IDLE,
     {{{"ab", .mb = 32}, {"eh", .mb = 32}, {"mn", .mb = 32}},
      {{"cd", .mb = 32}, {"ef", .mb = 32}, {"gj", .mb = 32}, {"kl", .mb = 32}}}, .plan = "sweep move 0-1 a d+"},
    {"then a merge", MODE_WRITING,
     {{{"eh", .mb = 32}, {"mn", .mb = 32}},
      {{"ab", .mb = 32}, {"cd", .mb = 32}, {"ef", .mb = 32}, {"gj", .mb = 32}, {"kl", .mb = 32}}}, .draining = 1, .plan = "sweep merge 0-1 e j+"},
    {"tombstones are not moved into the oldest run", MODE_IDLE,
     {{{"ab", .mb = 32, .tombstones = 1}}, {{"mz", .mb = 32}}}, .plan = "sweep merge 0-1 a b+"},
    {"a step ends after eight tables", MODE_IDLE,
     {WHOLE(32), {{"aa", .mb = 32}, {"bb", .mb = 32}, {"cc", .mb = 32}, {"dd", .mb = 32}, {"ee", .mb = 32},
       {"ff", .mb = 32}, {"gg", .mb = 32}, {"hh", .mb = 32}, {"ii", .mb = 32}}},
     .plan = "sweep merge 0-1 a h+"},
    {"a small merge overtakes a large one", MODE_IDLE, {WHOLE(1), WHOLE(1), WHOLE(90), WHOLE(900)},
     .draining = 4, .plan = "sweep merge 0-1 a z+"},
    {"but only while it is the smaller", MODE_IDLE, {WHOLE(10), WHOLE(10), WHOLE(9), WHOLE(9)},
     .draining = 4, .plan = "sweep merge 2-3 a z+"},

    {"tombstones that hide nothing", MODE_IDLE,
     {{{"az", .mb = 0.1, .tombstones = 900}}, WHOLE(200)}, .plan = "none"},
    {"tombstones that hide a sixteenth", MODE_IDLE,
     {{{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 13}}, WHOLE(200)}, .plan = "merge 0-1 a z+"},
    {"tombstones that hide a tenth", MODE_IDLE,
     {{{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 20}}, WHOLE(200)},
     .plan = "sweep merge 0-1 a z+"},
    {"only the range under them is rewritten", MODE_IDLE,
     {{{"jk", .mb = 0.1, .tombstones = 900, .hidden_mb = 3}},
      {{"ah", .mb = 32}, {"ip", .mb = 32}, {"qz", .mb = 32}}}, .plan = "merge 0-1 i p+"},
    {"a little garbage can wait", MODE_IDLE,
     {{{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 1}}, WHOLE(200)}, .plan = "none"},
    {"but not on a full disk", MODE_DISK_FULL,
     {{{"az", .mb = 0.1, .tombstones = 900, .hidden_mb = 1}}, WHOLE(200)}, .plan = "merge 0-1 a z+"},

    {"expired tables go unread, before any merge", MODE_IDLE,
     {WHOLE(32),
      {{"ah", .mb = 32, .expired_eighths = 8}, {"ip", .mb = 32, .expired_eighths = 8}, {"qz", .mb = 32}}}, .plan = "drop 1-1 a p+"},
    {"unless they hide something", MODE_IDLE,
     {{{"ah", .mb = 32, .expired_eighths = 8}}, WHOLE(900)}, .plan = "merge 0-0 a h+"},
    {"or better, if that is little", MODE_WRITING,
     {{{"ah", .mb = 32, .expired_eighths = 8}}, WHOLE(1)}, .plan = "merge 0-1 a z+"},
    {"an eighth that has expired", MODE_IDLE, {{{"az", .mb = 32, .expired_eighths = 1}}}, .plan = "none"},
    {"a quarter", MODE_IDLE, {{{"az", .mb = 32, .expired_eighths = 2}}}, .plan = "merge 0-0 a z+"},
    {"half of one run of three, while writes flow", MODE_WRITING,
     {WHOLE(32), WHOLE(32), {{"az", .mb = 32, .expired_eighths = 4}}}, .plan = "none"},
    {"over a third of the store", MODE_WRITING,
     {WHOLE(32), {{"az", .mb = 32, .expired_eighths = 6}}}, .plan = "merge 1-1 a z+"},

    {"eight small tables are joined", MODE_WRITING,
     {{{"aa", .mb = 1}, {"bb", .mb = 1}, {"cc", .mb = 1}, {"dd", .mb = 1}, {"ee", .mb = 1},
       {"ff", .mb = 1}, {"gg", .mb = 1}, {"hh", .mb = 1}}}, .plan = "merge 0-0 a h+"},
    {"but not seven to a larger one", MODE_IDLE,
     {{{"aa", .mb = 9}, {"bb", .mb = 1}, {"cc", .mb = 1}, {"dd", .mb = 1}, {"ee", .mb = 1},
       {"ff", .mb = 1}, {"gg", .mb = 1}, {"hh", .mb = 1}}}, .plan = "none"},
    {"too many tables: the nearest in size are joined", MODE_WRITING,
     {{{"aa", .mb = 9}, {"bb", .mb = 2}, {"cc", .mb = 2}, {"dd", .mb = 1}}}, .table_count = 4,
     .plan = "merge 0-0 b c+"},

    {"a step fits the room", MODE_IDLE,
     {WHOLE(32), {{"ah", .mb = 32}, {"ip", .mb = 32}, {"qz", .mb = 32}}}, .room_mb = 100,
     .plan = "sweep merge 0-1 a p+"},
    {"fewer runs need less", MODE_IDLE, {WHOLE(32), WHOLE(32), WHOLE(32)}, .room_mb = 70,
     .plan = "sweep merge 0-1 a z+"},
    {"a merge without room is put off", MODE_IDLE, {WHOLE(32), WHOLE(32)}, .room_mb = 60,
     .plan = "no room"},
    {"but does not block a rewrite that frees room", MODE_IDLE,
     {WHOLE(32), {{"am", .mb = 32}, {"nz", .mb = 4, .expired_eighths = 4}}}, .room_mb = 5,
     .plan = "merge 1-1 n z+"},
    {"a join needs room for two tables", MODE_IDLE,
     {{{"aa", .mb = 1}, {"bb", .mb = 1}, {"cc", .mb = 1}, {"dd", .mb = 1}, {"ee", .mb = 1},
       {"ff", .mb = 1}, {"gg", .mb = 1}, {"hh", .mb = 1}}}, .room_mb = 1.5, .plan = "no room"},
    {"also where there are too many", MODE_IDLE, {{{"aa", .mb = 1}, {"bb", .mb = 1}}},
     .room_mb = 1.5, .table_count = 2, .plan = "none"},
    {"a sweep does not begin without room to finish", MODE_IDLE,
     {{{"ab", .mb = 32}, {"cz", .mb = 32}}, {{"cz", .mb = 32}}}, .room_mb = 40, .plan = "no room"},
    {"a move within one needs none", MODE_IDLE, {{{"cd", .mb = 32}}, {{"ab", .mb = 32}}},
     .draining = 1, .room_mb = 1, .plan = "sweep move 0-1 c d+"},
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

static void each_view_gets_its_plan(void **state)
{
    (void)state;
    static const char *const actions[] = {[MERGE] = "merge", [MOVE] = "move", [DROP] = "drop"};
    for (const planner_case *given = cases; given < cases + COUNT_OF(cases); given++) {
        struct view *const view = make_view(given);
        const struct planner planner = {
            .view = view,
            .limits = {.bytes = 32 * MB,
                       .entry_count = UINT32_MAX,
                       .table_count = given->table_count ? given->table_count : SIZE_MAX},
            .mode = given->mode,
            .now_ms = NOW_MS,
            .room_bytes = given->room_mb > 0 ? (uint64_t)(given->room_mb * MB) : UINT64_MAX};
        char text[64] = "none";
        struct plan plan;
        const plan_outcome outcome = siftkv_plan_step(&planner, &plan);
        if (outcome == LACKS_ROOM) {
            snprintf(text, sizeof text, "no room");
        } else if (outcome == PLANNED) {
            snprintf(text, sizeof text, "%s%s %zu-%zu %.1s%s %.1s%s", plan.is_sweep ? "sweep " : "",
                     actions[plan.action], plan.first, plan.target, (const char *)plan.from.data,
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
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_view_gets_its_plan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
