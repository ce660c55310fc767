/* A store on a disk of a few megabytes. One that has filled it can still be opened, read and
 * shrunk, and work that nobody asked for never fails for want of room. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/seams.h"
#include "tests/reliability/damage.h"
#include "tests/reliability/harness.h"

enum { CAPACITY = 2 << 20, KEY_SIZE = 16, VALUE_SIZE = 400, ID_LIMIT = 4 * CAPACITY / VALUE_SIZE };

/* Ids are put in turn, and their keys fall all over. */
typedef struct {
    disk *disk;
    siftkv *db;
    siftkv_options options;
    bool has_threads;
    size_t id_count;
    bool is_live[ID_LIMIT];
} filler;

typedef struct {
    char key[KEY_SIZE + 1];
    uint64_t value[VALUE_SIZE / sizeof(uint64_t)];
} record;

static record record_of(size_t id)
{
    record made;
    uint64_t random = id * 1000;
    snprintf(made.key, sizeof made.key, "%016" PRIx64, random_next(&random));
    for (size_t i = 0; i < COUNT_OF(made.value); i++) {
        made.value[i] = random_next(&random);
    }
    return made;
}

static bool is_in_lower_half(size_t id)
{
    return record_of(id).key[0] < '8';
}

static void open_filler(filler *self)
{
    struct environment where = {.fs = disk_file_system(self->disk),
                                .background_threads = self->has_threads,
                                .clock = disk_clock(self->disk)};
    MUST(siftkv_open_in(where, STORE_PATH, &self->options, &self->db));
}

static filler *filler_new(size_t write_buffer_bytes, bool has_threads)
{
    filler *self = copy_of(&(filler){.options = SIFTKV_OPTIONS_INIT}, sizeof *self);
    self->disk = disk_new();
    self->has_threads = has_threads;
    self->options.write_buffer_bytes = write_buffer_bytes;
    self->options.hash_seed = test_seed() | 1;
    disk_set_capacity(self->disk, CAPACITY);
    open_filler(self);
    return self;
}

static void filler_free(filler *self)
{
    MUST(siftkv_close(self->db));
    MUST(verify_on(self->disk).status);
    disk_free(self->disk);
    free(self);
}

static siftkv_status put_next(filler *self, uint64_t expiry_ms)
{
    REQUIRE(self->id_count < ID_LIMIT, "the disk never fills");
    record next = record_of(self->id_count);
    siftkv_status status = siftkv_put_until(self->db, siftkv_text(next.key),
                                            (siftkv_slice){next.value, VALUE_SIZE}, expiry_ms);
    self->is_live[self->id_count++] = status == SIFTKV_OK;
    return status;
}

/* Returns how many puts there was room for. The lower half of the keys may be given an expiry. */
static size_t fill(filler *self, uint64_t expiry_ms)
{
    for (size_t count = 0;; count++) {
        siftkv_status status =
            put_next(self, is_in_lower_half(self->id_count) ? expiry_ms : SIFTKV_NEVER);
        if (status != SIFTKV_OK) {
            EXPECT(SIFTKV_NO_SPACE, status);
            return count;
        }
    }
}

static void check_every_key(const filler *self)
{
    siftkv_buffer value = {0};
    uint64_t live_count = 0;
    for (size_t id = 0; id < self->id_count; id++) {
        record expected = record_of(id);
        EXPECT(self->is_live[id] ? SIFTKV_OK : SIFTKV_NOT_FOUND,
               siftkv_get(self->db, siftkv_text(expected.key), &value));
        REQUIRE(!self->is_live[id] || slices_equal((siftkv_slice){value.data, value.size},
                                                   (siftkv_slice){expected.value, VALUE_SIZE}),
                "id %zu has the wrong value", id);
        live_count += self->is_live[id];
    }
    siftkv_buffer_free(&value);
    uint64_t count = 0;
    MUST(siftkv_count(self->db, NULL, NULL, &count));
    assert_int_equal(count, live_count);
}

/* ---- What comes between filling and shrinking ---- */

typedef enum { STAYS_OPEN, IS_CLOSED, IS_KILLED, INTERLUDE_COUNT } interlude;

