#include "tests/reliability/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/seams.h"
#include "tests/reliability/faults.h"
#include "tests/reliability/harness.h"

enum { LARGEST_BATCH = 8, KEYS_IN_A_FILL = 14, BALLAST_COUNT = 4000, LONGEST_LIFE_MS = 8 };

static size_t pick(workload *self, size_t bound)
{
    return random_below(&self->random, bound);
}

static uint32_t new_version(workload *self)
{
    size_t limit = pick(self, 12) == 0 ? self->largest_value_size : 24;
    return make_version(++self->write_count, self->smallest_value_size + pick(self, limit));
}

static uint64_t new_version_that_may_expire(workload *self)
{
    uint32_t version = new_version(self);
    if (!self->uses_format_2 || pick(self, 3) != 0) {
        return version;
    }
    return expiring_version(version, disk_now_ms(self->disk) + 1 + pick(self, LONGEST_LIFE_MS));
}

/* Reads with no fault in the way, to learn which of the allowed states the handle is in. */
static void settle(workload *self, siftkv *db)
{
    if (self->promise.returned + 1 < self->promise.count && !disk_process_is_dead(self->disk)) {
        faults_pause(true);
        contents found = read_contents(db);
        faults_pause(false);
        REQUIRE(promise_settle(&self->promise, &found), "the store is in no state that it may be");
    }
}

static siftkv_status finish_write(workload *self, siftkv_status status, bool synced)
{
    if (disk_process_is_dead(self->disk)) { /* nobody was told what became of it */
        return status;
    }
    if (status < 0) {
        /* A failure that leaves the handle writable has changed nothing. */
        self->refusal = siftkv_health(self->db);
        self->promise.count -= self->refusal == SIFTKV_OK;
        settle(self, self->db);
        return status;
    }
    EXPECT(SIFTKV_OK, self->refusal);
    promise_write_returned(&self->promise);
    if (synced) {
        promise_synced(&self->promise);
    }
    return status;
}

static siftkv_status finish_plain_write(workload *self, siftkv_status status)
{
    return finish_write(self, status, self->options.sync_writes);
}

static siftkv_status finish_sync(workload *self, siftkv_status status)
{
    if (status == SIFTKV_OK && !disk_process_is_dead(self->disk)) {
        promise_synced(&self->promise);
    }
    return status;
}

/* ---- Writes ---- */

static siftkv_status put_version(workload *self, size_t key, uint64_t version)
{
    char storage[VALUE_CAPACITY];
    promise_begin_write(&self->promise)->versions[key] = version;
    siftkv_slice value = value_of(key, version, storage);
    uint64_t expiry_ms = expiry_of(version);
    return finish_plain_write(self,
                              expiry_ms == SIFTKV_NEVER
                                  ? siftkv_put(self->db, key_at(key), value)
                                  : siftkv_put_until(self->db, key_at(key), value, expiry_ms));
}

static siftkv_status put(workload *self)
{
    size_t key = pick(self, KEY_COUNT);
    return put_version(self, key, new_version_that_may_expire(self));
}

/* Prefers a key that is there, since only that deletion can be seen to fail. */
static size_t pick_present_key(workload *self)
{
    size_t key = pick(self, KEY_COUNT);
    for (size_t i = 0; i < KEY_COUNT && !promise_present(&self->promise)->versions[key]; i++) {
        key = (key + 1) % KEY_COUNT;
    }
    return key;
}

static siftkv_status delete_key(workload *self)
{
    size_t key = pick_present_key(self);
    promise_begin_write(&self->promise)->versions[key] = 0;
    return finish_plain_write(self, siftkv_delete(self->db, key_at(key)));
}

/* Overwrites a key with an entry that the next tick ends. */
static siftkv_status put_briefly(workload *self)
{
    REQUIRE(self->uses_format_2, "this workload must stay in format 1");
    size_t key = pick_present_key(self);
    return put_version(self, key, expiring_version(new_version(self), disk_now_ms(self->disk) + 1));
}

