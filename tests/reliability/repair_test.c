/* What repair saves, what it must not bring back, and repairs that are themselves interrupted.
 * damage_test.c also repairs every store that it damages. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/seams.h"
#include "tests/reliability/damage.h"
#include "tests/reliability/faults.h"
#include "tests/reliability/forgery.h"
#include "tests/reliability/harness.h"

static const sample_style one_file_a_run = {.write_buffer_bytes = 1 << 20, .value_size = 400};

static void require_unchanged_contents(const workload *repaired, const contents *before)
{
    REQUIRE(contents_equal(promise_present(&repaired->promise), before), "the contents changed");
}

static void a_sound_store_is_left_as_it_is(void **state)
{
    (void)state;
    for (size_t i = 0; i < 20 * test_rounds(); i++) {
        describe_case("sound store %zu", i);
        workload running = workload_new(test_seed() + i);
        workload_run(&running, "open any*30");
        workload crashed = workload_after_power_cut(&running, &running.random);
        uint64_t before = disk_hash(crashed.disk);
        workload_run(&crashed, "repair");
        REQUIRE(disk_hash(crashed.disk) == before, "repair changed a sound store");
        workload_free(&crashed);
        workload_free(&running);
    }
}

static void lose_the_manifest(workload *running, const char *word)
{
    /* An empty store that loses its manifest can be left with nothing that marks it as a store. */
    if (contents_equal(promise_present(&running->promise), &(contents){0})) {
        return;
    }
    describe_case("the manifest is lost after \"%s\", write %u", word, running->write_count);
    workload damaged = workload_after_process_death(running);
    disk_remove(damaged.disk, MANIFEST_PATH);
    findings found = check_repair(&damaged);
    REQUIRE(found.counts[SIFTKV_FINDING_REBUILT] > 0, "repair did not report the new manifest");

    /* Only the manifest knows which part of a half-compacted file is dead. The deletion that killed
     * an entry there may be gone, so that key can return; check_repair saw the warning. */
    contents expected = *promise_present(&running->promise);
    struct view *listed = decode_manifest(running->disk, MANIFEST_PATH);
    for (size_t key = 0; key < KEY_COUNT && has_cut_table(listed); key++) {
        if (expected.versions[key] == 0) {
            expected.versions[key] = promise_present(&damaged.promise)->versions[key];
        }
    }
    siftkv_view_release(listed);
    require_unchanged_contents(&damaged, &expected);
    workload_free(&damaged);
}

/* This covers half-finished compactions, loads of both kinds, and loads that never committed. */
static void a_lost_manifest_costs_no_write(void **state)
{
    (void)state;
    for (size_t i = 0; i < 8 * test_rounds(); i++) {
        workload running = workload_new(test_seed() + i);
        workload_run(&running, "open put");
        running.after_step = lose_the_manifest;
        workload_run(&running, "any*80 close");
        workload_free(&running);
    }
}

typedef struct {
    workload *running;
    workload *states;
    size_t count;
} state_list;

static int keep_states(void *context, disk_call call, const char *name)
{
    (void)name;
    state_list *kept = context;
    if (call != CALL_READ && call != CALL_SIZE && call != CALL_OPEN) {
        kept->states = resized(kept->states, (kept->count + 3) * sizeof *kept->states);
        kept->states[kept->count++] = workload_after_process_death(kept->running);
        kept->states[kept->count++] = workload_after_power_cut(kept->running, NULL);
        kept->states[kept->count++] =
            workload_after_power_cut(kept->running, &kept->running->random);
    }
    return 0;
}

static bool has_every_value_of_a_promised_state(const promise *made, const contents *held)
{
    for (size_t i = made->returned; i < made->count; i++) {
        const uint64_t *versions = made->states[i].versions;
        size_t key = 0;
        while (key < KEY_COUNT && (versions[key] == 0 || versions[key] == held->versions[key])) {
            key++;
        }
        if (key == KEY_COUNT) {
            return true;
        }
    }
    return false;
}

static bool lists_a_load_without_receipt(disk *where)
{
    struct view *manifest = decode_manifest(where, MANIFEST_PATH);
    struct view *receipt =
        disk_has(where, RECEIPT_PATH) ? decode_manifest(where, RECEIPT_PATH) : NULL;
    bool is_proved = true;
    for (struct walk at = {.view = manifest}; next_table(&at);) {
        const struct table_info *info = &at.table->contents.info;
        is_proved &=
            info->load_id == 0 || (receipt && view_lists(receipt, TABLE_FILE, info->number));
    }
    siftkv_view_release(manifest);
    siftkv_view_release(receipt);
    return !is_proved;
}