static void pass_through(filler *self, interlude between)
{
    if (between == STAYS_OPEN) {
        return;
    }
    disk *left = between == IS_KILLED ? disk_after_process_death(self->disk) : NULL;
    MUST(siftkv_close(self->db));
    if (left) {
        disk_free(self->disk);
        self->disk = left;
    }
    open_filler(self);
}

/* ---- The ways to be rid of the lower half of the keys ---- */

typedef enum { BY_DELETES, BY_RANGE, BY_EXPIRY, WAY_COUNT } way_out;

static void shrink(filler *self, way_out way)
{
    siftkv_slice middle = siftkv_text("8");
    if (way == BY_RANGE) {
        MUST(siftkv_delete_range(self->db, NULL, &middle));
    }
    disk_pass_time(self->disk, way == BY_EXPIRY);
    for (size_t id = 0; id < self->id_count; id++) {
        if (self->is_live[id] && is_in_lower_half(id)) {
            record gone = record_of(id);
            MUST(way == BY_DELETES ? siftkv_delete(self->db, siftkv_text(gone.key)) : SIFTKV_OK);
            self->is_live[id] = false;
        }
    }
}

static void fill_and_shrink(size_t write_buffer_bytes, bool has_threads, interlude between,
                            way_out way)
{
    describe_case("a buffer of %zu bytes, %s threads, interlude %d, way out %d", write_buffer_bytes,
                  has_threads ? "with" : "no", between, way);
    filler *self = filler_new(write_buffer_bytes, has_threads);
    size_t first_count = fill(self, way == BY_EXPIRY ? START_MS + 1 : SIFTKV_NEVER);
    REQUIRE(first_count * VALUE_SIZE > CAPACITY / 4, "only %zu puts fitted", first_count);
    pass_through(self, between);
    check_every_key(self);
    shrink(self, way);
    size_t second_count = fill(self, SIFTKV_NEVER);
    REQUIRE(second_count > first_count / 4, "of %zu keys half went, and made room for only %zu",
            first_count, second_count);
    check_every_key(self);
    filler_free(self);
}

/* The second buffer is larger than the disk. */
static void a_store_that_filled_its_disk_can_be_read_and_shrunk_and_then_takes_puts(void **state)
{
    (void)state;
    for (way_out way = 0; way < WAY_COUNT; way++) {
        for (interlude between = 0; between < INTERLUDE_COUNT; between++) {
            fill_and_shrink(128 << 10, false, between, way);
        }
        fill_and_shrink(4 << 20, false, (interlude)way, way);
        fill_and_shrink(128 << 10, true, (interlude)way, way);
    }
}

typedef struct {
    filler *running;
    size_t call_count, crash_count;
} crasher;

/* Before a sync, the files of a flush or a merge lie beside those that they are to replace. */
static int open_after_a_crash(void *context, disk_call call, const char *name)
{
    (void)name;
    crasher *self = context;
    if (call == CALL_SYNC_FILE && self->call_count++ % 5 == 0) {
        disk *left = disk_after_process_death(self->running->disk);
        siftkv *db = NULL;
        MUST(open_on(left, STORE_PATH, &self->running->options, &db));
        MUST(siftkv_delete_range(db, NULL, NULL));
        MUST(siftkv_put(db, key_at(1), key_at(1)));
        MUST(siftkv_close(db));
        disk_free(left);
        self->crash_count++;
    }
    return 0;
}

static void there_is_always_room_to_recover_from_a_crash(void **state)
{
    (void)state;
    describe_case("crashes on a disk that is filling and being emptied");
    filler *self = filler_new(128 << 10, false);
    crasher crashes = {.running = self};
    disk_set_hook(self->disk, open_after_a_crash, &crashes);
    fill(self, SIFTKV_NEVER);
    shrink(self, BY_DELETES);
    MUST(siftkv_compact(self->db));
    disk_set_hook(self->disk, NULL, NULL);
    REQUIRE(crashes.crash_count > 10, "there were hardly any crashes");
    filler_free(self);
}

static uint64_t run_count_of(siftkv *db)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    MUST(siftkv_read_stats(db, &stats));
    return stats.run_count;
}