/* The ends are keys, or lie just above one, or are open. */
static siftkv_status delete_range(workload *self)
{
    size_t first = pick(self, 6) == 0 ? 0 : pick_present_key(self);
    size_t end = first + 1 + pick(self, pick(self, 4) == 0 ? KEY_COUNT : 6);
    siftkv_slice from = key_at(first);
    siftkv_slice to = key_at(end < KEY_COUNT ? end : 0);
    if (end < KEY_COUNT && pick(self, 2)) {
        to = (siftkv_slice){key_at(end - 1).data, key_at(end - 1).size + 1};
    }
    contents *after = promise_begin_write(&self->promise);
    for (size_t key = first; key < end && key < KEY_COUNT; key++) {
        after->versions[key] = 0;
    }
    siftkv_status status =
        siftkv_delete_range(self->db, first > 0 ? &from : NULL, end < KEY_COUNT ? &to : NULL);
    return finish_write(self, status, true);
}

static siftkv_status expect_version(siftkv_batch *batch, size_t key, uint64_t version)
{
    char storage[VALUE_CAPACITY];
    siftkv_slice value = value_of(key, version, storage);
    return siftkv_batch_expect(batch, key_at(key), version ? &value : NULL);
}

/* Writes one key on a condition about another, which one time in three does not hold. */
static siftkv_status swap(workload *self)
{
    char storage[VALUE_CAPACITY];
    size_t watched = pick(self, KEY_COUNT);
    size_t key = pick(self, KEY_COUNT);
    uint32_t version = new_version(self);
    uint64_t expected = promise_present(&self->promise)->versions[watched];
    bool holds = pick(self, 3) != 0;
    if (!holds) {
        expected = expected && pick(self, 2) ? 0 : version;
    }
    siftkv_batch *batch = NULL;
    siftkv_status status = siftkv_batch_new(&batch);
    status = status < 0 ? status : expect_version(batch, watched, expected);
    status =
        status < 0 ? status : siftkv_batch_put(batch, key_at(key), value_of(key, version, storage));
    if (status == SIFTKV_OK && holds) {
        promise_begin_write(&self->promise)->versions[key] = version;
        status = finish_write(self, siftkv_write(self->db, batch), self->options.sync_writes);
    } else if (status == SIFTKV_OK) {
        status = siftkv_write(self->db, batch);
        REQUIRE(status < 0, "a batch was written though its expectation did not hold");
        status = status == SIFTKV_CONFLICT ? SIFTKV_OK : status;
    }
    siftkv_batch_free(batch);
    return status;
}

static siftkv_status add_ballast(workload *self)
{
    siftkv_batch *batch = NULL;
    MUST(siftkv_batch_new(&batch));
    for (unsigned i = 0; i < BALLAST_COUNT; i++) {
        char key[16];
        snprintf(key, sizeof key, BALLAST_PREFIX "%04u", i);
        MUST(siftkv_batch_put(batch, siftkv_text(key), siftkv_text("")));
    }
    MUST(siftkv_write(self->db, batch));
    siftkv_batch_free(batch);
    return SIFTKV_OK;
}

static siftkv_status tick(workload *self)
{
    disk_pass_time(self->disk, 1 + pick(self, LONGEST_LIFE_MS / 2));
    promise_expire(&self->promise, disk_now_ms(self->disk));
    contents_expire(&self->reader_view, disk_now_ms(self->disk));
    return SIFTKV_OK;
}

static siftkv_status write_batch(workload *self)
{
    char storage[VALUE_CAPACITY];
    contents after = *promise_present(&self->promise);
    siftkv_batch *batch = NULL;
    siftkv_status status = siftkv_batch_new(&batch);
    for (size_t left = 2 + pick(self, LARGEST_BATCH - 1); left > 0 && status == SIFTKV_OK; left--) {
        size_t key = pick(self, KEY_COUNT);
        uint64_t version = pick(self, 4) == 0 ? 0 : new_version_that_may_expire(self);
        siftkv_status added =
            version ? siftkv_batch_put_until(batch, key_at(key), value_of(key, version, storage),
                                             expiry_of(version))
                    : siftkv_batch_delete(batch, key_at(key));
        /* A failed add leaves the batch as it was, so the rest is still written. */
        if (added == SIFTKV_OK) {
            after.versions[key] = version;
        } else {
            EXPECT(self->tolerated, added);
        }
    }
    if (status == SIFTKV_OK && !contents_equal(&after, promise_present(&self->promise))) {
        *promise_begin_write(&self->promise) = after;
        status = finish_plain_write(self, siftkv_write(self->db, batch));
    }
    siftkv_batch_free(batch);
    return status;
}

