/* A value of a megabyte or more goes to the log and to its table in several writes. */
#include <errno.h>

#include "tests/reliability/damage.h"
#include "tests/reliability/harness.h"
#include "tests/reliability/promise.h"

enum { LARGE_SIZE = (1 << 20) + 1000 };

static char large[LARGE_SIZE];

typedef struct {
    disk *disk;
    uint64_t random;
    bool has_returned, is_synced; /* the batch */
    size_t spared_writes;
} trial;

static void check_whole_or_absent(disk *where, bool must_be_there)
{
    siftkv *db = NULL;
    siftkv_buffer value = {0};
    bool has_neighbour = false;
    MUST(open_on(where, STORE_PATH, NULL, &db));
    MUST(siftkv_get(db, siftkv_text("earlier"), &value));
    MUST(siftkv_has(db, siftkv_text("neighbour"), &has_neighbour));
    REQUIRE(has_neighbour || !must_be_there, "the batch is lost");
    EXPECT(has_neighbour ? SIFTKV_OK : SIFTKV_NOT_FOUND,
           siftkv_get(db, siftkv_text("large"), &value));
    REQUIRE(!has_neighbour || slices_equal((siftkv_slice){value.data, value.size},
                                           (siftkv_slice){large, sizeof large}),
            "the value is wrong");
    siftkv_buffer_free(&value);
    MUST(siftkv_close(db));
    MUST(verify_on(where).status);
    disk_free(where);
}

/* Writes the batch and flushes it, with the hook set. */
static siftkv_status write_large_value(trial *self, disk_hook hook)
{
    siftkv *db = NULL;
    siftkv_batch *batch = NULL;
    MUST(open_on(self->disk, STORE_PATH, NULL, &db));
    MUST(siftkv_put(db, siftkv_text("earlier"), siftkv_text("")));
    MUST(siftkv_sync(db));
    MUST(siftkv_batch_new(&batch));
    MUST(siftkv_batch_put(batch, siftkv_text("neighbour"), siftkv_text("")));
    MUST(siftkv_batch_put(batch, siftkv_text("large"), (siftkv_slice){large, sizeof large}));
    disk_set_hook(self->disk, hook, self);
    siftkv_status status = siftkv_write(db, batch);
    self->has_returned = status == SIFTKV_OK;
    if (status == SIFTKV_OK) {
        MUST(siftkv_sync(db));
        self->is_synced = true;
        status = siftkv_flush(db);
    }
    disk_set_hook(self->disk, NULL, NULL);
    siftkv_batch_free(batch);
    /* A flush that failed has changed nothing, and a failed append has ended writing. */
    const siftkv_status health = siftkv_health(db);
    REQUIRE(self->has_returned || health == status, "the log takes writes after a failed one");
    EXPECT(health, siftkv_close(db));
    return status;
}

static int crash_before_call(void *context, disk_call call, const char *name)
{
    trial *const self = context;
    if (call == CALL_WRITE || call == CALL_SYNC_FILE) {
        describe_case("a crash before call %d on %s", (int)call, name);
        check_whole_or_absent(disk_after_process_death(self->disk), self->has_returned);
        check_whole_or_absent(disk_after_power_cut(self->disk, &self->random), self->is_synced);
    }
    return 0;
}

static void a_crash_between_the_writes_leaves_all_or_nothing(void **state)
{
    (void)state;
    trial self = {.disk = disk_new(), .random = test_seed()};
    MUST(write_large_value(&self, crash_before_call));
    check_whole_or_absent(self.disk, true);
}

static int fail_one_write(void *context, disk_call call, const char *name)
{
    (void)name;
    return call == CALL_WRITE && ((trial *)context)->spared_writes-- == 0 ? EIO : 0;
}

static void a_failure_of_any_one_write_leaves_all_or_nothing(void **state)
{
    (void)state;
    size_t failed_in_log = 0;
    siftkv_status status = SIFTKV_IO_ERROR;
    for (size_t spared = 0; status != SIFTKV_OK; spared++) {
        describe_case("write %zu fails", spared);
        trial self = {.disk = disk_new(), .spared_writes = spared};
        status = write_large_value(&self, fail_one_write);
        EXPECT(self.spared_writes > spared ? SIFTKV_IO_ERROR : SIFTKV_OK, status);
        failed_in_log += !self.has_returned;
        check_whole_or_absent(self.disk, self.has_returned);
    }
    REQUIRE(failed_in_log > 1, "the record took one write, so this shows nothing");
}

int main(void)
{
    select_tests();
    uint64_t random = test_seed();
    for (size_t i = 0; i < sizeof large; i++) {
        large[i] = (char)random_next(&random);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_between_the_writes_leaves_all_or_nothing),
        cmocka_unit_test(a_failure_of_any_one_write_leaves_all_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