/* A writable open leaves the other files able to tell the whole story, durably. */
static void lose_the_manifest_after_recovery(const workload *crashed)
{
    workload recovered = workload_after_process_death(crashed);
    workload_run(&recovered, "open");
    workload damaged = workload_after_power_cut(&recovered, NULL);
    disk_remove(damaged.disk, MANIFEST_PATH);
    check_repair(&damaged);
    require_unchanged_contents(&damaged, promise_present(&recovered.promise));
    workload_free(&damaged);
    workload_free(&recovered);
}

/* Now files that were never committed, or never unlinked, lie beside the live ones, and may bring
 * deleted keys back. A load that crashed between its manifest and its receipt is set aside. */
static void a_manifest_lost_in_a_crash_costs_no_acknowledged_write(void **state)
{
    (void)state;
    for (size_t round = 0; round < test_rounds(); round++) {
        workload running = workload_new(test_seed() + round);
        running.options.write_buffer_bytes = 512;
        workload_choose_format(&running, true);
        workload_run(&running, "open batch*4 compact delete*3 flush");
        state_list kept = {.running = &running};
        disk_set_hook(running.disk, keep_states, &kept);
        workload_run(&running, "batch compact load commit delete delete-range put-briefly "
                               "delete-range load-replacing commit put close");
        workload_free(&running);
        for (size_t i = 0; i < kept.count; i++) {
            describe_case("crash state %zu of round %zu without its manifest", i, round);
            workload *crashed = &kept.states[i];
            bool awaits_receipt = lists_a_load_without_receipt(crashed->disk);
            lose_the_manifest_after_recovery(crashed);
            disk_remove(crashed->disk, MANIFEST_PATH);
            findings found = repair_on(crashed->disk);
            MUST(found.status);
            MUST(verify_on(crashed->disk).status);
            contents held = contents_on(crashed->disk);
            if (awaits_receipt) {
                require_finding(&found, "bulk load");
            } else {
                REQUIRE(has_every_value_of_a_promised_state(&crashed->promise, &held),
                        "a write is lost:\n%s", found.text);
            }
            workload_free(crashed);
        }
        free(kept.states);
    }
}

static bool is_in_a_part_of(const struct view *listed, const struct table_file *table, size_t key)
{
    for (size_t i = 0; i < listed->run_count; i++) {
        const struct part *part = siftkv_run_part_at(&listed->runs[i], key_at(key));
        if (part && part->file == table) {
            return true;
        }
    }
    return false;
}

static void lose_table(const workload *crashed, const struct table_file *table)
{
    char path[2 * NAME_CAPACITY];
    snprintf(path, sizeof path, STORE_PATH "/%s", table_file_name(table).text);
    workload damaged = workload_after_process_death(crashed);
    struct view *listed = decode_manifest(damaged.disk, MANIFEST_PATH);
    const struct table_file *lost = siftkv_view_find_table(listed, table->contents.info.number);
    contents before = contents_on(damaged.disk);
    disk_remove(damaged.disk, path);
    findings found = repair_on(damaged.disk);
    MUST(found.status);
    contents after = contents_on(damaged.disk);
    for (size_t key = 0; key < KEY_COUNT; key++) {
        REQUIRE(after.versions[key] == before.versions[key] || is_in_a_part_of(listed, lost, key),
                "the loss of %s changed key %zu:\n%s", path, key, found.text);
    }
    siftkv_view_release(listed);
    workload_free(&damaged);
}