static siftkv_status put_many_if_absent(workload *self)
{
    enum { COUNT = 3 };
    char storage[COUNT][VALUE_CAPACITY];
    siftkv_slice keys[COUNT];
    siftkv_slice values[COUNT];
    bool is_new[COUNT];
    bool inserted[COUNT];
    contents *after = promise_begin_write(&self->promise);
    for (size_t i = 0; i < COUNT; i++) {
        size_t key = pick(self, KEY_COUNT);
        uint32_t version = new_version(self);
        keys[i] = key_at(key);
        values[i] = value_of(key, version, storage[i]);
        is_new[i] = after->versions[key] == 0;
        after->versions[key] = is_new[i] ? version : after->versions[key];
    }
    bool writes = !contents_equal(after, promise_present(&self->promise));
    siftkv_status status = siftkv_put_many_if_absent(self->db, keys, values, COUNT, inserted);
    REQUIRE(status < 0 || memcmp(inserted, is_new, sizeof is_new) == 0, "the wrong keys were new");
    if (!writes) {
        self->promise.count--;
        return status;
    }
    return finish_write(self, status, self->options.sync_writes);
}

static siftkv_status sync_store(workload *self)
{
    return finish_sync(self, siftkv_sync(self->db));
}

/* ---- Background work ---- */

static siftkv_status flush(workload *self)
{
    return finish_sync(self, siftkv_flush(self->db));
}

static siftkv_status compact(workload *self)
{
    return finish_sync(self, siftkv_compact(self->db));
}

static siftkv_status flush_step(workload *self)
{
    return self->background_threads ? SIFTKV_OK : siftkv_run_flush_step(self->db, &(bool){false});
}

static siftkv_status compaction_step(workload *self)
{
    return self->background_threads ? SIFTKV_OK
                                    : siftkv_run_compaction_step(self->db, &(bool){false});
}

static siftkv_status wait_idle(workload *self)
{
    return siftkv_wait_idle(self->db);
}

/* ---- Bulk load and backup ---- */

static siftkv_status drop_load(workload *self)
{
    siftkv_loader_close(self->loader);
    self->loader = NULL;
    return SIFTKV_OK;
}

static siftkv_status fill_load(workload *self)
{
    char storage[VALUE_CAPACITY];
    siftkv_status status = SIFTKV_OK;
    for (size_t i = 0; i < KEYS_IN_A_FILL && self->loader; i++) {
        size_t key = pick(self, KEY_COUNT);
        uint64_t version = new_version_that_may_expire(self);
        if (self->uses_format_2 && pick(self, 6) == 0) {
            version = expiring_version((uint32_t)version, disk_now_ms(self->disk)); /* a delete */
        }
        self->loaded.versions[key] = version;
        status = siftkv_loader_add_until(self->loader, key_at(key), value_of(key, version, storage),
                                         expiry_of(version));
        if (status < 0) {
            REQUIRE(siftkv_loader_commit(self->loader) < 0, "a load that lost a key committed");
            drop_load(self);
        }
    }
    return status;
}

static siftkv_status begin_load(workload *self, siftkv_load_mode mode)
{
    drop_load(self);
    self->loaded = (contents){0};
    self->loading_process = self->process;
    self->load_replaces = mode == SIFTKV_LOAD_REPLACE;
    siftkv_status status = siftkv_loader_open(self->db, mode, &self->loader);
    return status < 0 ? status : fill_load(self);
}

static siftkv_status begin_merging_load(workload *self)
{
    return begin_load(self, SIFTKV_LOAD_MERGE);
}

static siftkv_status begin_replacing_load(workload *self)
{
    return begin_load(self, SIFTKV_LOAD_REPLACE);
}

