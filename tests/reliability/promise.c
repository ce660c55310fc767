#include "tests/reliability/promise.h"

#include <stdio.h>

#include "engine/seams.h"
#include "tests/reliability/harness.h"

const contents *promise_present(const promise *made)
{
    return &made->states[made->returned];
}

contents *promise_begin_write(promise *made)
{
    REQUIRE(made->count < PROMISE_CAPACITY, "the script makes too many writes without a sync");
    made->states[made->count] = *promise_present(made);
    return &made->states[made->count++];
}

/* Failed writes that a later one has overtaken may never appear. */
void promise_write_returned(promise *made)
{
    made->states[++made->returned] = made->states[made->count - 1];
    made->count = made->returned + 1;
}

void promise_synced(promise *made)
{
    made->states[0] = *promise_present(made);
    made->count = 1;
    made->returned = 0;
}

bool promise_settle(promise *made, const contents *found)
{
    for (size_t i = made->returned; i < made->count; i++) {
        if (contents_equal(&made->states[i], found)) {
            made->returned = i;
            return true;
        }
    }
    return false;
}

void promise_expire(promise *made, uint32_t now_ms)
{
    for (size_t i = 0; i < made->count; i++) {
        contents_expire(&made->states[i], now_ms);
    }
    contents_expire(&made->backup, now_ms);
}

siftkv_status open_on(disk *where, const char *path, const siftkv_options *options, siftkv **db)
{
    struct environment machine = {.fs = disk_file_system(where), .clock = disk_clock(where)};
    return siftkv_open_in(machine, path, options, db);
}

siftkv_status open_reader_on(disk *where, const char *path, siftkv **db)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    return open_on(where, path, &options, db);
}

/* Returns false if there is no store. */
static bool read_store(disk *where, const char *path, contents *found)
{
    siftkv *db = NULL;
    siftkv_status status = open_reader_on(where, path, &db);
    if (status == SIFTKV_NO_STORE) {
        return false;
    }
    MUST(status);
    *found = read_contents(db);
    MUST(siftkv_close(db));
    return true;
}

void promise_check(promise *made, disk *where)
{
    contents found = {0};
    bool exists = read_store(where, STORE_PATH, &found);
    REQUIRE(exists || !made->store_exists, "the store is gone");
    REQUIRE(promise_settle(made, &found),
            "the store holds none of the %zu states that it may: an acknowledged write is lost, "
            "or one is there in part or out of turn",
            made->count - made->returned);

    if (made->backup_path[0] == '\0') {
        return;
    }
    char sign[2 * NAME_CAPACITY];
    snprintf(sign, sizeof sign, "%s%s", made->backup_path,
             made->backup_fills_directory ? "/siftkv.manifest" : "");
    if (disk_has(where, sign)) {
        REQUIRE(read_store(where, made->backup_path, &found), "the backup is there in part");
        REQUIRE(contents_equal(&found, &made->backup), "the backup holds something else");
    } else {
        REQUIRE(!made->backup_exists, "the backup is gone");
    }
}

void promise_check_after_power_cut(const promise *made, disk *where, uint64_t *random)
{
    promise after = *made;
    after.returned = 0;
    disk *cut = disk_after_power_cut(where, random);
    promise_check(&after, cut);
    disk_free(cut);
}