/* Half-written, uncommitted and retired files are no reason to doubt what the manifest says. */
static void a_table_lost_after_a_crash_costs_only_its_own_range(void **state)
{
    (void)state;
    for (size_t round = 0; round < 2 * test_rounds(); round++) {
        workload running = workload_new(test_seed() + round);
        running.options.write_buffer_bytes = 512;
        workload_run(&running, "open load fill*3 commit compact batch*2 flush delete*9 flush");
        state_list kept = {.running = &running};
        disk_set_hook(running.disk, keep_states, &kept);
        workload_run(&running, "compact");
        disk_set_hook(running.disk, NULL, NULL);
        workload_free(&running);
        hash_set seen = {0};
        for (size_t i = 0; i < kept.count; i++) {
            describe_case("crash state %zu of round %zu without a table", i, round);
            if (hash_set_add(&seen, disk_hash(kept.states[i].disk))) {
                struct view *listed = decode_manifest(kept.states[i].disk, MANIFEST_PATH);
                for (struct walk at = {.view = listed}; next_table(&at);) {
                    lose_table(&kept.states[i], at.table);
                }
                siftkv_view_release(listed);
            }
            workload_free(&kept.states[i]);
        }
        hash_set_free(&seen);
        free(kept.states);
    }
}

static void a_half_written_table_does_not_discredit_the_manifest(void **state)
{
    (void)state;
    describe_case("a lost table beside a half-written one");
    workload sample = make_sample(test_seed(), one_file_a_run, "open batch flush batch flush");
    path_list tables;
    disk_find(sample.disk, STORE_PATH, ".table", &tables);
    disk_put(sample.disk, STORE_PATH "/000099.table", siftkv_text("half"));
    disk_remove(sample.disk, tables.paths[0]);
    findings found = check_repair(&sample);
    REQUIRE(!strstr(found.text, MANIFEST_NAME), "repair rebuilt the manifest:\n%s", found.text);
    REQUIRE(is_set_aside(sample.disk, siftkv_text("half")), "the unlisted file is gone");
    workload_free(&sample);
}

/* No compaction runs here, so every cut is a range delete's, and nothing at all may differ. */
static void a_lost_manifest_brings_back_no_range_that_was_deleted(void **state)
{
    (void)state;
    for (size_t i = 0; i < 10 * test_rounds(); i++) {
        describe_case("range deletes, workload %zu", i);
        const sample_style style = {
            .write_buffer_bytes = 4096, .value_size = 4, .uses_format_2 = i % 2};
        workload sample = make_sample(
            test_seed() + i, style,
            "open batch*3 flush batch*3 delete-range put*3 flush put*3 delete-range put sync");
        contents before = *promise_present(&sample.promise);
        disk_remove(sample.disk, MANIFEST_PATH);
        check_repair(&sample);
        require_unchanged_contents(&sample, &before);
        workload_free(&sample);
    }
}

/* Repair does not read the clock, which on a machine in trouble may well be wrong. */
static void repair_keeps_expiries_and_what_they_hide_stays_hidden(void **state)
{
    (void)state;
    const sample_style style = {
        .write_buffer_bytes = 1 << 20, .value_size = 4, .uses_format_2 = true};
    for (size_t rebuilds = 0; rebuilds < 2; rebuilds++) {
        describe_case("expiries in a table and a log, %s", rebuilds ? "rebuilt" : "mended");
        workload sample = make_sample(
            test_seed(), style, "open load fill commit put-briefly*3 flush put-briefly*3 sync");
        path_list tables;
        disk_find(sample.disk, STORE_PATH, ".table", &tables);
        const char *newest = tables.paths[tables.count - 1];
        flip_bit(sample.disk, rebuilds ? MANIFEST_PATH : newest,
                 rebuilds ? 0 : footer_of(sample.disk, newest).index_offset, 0);
        contents before = *promise_present(&sample.promise);
        check_repair(&sample);
        require_unchanged_contents(&sample, &before);
        workload_run(&sample, "tick");
        REQUIRE(!contents_equal(promise_present(&sample.promise), &before), "nothing expired");
        workload_run(&sample, "open read compact read");
        workload_free(&sample);
    }
}

static void a_load_that_cannot_be_proved_committed_is_set_aside(void **state)
{
    (void)state;
    describe_case("a loaded store without manifest and receipt");
    workload sample = make_sample(test_seed(), one_file_a_run, "open load commit close");
    path_list tables;
    disk_find(sample.disk, STORE_PATH, ".table", &tables);
    siftkv_slice loaded = disk_get(sample.disk, tables.paths[0]);
    disk_remove(sample.disk, MANIFEST_PATH);
    disk_remove(sample.disk, RECEIPT_PATH);
    findings found = check_repair(&sample);
    REQUIRE(found.counts[SIFTKV_FINDING_SET_ASIDE] > 0, "repair did not say that it set it aside");
    REQUIRE(is_set_aside(sample.disk, loaded), "the load's file is gone");
    require_unchanged_contents(&sample, &(contents){0});
    workload_free(&sample);
}