static siftkv_status commit_load(workload *self)
{
    if (!self->loader) {
        return SIFTKV_OK;
    }
    contents *after = promise_begin_write(&self->promise);
    for (size_t key = 0; key < KEY_COUNT; key++) {
        if (self->loaded.versions[key] || self->load_replaces) {
            after->versions[key] = self->loaded.versions[key];
        }
    }
    contents_expire(after, disk_now_ms(self->disk));
    siftkv_status status = finish_write(self, siftkv_loader_commit(self->loader), true);
    drop_load(self);
    return status;
}

static siftkv_status back_up(workload *self, siftkv *db, const contents *view)
{
    promise *made = &self->promise;
    snprintf(made->backup_path, sizeof made->backup_path, "backup-%u", ++self->backup_count);
    made->backup = *view;
    made->backup_exists = false;
    made->backup_fills_directory = false;
    if (pick(self, 3) == 0) {
        struct file_system *fs = disk_file_system(self->disk);
        made->backup_fills_directory = true;
        faults_pause(true);
        REQUIRE(fs->make_directory(fs, WORKING_DIRECTORY, made->backup_path, 0777) == 0 ||
                    disk_process_is_dead(self->disk),
                "no directory");
        faults_pause(false);
    }
    siftkv_status status = siftkv_backup(db, made->backup_path);
    made->backup_exists = status == SIFTKV_OK;
    return status;
}

static siftkv_status back_up_writer(workload *self)
{
    return back_up(self, self->db, promise_present(&self->promise));
}

/* ---- Reads ---- */

static siftkv_status read_all(workload *self)
{
    return check_contents(self->db, promise_present(&self->promise), self->tolerated);
}

static void ignore_step(void *context, const siftkv_step *step)
{
    (void)context;
    (void)step;
}

static void count_file(void *context, const siftkv_file_info *file)
{
    (void)file;
    ++*(size_t *)context;
}

static siftkv_status inspect(workload *self)
{
    size_t key = pick(self, KEY_COUNT);
    bool present = promise_present(&self->promise)->versions[key] != 0;
    siftkv_status status = siftkv_explain(self->db, key_at(key), ignore_step, NULL);
    REQUIRE(status < 0 || (status == SIFTKV_OK) == present, "explain is wrong about key %zu", key);
    bool found = !present;
    status = status < 0 ? status : siftkv_has(self->db, key_at(key), &found);
    REQUIRE(status < 0 || found == present, "has is wrong about key %zu", key);
    size_t file_count = 0;
    status = status < 0 ? status : siftkv_list_files(self->db, count_file, &file_count);
    return status < 0 ? status : siftkv_preload(self->db);
}

static siftkv_status read_snapshot(workload *self)
{
    siftkv *view = NULL;
    siftkv_status status = siftkv_snapshot(self->db, &view);
    if (status == SIFTKV_OK) {
        status = check_contents(view, promise_present(&self->promise), self->tolerated);
    }
    MUST(siftkv_close(view));
    return status;
}

/* Opens a read-only handle, or refreshes it. After a failure it must show what it did before. */
static siftkv_status follow(workload *self)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    options.access = self->options.access;
    siftkv_status status = self->reader ? siftkv_refresh(self->reader)
                                        : open_on(self->disk, STORE_PATH, &options, &self->reader);
    if (status == SIFTKV_NO_STORE && !self->promise.store_exists) {
        return SIFTKV_OK;
    }
    if (status == SIFTKV_OK) {
        /* The reader may see a failed write that the writer does not, or the other way round. */
        promise of_writer = self->promise;
        settle(self, self->reader);
        self->reader_view = *promise_present(&self->promise);
        self->promise = of_writer;
    }
    siftkv_status read =
        self->reader ? check_contents(self->reader, &self->reader_view, self->tolerated) : status;
    return status < 0 ? status : read;
}

static siftkv_status back_up_reader(workload *self)
{
    return self->reader ? back_up(self, self->reader, &self->reader_view) : SIFTKV_OK;
}

static siftkv_status allow_missing_store(const workload *self, siftkv_status status)
{
    return status == SIFTKV_NO_STORE && !self->promise.store_exists ? SIFTKV_OK : status;
}