/* Something else has taken the room, so that not even two tables can be merged. */
static void a_merge_without_room_waits_and_does_not_end_writing(void **state)
{
    (void)state;
    describe_case("three runs on a disk that others have filled");
    filler *self = filler_new(4 << 20, false);
    disk_set_capacity(self->disk, UNLIMITED);
    for (size_t i = 1; i <= 3 * 1000; i++) {
        MUST(put_next(self, SIFTKV_NEVER));
        MUST(i % 1000 == 0 ? siftkv_flush(self->db) : SIFTKV_OK);
    }
    disk_set_capacity(self->disk, disk_used_bytes(self->disk) + (300 << 10));
    for (size_t i = 0; i < 2; i++) {
        MUST(siftkv_wait_idle(self->db));
        EXPECT(SIFTKV_NO_SPACE, siftkv_compact(self->db));
        fill(self, SIFTKV_NEVER); /* the store does not look at the disk before each put */
        MUST(siftkv_delete(self->db, siftkv_text("absent")));
        REQUIRE(run_count_of(self->db) >= 3, "the runs were merged without room");
        pass_through(self, i == 0 ? IS_CLOSED : STAYS_OPEN);
    }
    disk_set_capacity(self->disk, UNLIMITED);
    MUST(put_next(self, SIFTKV_NEVER));
    MUST(siftkv_wait_idle(self->db));
    assert_int_equal(run_count_of(self->db), 1);
    check_every_key(self);
    filler_free(self);
}

static siftkv_status replace_with_next(filler *self, size_t count)
{
    const size_t first = self->id_count;
    self->id_count += count;
    REQUIRE(self->id_count <= ID_LIMIT, "too many ids");
    siftkv_loader *loader = NULL;
    siftkv_status status = siftkv_loader_open(self->db, SIFTKV_LOAD_REPLACE, &loader);
    for (size_t id = first; id < self->id_count && status == SIFTKV_OK; id++) {
        record next = record_of(id);
        status = siftkv_loader_add(loader, siftkv_text(next.key),
                                   (siftkv_slice){next.value, VALUE_SIZE});
    }
    status = status == SIFTKV_OK ? siftkv_loader_commit(loader) : status;
    siftkv_loader_close(loader);
    for (size_t id = 0; id < self->id_count && status == SIFTKV_OK; id++) {
        self->is_live[id] = id >= first;
    }
    return status;
}

static void a_load_that_does_not_fit_leaves_the_store_and_the_room_as_they_were(void **state)
{
    (void)state;
    describe_case("a load that is larger than the disk");
    filler *self = filler_new(128 << 10, false);
    MUST(put_next(self, SIFTKV_NEVER));
    EXPECT(SIFTKV_NO_SPACE, replace_with_next(self, ID_LIMIT / 2));
    REQUIRE(disk_used_bytes(self->disk) < 4096, "the load's files still take room");
    (void)siftkv_close(self->db); /* a write failed on disk, so it may report that */
    open_filler(self);
    MUST(put_next(self, SIFTKV_NEVER));
    check_every_key(self);
    filler_free(self);
}

/* The buffer is large enough for the loads to be sorted in memory, so their files alone fit. */
static void a_replacing_load_may_use_the_headroom_only_to_shrink_the_store(void **state)
{
    (void)state;
    describe_case("loads that replace a store on a tight disk");
    enum { COUNT = CAPACITY / VALUE_SIZE / 10 * 9 };
    filler *self = filler_new(4 << 20, false);
    EXPECT(SIFTKV_NO_SPACE, replace_with_next(self, COUNT));
    REQUIRE(disk_used_bytes(self->disk) < 4096, "the load's files still take room");
    MUST(put_next(self, SIFTKV_NEVER));
    check_every_key(self);

    MUST(replace_with_next(self, COUNT / 10));
    disk_set_capacity(self->disk, 2 * disk_used_bytes(self->disk) + (16 << 10));
    EXPECT(SIFTKV_NO_SPACE, put_next(self, SIFTKV_NEVER));
    MUST(replace_with_next(self, COUNT / 11));
    check_every_key(self);
    filler_free(self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_that_filled_its_disk_can_be_read_and_shrunk_and_then_takes_puts),
        cmocka_unit_test(there_is_always_room_to_recover_from_a_crash),
        cmocka_unit_test(a_merge_without_room_waits_and_does_not_end_writing),
        cmocka_unit_test(a_load_that_does_not_fit_leaves_the_store_and_the_room_as_they_were),
        cmocka_unit_test(a_replacing_load_may_use_the_headroom_only_to_shrink_the_store),
    };
    return RUN_TESTS(tests);
}