static void require_filters(disk *where)
{
    path_list tables;
    disk_find(where, STORE_PATH, ".table", &tables);
    for (size_t i = 0; i < tables.count; i++) {
        REQUIRE(footer_of(where, tables.paths[i]).bloom.block_count > 0, "a file has no filter");
    }
}

static void a_damaged_filter_index_or_footer_costs_nothing(void **state)
{
    (void)state;
    const frame_kind kinds[] = {FRAME_FILTER, FRAME_INDEX, FRAME_PADDING, FRAME_FOOTER, FRAME_TAIL};
    workload sample = make_sample(test_seed(), one_file_a_run,
                                  "open batch*12 compact delete*4 put flush put sync");
    path_list tables;
    disk_find(sample.disk, STORE_PATH, ".table", &tables);
    for (size_t i = 0; i < tables.count * COUNT_OF(kinds); i++) {
        const char *path = tables.paths[i / COUNT_OF(kinds)];
        struct frame part = find_frame(sample.disk, path, kinds[i % COUNT_OF(kinds)]);
        describe_case("%s with its frame of kind %d damaged", path, part.kind);
        workload damaged = workload_after_process_death(&sample);
        flip_bit(damaged.disk, path, part.offset + FRAME_HEADER_SIZE, 0);
        findings found = check_repair(&damaged);
        require_unchanged_contents(&damaged, promise_present(&sample.promise));
        require_filters(damaged.disk);
        REQUIRE(found.counts[SIFTKV_FINDING_REBUILT] && found.counts[SIFTKV_FINDING_SET_ASIDE] &&
                    !found.counts[SIFTKV_FINDING_MAY_BE_LOST] &&
                    !found.counts[SIFTKV_FINDING_MAY_HAVE_RETURNED],
                "repair reported the wrong things:\n%s", found.text);
        workload_free(&damaged);
    }
    workload_free(&sample);
}

/* Before the repair, just the keys of the damaged block fail. Those are all that it may cost. */
static void a_damaged_block_costs_only_its_own_keys(void **state)
{
    (void)state;
    workload sample = make_sample(test_seed(), one_file_a_run,
                                  "open batch*20 sync batch*20 sync batch*20 compact close");
    const contents *before = promise_present(&sample.promise);
    path_list tables;
    disk_find(sample.disk, STORE_PATH, ".table", &tables);
    const char *path = tables.paths[0];
    const uint64_t blocks_end = footer_of(sample.disk, path).index_offset;
    for (struct frame block = {0}; block.end < blocks_end;) {
        block = frame_at(disk_get(sample.disk, path).data, block.end);
        describe_case("the size of the block at %zu is damaged", (size_t)block.offset);
        workload damaged = workload_after_process_death(&sample);
        flip_bit(damaged.disk, path, block.offset, 3);

        contents expected = *before;
        siftkv *db = NULL;
        MUST(open_reader_on(damaged.disk, STORE_PATH, &db));
        for (size_t key = 0; key < KEY_COUNT; key++) {
            bool found = false;
            expected.versions[key] *= siftkv_has(db, key_at(key), &found) == SIFTKV_OK;
        }
        MUST(siftkv_close(db));
        REQUIRE(!contents_equal(&expected, before), "no lookup met the damage");
        findings found = check_repair(&damaged);
        require_finding(&found, file_name_of(path));
        require_unchanged_contents(&damaged, &expected);
        workload_free(&damaged);
    }
    workload_free(&sample);
}

static void a_second_repair_keeps_what_the_first_set_aside(void **state)
{
    (void)state;
    workload sample = make_sample(test_seed(), one_file_a_run, "open batch flush put close");
    siftkv_slice damaged[3];
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        describe_case("repair %zu of the manifest", i + 1);
        flip_bit(sample.disk, MANIFEST_PATH, 20 + i, 0);
        damaged[i] = disk_get(sample.disk, MANIFEST_PATH);
        check_repair(&sample);
        for (size_t earlier = 0; earlier <= i; earlier++) {
            REQUIRE(is_set_aside(sample.disk, damaged[earlier]), "a damaged file was replaced");
        }
    }
    workload_free(&sample);
}