void forbid_finding(void *context, const siftkv_finding *finding)
{
    (void)context;
    REQUIRE(false, "a sound store has a finding: %s", finding->message);
}

static siftkv_status verify(workload *self)
{
    struct file_system *fs = disk_file_system(self->disk);
    return allow_missing_store(self, siftkv_verify_in(fs, STORE_PATH, forbid_finding, NULL, NULL));
}

static siftkv_status repair(workload *self)
{
    struct file_system *fs = disk_file_system(self->disk);
    return allow_missing_store(self, siftkv_repair_in(fs, STORE_PATH, forbid_finding, NULL, NULL));
}

/* ---- Opening and closing ---- */

static size_t process_count(const workload *self)
{
    return self->options.flags == SIFTKV_SHARED ? MAX_PROCESS_COUNT : 1;
}

static void act_as(workload *self, size_t process)
{
    self->handles[self->process] = self->db;
    self->refusals[self->process] = self->refusal;
    self->process = process;
    self->db = self->handles[process];
    self->refusal = self->refusals[process];
    disk_act_as(self->disk, process);
}

/* Another process that has the store open, or else the one that is acting. */
static size_t find_another(const workload *self)
{
    for (size_t i = 1; i < MAX_PROCESS_COUNT; i++) {
        if (self->handles[(self->process + i) % MAX_PROCESS_COUNT]) {
            return (self->process + i) % MAX_PROCESS_COUNT;
        }
    }
    return self->process;
}

static siftkv_status open_handle(workload *self)
{
    struct environment where = {.fs = disk_file_system(self->disk),
                                .background_threads = self->background_threads,
                                .clock = disk_clock(self->disk),
                                .block_size = self->has_top_indexes ? 48 : 0,
                                .piece_block_count = self->has_top_indexes ? 2 : 0};
    siftkv_status status = siftkv_open_in(where, STORE_PATH, &self->options, &self->db);
    REQUIRE((status == SIFTKV_OK) == (self->db != NULL), "the handle disagrees with the status");
    if (status == SIFTKV_OK && !disk_process_is_dead(self->disk)) {
        settle(self, self->db);
        self->promise.store_exists = true;
        self->refusal = SIFTKV_OK;
    }
    /* What a writer has recovered is durable, or it could not answer EXISTS for it. */
    return find_another(self) == self->process ? finish_sync(self, status) : status;
}

static siftkv_status close_handle(workload *self)
{
    if (self->loading_process == self->process) {
        drop_load(self);
    }
    MUST(siftkv_close(self->reader));
    self->reader = NULL;
    if (!self->db) {
        return SIFTKV_OK;
    }
    siftkv_stats stats = SIFTKV_STATS_INIT;
    faults_pause(true);
    bool syncs = find_another(self) == self->process ||
                 (siftkv_read_stats(self->db, &stats) == SIFTKV_OK && stats.writes > 0);
    faults_pause(false);
    siftkv_status status = siftkv_close(self->db);
    self->db = NULL;
    REQUIRE(status < 0 || self->refusal == SIFTKV_OK, "close hid an earlier failure");
    return syncs ? finish_sync(self, status) : status;
}

void workload_read_as_another(workload *self)
{
    size_t other = find_another(self);
    if (other != self->process) {
        disk_act_as(self->disk, other);
        contents found = read_contents(self->handles[other]);
        promise allowed = self->promise;
        REQUIRE(promise_settle(&allowed, &found), "a lookup beside a writer sees a wrong state");
        disk_act_as(self->disk, self->process);
    }
}

void workload_kill_caller(workload *self)
{
    disk_kill_process(self->disk);
    self->tolerated = SIFTKV_IO_ERROR;
}

/* If the acting process is dead, frees what it had, and learns what became of its last write. */
static siftkv_status bury(workload *self, siftkv_status status)
{
    if (!disk_process_is_dead(self->disk)) {
        return status;
    }
    size_t dead = self->process;
    (void)close_handle(self);
    disk_replace_process(self->disk);
    self->tolerated = SIFTKV_OK;
    workload_read_as_another(self);
    act_as(self, find_another(self));
    if (self->db) {
        /* These may come upon what it has left before any write does. */
        MUST(pick(self, 2) ? flush_step(self) : SIFTKV_OK);
        MUST(pick(self, 2) ? compaction_step(self) : SIFTKV_OK);
        if (pick(self, 2)) {
            MUST(siftkv_sync(self->db));
            promise synced = self->promise;
            disk *cut = disk_after_power_cut(self->disk, NULL);
            promise_check(&synced, cut);
            disk_free(cut);
        }
        MUST(siftkv_put_many_if_absent(self->db, NULL, NULL, 0, NULL));
        settle(self, self->db);
        self->promise.count = self->promise.returned + 1;
        workload_read_as_another(self);
    }
    act_as(self, dead);
    MUST(open_handle(self));
    return SIFTKV_OK;
}

static siftkv_status for_each_process(workload *self, siftkv_status (*run)(workload *self))
{
    siftkv_status worst = SIFTKV_OK;
    for (size_t process = 0; process < process_count(self); process++) {
        act_as(self, process);
        siftkv_status status = bury(self, run(self));
        status = status == SIFTKV_OK && run == close_handle ? run(self) : status; /* a successor */
        worst = worst < 0 ? worst : status;
    }
    return worst;
}

static siftkv_status open_store(workload *self)
{
    return for_each_process(self, open_handle);
}

static siftkv_status close_store(workload *self)
{
    return for_each_process(self, close_handle);
}

static siftkv_status reopen(workload *self)
{
    siftkv_status closed = close_handle(self);
    siftkv_status opened = disk_process_is_dead(self->disk) ? closed : open_handle(self);
    return opened < 0 ? opened : closed;
}

/* So that files with different filters come to lie side by side. */
static siftkv_status retune(workload *self)
{
    workload_choose_format(self, self->uses_format_2);
    return reopen(self);
}

/* The work goes on with a copy of the disk, so hooks and faults end here. */
static siftkv_status kill_process(workload *self)
{
    workload successor = workload_after_process_death(self);
    workload_free(self);
    *self = successor;
    return SIFTKV_OK;
}

/* ---- Scripts ---- */

typedef struct {
    const char *word;
    siftkv_status (*run)(workload *self);
    bool needs_writer;
    size_t weight; /* among the random picks */
} step;

static const step steps[] = {
    {"put", put, true, 20},
    {"delete", delete_key, true, 8},
    {"batch", write_batch, true, 12},
    {"insert", put_many_if_absent, true, 4},
    {"swap", swap, true, 4},
    {"delete-range", delete_range, true, 3},
    {"put-briefly", put_briefly, true, 0},
    {"ballast", add_ballast, true, 0},
    {"tick", tick, false, 6},
    {"sync", sync_store, true, 6},
    {"flush", flush, true, 2},
    {"compact", compact, true, 1},
    {"flush-step", flush_step, true, 6},
    {"compaction-step", compaction_step, true, 6},
    {"idle", wait_idle, true, 1},
    {"load", begin_merging_load, true, 2},
    {"load-replacing", begin_replacing_load, true, 1},
    {"fill", fill_load, true, 2},
    {"commit", commit_load, true, 5},
    {"drop", drop_load, true, 1},
    {"backup", back_up_writer, true, 1},
    {"read", read_all, true, 1},
    {"inspect", inspect, true, 1},
    {"snapshot", read_snapshot, true, 0},
    {"follow", follow, false, 1},
    {"backup-reader", back_up_reader, false, 1},
    {"verify", verify, false, 0},
    {"repair", repair, false, 0},
    {"open", open_store, false, 0},
    {"close", close_store, false, 0},
    {"reopen", reopen, false, 2},
    {"retune", retune, false, 1},
    {"kill", kill_process, false, 0},
};

static const step *find_step(const char *word, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (slices_equal(siftkv_text(steps[i].word), (siftkv_slice){word, size})) {
            return &steps[i];
        }
    }
    violation(__FILE__, __LINE__, "a script has the unknown word %.*s", (int)size, word);
}