static void repair_needs_a_store_and_its_lock(void **state)
{
    (void)state;
    describe_case("repair of a missing store, a foreign directory and an open store");
    workload running = workload_new(test_seed());
    struct file_system *fs = disk_file_system(running.disk);
    EXPECT(SIFTKV_NO_STORE, repair_on(running.disk).status);
    REQUIRE(fs->make_directory(fs, WORKING_DIRECTORY, STORE_PATH, 0777) == 0, "no directory");
    disk_put(running.disk, STORE_PATH "/notes.txt", siftkv_text("not a store"));
    uint64_t before = disk_hash(running.disk);
    EXPECT(SIFTKV_NO_STORE, repair_on(running.disk).status);
    EXPECT(SIFTKV_NO_STORE, verify_on(running.disk).status);
    REQUIRE(disk_hash(running.disk) == before, "repair wrote into a foreign directory");
    disk_remove(running.disk, STORE_PATH "/notes.txt");
    workload_run(&running, "open put");
    EXPECT(SIFTKV_LOCKED, repair_on(running.disk).status);
    workload_free(&running);
}

/* ---- Interrupted repairs: another run must end where an undisturbed one does ---- */

typedef struct {
    workload damaged;
    contents repaired;
    siftkv_slice damaged_files[3];
    size_t damaged_file_count;
} repair_case;

static void damage_file(repair_case *made, const char *path, size_t offset)
{
    flip_bit(made->damaged.disk, path, offset, 1);
    made->damaged_files[made->damaged_file_count++] = disk_get(made->damaged.disk, path);
}

/* A block and a log record are damaged, and in odd cases the manifest too. */
static repair_case make_repair_case(size_t number)
{
    const sample_style style = {.write_buffer_bytes = 8192, .value_size = 4};
    repair_case made = {
        .damaged = make_sample(test_seed() + number, style,
                               "open load commit batch delete-range put flush delete*2 flush "
                               "put sync put sync put sync")};
    path_list files;
    disk_find(made.damaged.disk, STORE_PATH, ".table", &files);
    damage_file(&made, files.paths[0], footer_of(made.damaged.disk, files.paths[0]).index_offset);
    flip_bit(made.damaged.disk, files.paths[1], FRAME_HEADER_SIZE, 1);
    disk_find(made.damaged.disk, STORE_PATH, ".wal", &files);
    damage_file(&made, files.paths[0],
                find_frame(made.damaged.disk, files.paths[0], FRAME_LOG_RECORD).end);
    if (number % 2 == 1) {
        damage_file(&made, MANIFEST_PATH, FRAME_HEADER_SIZE);
    }
    describe_case("undisturbed repair %zu", number);
    workload reference = workload_after_process_death(&made.damaged);
    check_repair(&reference);
    made.repaired = *promise_present(&reference.promise);
    workload_free(&reference);
    return made;
}

static void finish_repair(const repair_case *of, workload *interrupted)
{
    /* Until then, the store must refuse to answer, or answer as before or after the repair. */
    siftkv *db = NULL;
    if (verify_on(interrupted->disk).status == SIFTKV_CORRUPT &&
        open_reader_on(interrupted->disk, STORE_PATH, &db) == SIFTKV_OK) {
        check_contents(db, &of->repaired, SIFTKV_CORRUPT);
        MUST(siftkv_close(db));
    }
    MUST(repair_on(interrupted->disk).status);
    MUST(verify_on(interrupted->disk).status);
    contents held = contents_on(interrupted->disk);
    REQUIRE(contents_equal(&held, &of->repaired), "the interruption changed what was saved");
    for (size_t i = 0; i < of->damaged_file_count; i++) {
        REQUIRE(is_set_aside(interrupted->disk, of->damaged_files[i]), "damaged file %zu is gone",
                i);
    }
    workload_free(interrupted);
}

static void a_repair_survives_a_crash_at_every_call(void **state)
{
    (void)state;
    hash_set distinct = {0};
    for (size_t number = 0; number < 4 * test_rounds(); number++) {
        repair_case made = make_repair_case(number);
        workload running = workload_after_process_death(&made.damaged);
        state_list kept = {.running = &running};
        disk_set_hook(running.disk, keep_states, &kept);
        MUST(repair_on(running.disk).status);
        keep_states(&kept, CALL_WRITE, "");
        workload_free(&running);
        for (size_t i = 0; i < kept.count; i++) {
            describe_case("crash state %zu of repair %zu", i, number);
            hash_set_add(&distinct, disk_hash(kept.states[i].disk));
            finish_repair(&made, &kept.states[i]);
        }
        free(kept.states);
        workload_free(&made.damaged);
    }
    report_count(distinct.count, "distinct crash states of a repair recovered");
    hash_set_free(&distinct);
}