static const step *random_step(workload *self)
{
    if (self->promise.count == PROMISE_CAPACITY) {
        return find_step("sync", strlen("sync"));
    }
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        total += steps[i].weight;
    }
    const step *chosen = steps;
    for (size_t ticket = pick(self, total); ticket >= chosen->weight; chosen++) {
        ticket -= chosen->weight;
    }
    return chosen;
}

static void run_step(workload *self, const step *chosen)
{
    if (process_count(self) > 1) {
        bool loads = self->loader && strstr("load-replacing fill commit drop", chosen->word);
        act_as(self, loads ? self->loading_process : pick(self, MAX_PROCESS_COUNT));
    }
    if (chosen->needs_writer && !self->db) {
        return;
    }
    siftkv_status status = bury(self, chosen->run(self));
    if (status < 0) {
        REQUIRE(status == self->tolerated, "%s gave %s", chosen->word, siftkv_status_name(status));
        REQUIRE(siftkv_last_error()[0] != '\0', "%s failed without a message", chosen->word);
        self->failure_count++;
    }
    if (self->after_step) {
        self->after_step(self, chosen->word);
    }
}

void workload_run(workload *self, const char *script)
{
    for (; *script; script += strspn(script, " ")) {
        size_t size = strcspn(script, " *");
        bool is_random = slices_equal(siftkv_text("any"), (siftkv_slice){script, size});
        size_t repeats = script[size] == '*' ? strtoul(script + size + 1, NULL, 10) : 1;
        for (size_t i = 0; i < repeats; i++) {
            run_step(self, is_random ? random_step(self) : find_step(script, size));
        }
        script += strcspn(script, " ");
    }
}

void workload_choose_format(workload *self, bool uses_format_2)
{
    const size_t prefix_sizes[] = {SIFTKV_PREFIX_NONE, strlen("key-0"), strlen("key-00")};
    bool has_fuse = uses_format_2 && pick(self, 3) == 0;
    self->uses_format_2 = uses_format_2;
    self->options.filtering = has_fuse ? SIFTKV_FILTER_FUSE : SIFTKV_FILTER_BLOOM;
    self->options.filtering = pick(self, 8) ? self->options.filtering : SIFTKV_FILTER_NONE;
    self->options.prefix_size =
        prefix_sizes[pick(self, uses_format_2 ? COUNT_OF(prefix_sizes) : 1)];
}

workload workload_new(uint64_t seed)
{
    workload self = {.disk = disk_new(), .promise = PROMISE_INIT, .options = SIFTKV_OPTIONS_INIT};
    self.random = random_next(&seed);
    self.options.write_buffer_bytes = (size_t)384 << pick(&self, 3);
    self.options.sync_writes = pick(&self, 4) == 0;
    self.options.access = (siftkv_access)pick(&self, SIFTKV_ACCESS_DIRECT + 1);
    self.options.compression = pick(&self, 2) ? SIFTKV_COMPRESSION_LZ4 : SIFTKV_COMPRESSION_NONE;
    workload_choose_format(&self, pick(&self, 2));
    self.options.hash_seed = random_next(&self.random) | 1;
    self.smallest_value_size = SMALLEST_VALUE_SIZE;
    self.largest_value_size = pick(&self, 4) ? 600 : 5000;
    if (pick(&self, 3) == 0) {
        disk_refuse_links(self.disk);
    }
    return self;
}

workload workload_resumed(const workload *self, disk *where)
{
    return (workload){
        .disk = where,
        .promise = self->promise,
        .options = self->options,
        .uses_format_2 = self->uses_format_2,
        .has_top_indexes = self->has_top_indexes,
        .smallest_value_size = self->smallest_value_size,
        .largest_value_size = self->largest_value_size,
        .random = self->random,
        .write_count = self->write_count,
        .backup_count = self->backup_count,
    };
}

workload workload_after_process_death(const workload *self)
{
    return workload_resumed(self, disk_after_process_death(self->disk));
}

workload workload_after_power_cut(const workload *self, uint64_t *random)
{
    workload resumed = workload_resumed(self, disk_after_power_cut(self->disk, random));
    resumed.promise.returned = 0;
    return resumed;
}

void workload_free(workload *self)
{
    self->after_step = NULL;
    workload_run(self, "close");
    disk_free(self->disk);
}