static bool repair_with_fault(const repair_case *made, fault_plan plan)
{
    workload hurt = workload_after_process_death(&made->damaged);
    faults_begin(hurt.disk, plan);
    siftkv_status status = repair_on(hurt.disk).status;
    bool reached = faults_end(hurt.disk);
    if (status != SIFTKV_OK) {
        EXPECT(fault_status(plan.kind), status);
    }
    REQUIRE(faults_live_allocation_count() == 0, "memory leaked");
    finish_repair(made, &hurt);
    return reached;
}

static void a_repair_survives_every_failed_call(void **state)
{
    (void)state;
    const fault_kind kinds[] = {FAULT_IO_ERROR, FAULT_NO_SPACE, FAULT_NO_MEMORY};
    size_t fault_count = 0;
    for (size_t number = 0; number < 2 * COUNT_OF(kinds) * test_rounds(); number++) {
        repair_case made = make_repair_case(number);
        fault_plan plan = {.kind = kinds[number % COUNT_OF(kinds)]};
        for (bool reached = true; reached; plan.spared++) {
            describe_case("repair %zu, %s at call %zu", number, fault_name(plan.kind), plan.spared);
            reached = repair_with_fault(&made, plan);
            fault_count += reached;
        }
        workload_free(&made.damaged);
    }
    report_count(fault_count, "injected faults survived by repair");
}

static bool count_down(void *context, uint64_t done, uint64_t total)
{
    REQUIRE(done <= total, "progress passed its total");
    return (*(size_t *)context)-- > 0;
}

static void verify_and_repair_can_be_cancelled(void **state)
{
    (void)state;
    repair_case made = make_repair_case(0);
    siftkv_status status = SIFTKV_CANCELLED;
    for (size_t allowed = 0; status == SIFTKV_CANCELLED; allowed++) {
        describe_case("cancelled at report %zu", allowed);
        workload hurt = workload_after_process_death(&made.damaged);
        struct file_system *fs = disk_file_system(hurt.disk);
        size_t left = allowed;
        status = siftkv_verify_in(fs, STORE_PATH, NULL, count_down, &left);
        EXPECT(left == SIZE_MAX ? SIFTKV_CANCELLED : SIFTKV_CORRUPT, status);
        left = allowed;
        status = siftkv_repair_in(fs, STORE_PATH, NULL, count_down, &left);
        EXPECT(left == SIZE_MAX ? SIFTKV_CANCELLED : SIFTKV_OK, status);
        REQUIRE(allowed > 0 || status == SIFTKV_CANCELLED, "repair reported no progress");
        finish_repair(&made, &hurt);
    }
    workload_free(&made.damaged);
}

int main(void)
{
    faults_watch_memory();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_store_is_left_as_it_is),
        cmocka_unit_test(a_lost_manifest_costs_no_write),
        cmocka_unit_test(a_manifest_lost_in_a_crash_costs_no_acknowledged_write),
        cmocka_unit_test(a_table_lost_after_a_crash_costs_only_its_own_range),
        cmocka_unit_test(a_half_written_table_does_not_discredit_the_manifest),
        cmocka_unit_test(a_lost_manifest_brings_back_no_range_that_was_deleted),
        cmocka_unit_test(repair_keeps_expiries_and_what_they_hide_stays_hidden),
        cmocka_unit_test(a_load_that_cannot_be_proved_committed_is_set_aside),
        cmocka_unit_test(a_damaged_filter_index_or_footer_costs_nothing),
        cmocka_unit_test(a_damaged_block_costs_only_its_own_keys),
        cmocka_unit_test(a_second_repair_keeps_what_the_first_set_aside),
        cmocka_unit_test(repair_needs_a_store_and_its_lock),
        cmocka_unit_test(a_repair_survives_a_crash_at_every_call),
        cmocka_unit_test(a_repair_survives_every_failed_call),
        cmocka_unit_test(verify_and_repair_can_be_cancelled),
    };
    return RUN_TESTS(tests);
}
