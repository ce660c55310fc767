/* Many threads on one handle. */
#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/tuning.h"
#include "tests/store/view_race.h"
#include "tests/store/workers.h"

enum { THREAD_COUNT = 4, MAX_THREAD_COUNT = 100 };

/* ---- put_if_absent ---- */

enum { CONTESTED_KEYS = 2400, CLAIM_GROUP = 8 };

typedef struct {
    uint64_t first;
    bool won[THREAD_COUNT][CONTESTED_KEYS];
    pthread_barrier_t abreast;
} contest;

static void claim_keys(worker *self)
{
    contest *const race = self->shared;
    for (size_t start = 0; start < CONTESTED_KEYS; start += CLAIM_GROUP) {
        numbered_key bytes[CLAIM_GROUP];
        siftkv_slice keys[CLAIM_GROUP];
        siftkv_slice values[CLAIM_GROUP];
        bool *const won = &race->won[self->index][start];
        for (size_t i = 0; i < CLAIM_GROUP; i++) {
            bytes[i] = scattered_key(race->first + start + i);
            keys[i] = (siftkv_slice){&bytes[i], sizeof bytes[i]};
            values[i] = number_slice(&self->index);
        }
        pthread_barrier_wait(&race->abreast);
        if (self->index % 2 == 0) {
            check_ok(siftkv_put_many_if_absent(self->f->db, keys, values, CLAIM_GROUP, won));
            continue;
        }
        for (size_t i = 0; i < CLAIM_GROUP; i++) {
            const siftkv_status status = siftkv_put_if_absent(self->f->db, keys[i], values[i]);
            won[i] = status != SIFTKV_EXISTS;
            check_ok(won[i] ? status : SIFTKV_OK);
        }
    }
}

static void put_if_absent_has_exactly_one_winner(void **state)
{
    fixture *const f = open_busy_store(state);
    static contest race;
    pthread_barrier_init(&race.abreast, NULL, THREAD_COUNT);
    for (uint64_t round = 0; round < test_rounds(); round++) {
        race.first = round * CONTESTED_KEYS;
        worker workers[THREAD_COUNT];
        start_workers(workers, THREAD_COUNT, claim_keys, f, &race);
        join_workers(workers, THREAD_COUNT);
        for (size_t i = 0; i < CONTESTED_KEYS; i++) {
            int winner_count = 0;
            for (uint64_t thread = 0; thread < THREAD_COUNT; thread++) {
                if (race.won[thread][i]) {
                    winner_count++;
                    check_value(f->db, KEY(scattered_key, race.first + i), number_slice(&thread));
                }
            }
            check_equal(winner_count, 1);
        }
    }
}

static void claim_key_and_lose(worker *self)
{
    check_status(SIFTKV_EXISTS,
                 siftkv_put_if_absent(self->f->db, KEY(scattered_key, 0), siftkv_text("late")));
}

/* The loser's lookup finds the key deleted, but only after a slow read. Meanwhile the key is
 * stored again, and that write leaves the memtable. */
static void put_if_absent_sees_a_winner_that_was_flushed_during_its_lookup(void **state)
{
    fixture *const f = *state;
    open_store(f);
    put_keys(f->db, scattered_key, 0, 100, 0);
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_delete(f->db, KEY(scattered_key, 0)));
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_preload(f->db));

    worker loser;
    disk_hold(&f->disk, TABLE_FILE, READS);
    start_workers(&loser, 1, claim_key_and_lose, f, NULL);
    disk_wait_until_held(&f->disk);
    check_ok(siftkv_put(f->db, KEY(scattered_key, 0), siftkv_text("early")));
    check_ok(siftkv_flush(f->db));
    disk_release(&f->disk);
    join_workers(&loser, 1);
    check_value(f->db, KEY(scattered_key, 0), siftkv_text("early"));
}

static void put_own_key(worker *self)
{
    put_keys(self->f->db, scattered_key, self->index, self->index + 1, 8);
}

static void a_loser_returns_only_after_the_winners_sync(void **state)
{
    fixture *const f = *state;
    f->options.sync_writes = true;
    open_busy_store(state);
    check_ok(siftkv_put(f->db, siftkv_text("starts the log"), siftkv_text("")));
    worker winner;
    worker loser;
    disk_hold(&f->disk, LOG_FILE, SYNCS);
    start_workers(&winner, 1, put_own_key, f, NULL);
    disk_wait_until_held(&f->disk);
    start_workers(&loser, 1, claim_key_and_lose, f, NULL);
    wait_until_stuck(&loser, 1);
    const bool returned_early = winner.finished || loser.finished;
    disk_release(&f->disk);
    join_workers(&winner, 1);
    join_workers(&loser, 1);
    check(!returned_early);
}

/* ---- Syncs ---- */

static void concurrent_synced_writes_share_a_sync(void **state)
{
    enum { WRITER_COUNT = 16 };
    fixture *const f = *state;
    f->options.sync_writes = true;
    open_busy_store(state);
    check_ok(siftkv_put(f->db, siftkv_text("starts the log"), siftkv_text("")));
    disk_reset_meters(&f->disk);

    worker writers[WRITER_COUNT];
    disk_hold(&f->disk, LOG_FILE, SYNCS);
    start_workers(writers, WRITER_COUNT, put_own_key, f, NULL);
    wait_until_stuck(writers, WRITER_COUNT);
    disk_release(&f->disk);
    join_workers(writers, WRITER_COUNT);
    /* The one that was held, and one for all who queued behind it. */
    check_range(disk_meter(&f->disk, LOG_FILE, SYNCS), 1, 2);
    check_keys(f->db, scattered_key, 0, WRITER_COUNT, 8);
}

static void call_sync(worker *self)
{
    check_ok(siftkv_sync(self->f->db));
}

static void a_sync_under_way_does_not_vouch_for_later_writes(void **state)
{
    fixture *const f = open_busy_store(state);
    put_keys(f->db, scattered_key, 0, 1, 8);
    disk_reset_meters(&f->disk);
    worker first;
    worker later[THREAD_COUNT];
    disk_hold(&f->disk, LOG_FILE, SYNCS);
    start_workers(&first, 1, call_sync, f, NULL);
    disk_wait_until_held(&f->disk);
    put_keys(f->db, scattered_key, 1, 2, 8);
    start_workers(later, THREAD_COUNT, call_sync, f, NULL);
    wait_until_stuck(later, THREAD_COUNT);
    disk_release(&f->disk);
    join_workers(&first, 1);
    join_workers(later, THREAD_COUNT);
    check_equal(disk_meter(&f->disk, LOG_FILE, SYNCS), 2);
}

/* ---- Atomic batches ---- */

/* Each generation is written at once: it stores its number in half of the slots, the even or the
 * odd ones by turns, and deletes the others. */
enum { SLOT_COUNT = 150 };

typedef struct {
    numbered_key bytes[SLOT_COUNT];
    siftkv_slice keys[SLOT_COUNT];
    _Atomic uint64_t generation; /* whose write has returned */
    _Atomic bool over;
    siftkv *reader;
} slot_board;

static void write_generation(siftkv *db, const slot_board *board, uint64_t generation)
{
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        check_ok(i % 2 == generation % 2
                     ? siftkv_batch_put(batch, board->keys[i], number_slice(&generation))
                     : siftkv_batch_delete(batch, board->keys[i]));
    }
    check_ok(siftkv_write(db, batch));
    siftkv_batch_free(batch);
}

static void load_generation(siftkv *db, const slot_board *board, uint64_t generation)
{
    siftkv_loader *loader = NULL;
    check_ok(siftkv_loader_open(db, SIFTKV_LOAD_REPLACE, &loader));
    for (size_t i = generation % 2; i < SLOT_COUNT; i += 2) {
        check_ok(siftkv_loader_add(loader, board->keys[i], number_slice(&generation)));
    }
    check_ok(siftkv_loader_commit(loader));
    siftkv_loader_close(loader);
}

static uint64_t generation_by_lookups(siftkv *db, const slot_board *board)
{
    bool had[SLOT_COUNT];
    bool got[SLOT_COUNT];
    siftkv_buffer values[SLOT_COUNT] = {0};
    check_ok(siftkv_has_many(db, board->keys, SLOT_COUNT, had));
    check_ok(siftkv_get_many(db, board->keys, SLOT_COUNT, got, values));
    const uint64_t generation = number_in(slice_of(&values[got[1]]));
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        check_equal(had[i], i % 2 == had[1]);
        check_equal(got[i], i % 2 == generation % 2);
        check(!got[i] || number_in(slice_of(&values[i])) == generation);
        siftkv_buffer_free(&values[i]);
    }
    return generation;
}

static uint64_t generation_by_cursor(siftkv *db)
{
    siftkv_cursor *cursor = NULL;
    siftkv_slice value;
    check_ok(siftkv_cursor_open(db, NULL, NULL, &cursor));
    check_ok(siftkv_cursor_next(cursor, NULL, &value));
    const uint64_t generation = number_in(value);
    for (size_t i = 1; i < SLOT_COUNT / 2; i++) {
        check_ok(siftkv_cursor_next(cursor, NULL, &value));
        check_equal(number_in(value), generation);
    }
    check_status(SIFTKV_END, siftkv_cursor_next(cursor, NULL, NULL));
    siftkv_cursor_close(cursor);
    return generation;
}

/* Half of the watchers share the writer, and half a read-only handle that they all refresh. */
static void watch_board(worker *self)
{
    slot_board *const board = self->shared;
    siftkv *const db = self->index % 2 ? board->reader : self->f->db;
    uint64_t latest = 0;
    while (!board->over) {
        const uint64_t written = board->generation;
        check_ok(siftkv_refresh(db));
        const uint64_t looked_up = generation_by_lookups(db, board);
        const uint64_t scanned = generation_by_cursor(db);
        siftkv *still = NULL;
        check_ok(siftkv_snapshot(db, &still));
        const uint64_t kept = generation_by_cursor(still);
        check_equal(generation_by_lookups(still, board), kept);
        check_ok(siftkv_close(still));
        check(written <= looked_up && latest <= looked_up);
        check(looked_up <= scanned && scanned <= kept);
        latest = kept;
        sched_yield();
    }
}

static void do_chores(worker *self)
{
    const slot_board *const board = self->shared;
    siftkv_status (*const chores[])(siftkv *) = {siftkv_flush, siftkv_compact, siftkv_sync,
                                                 siftkv_preload, siftkv_wait_idle};
    const path_name backup = path_in(&self->f->scratch, self->index ? "backup" : "other backup");
    uint64_t random = test_seed() + self->index;
    while (!board->over) {
        check_ok(chores[random_below(&random, COUNT_OF(chores))](self->f->db));
        check_ok(siftkv_use_filters(self->f->db, random_below(&random, 2)));
        check(stats_of(self->f->db).entry_count >= SLOT_COUNT / 2);
        const uint64_t written = board->generation;
        siftkv *copy = NULL;
        check_ok(siftkv_backup(self->f->db, backup.text));
        check_ok(try_open(self->f, &backup, NULL, &copy));
        check(generation_by_lookups(copy, board) >= written);
        check_ok(siftkv_close(copy));
        remove_tree(&backup);
    }
}

static void readers_see_each_batch_and_load_whole(void **state)
{
    fixture *const f = open_busy_store(state);
    slot_board board = {0};
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        board.bytes[i] = scattered_key(i);
        board.keys[i] = (siftkv_slice){&board.bytes[i], sizeof board.bytes[i]};
    }
    write_generation(f->db, &board, 0);
    board.reader = open_reader(f);
    worker watchers[THREAD_COUNT];
    worker keepers[2];
    start_workers(watchers, THREAD_COUNT, watch_board, f, &board);
    start_workers(keepers, COUNT_OF(keepers), do_chores, f, &board);
    for (uint64_t generation = 1; generation <= 150 * test_rounds(); generation++) {
        (generation % 15 == 0 ? load_generation : write_generation)(f->db, &board, generation);
        board.generation = generation;
    }
    board.over = true;
    join_workers(watchers, THREAD_COUNT);
    join_workers(keepers, COUNT_OF(keepers));
    check_ok(siftkv_close(board.reader));
    reopen_store(f);
    check_equal(generation_by_lookups(f->db, &board), board.generation);
}

static void a_view_is_never_let_go_under_a_reader(void **state)
{
    fixture *const f = *state;
    open_store(f);
    siftkv *const reader = open_reader(f);
    check_equal(count_lost_views(reader), 0);
    check_ok(siftkv_close(reader));
    close_store(f);
}

static void watch_batches_without_membarrier(void *state)
{
    refuse_system_call(SYS_membarrier);
    a_view_is_never_let_go_under_a_reader(state);
    readers_see_each_batch_and_load_whole(state);
    close_store(*(fixture **)state);
}

static void readers_are_as_safe_where_membarrier_is_refused(void **state)
{
    run_in_child(watch_batches_without_membarrier, state);
}

static void write_on_after_losing_membarrier(void *context)
{
    fixture *const f = context;
    open_store(f);
    put_keys(f->db, scattered_key, 0, 100, 40);
    refuse_system_call(SYS_membarrier);
    check_ok(siftkv_compact(f->db));
    check_keys(f->db, scattered_key, 0, 100, 40);
    close_store(f);
}

static void a_sandbox_may_close_after_the_open(void **state)
{
    run_in_child(write_on_after_losing_membarrier, *state);
}

/* ---- Writers ---- */

static void write_and_read_back(worker *self)
{
    const uint64_t count = 600 * test_rounds();
    const uint64_t first = self->index * count;
    for (uint64_t number = first; number < first + count; number++) {
        put_keys(self->f->db, scattered_key, number, number + 1, 40);
        check_keys(self->f->db, scattered_key, number, number + 1, 40);
        if (number % 2) {
            check_ok(siftkv_delete(self->f->db, KEY(scattered_key, number - 1)));
            check(!has(self->f->db, KEY(scattered_key, number - 1)));
        }
        if (number % 100 == 0) {
            check_ok(siftkv_sync(self->f->db));
        }
    }
}

static void each_writer_reads_its_own_writes(void **state)
{
    fixture *const f = open_busy_store(state);
    const uint64_t total = THREAD_COUNT * 600 * test_rounds();
    worker writers[THREAD_COUNT];
    start_workers(writers, THREAD_COUNT, write_and_read_back, f, NULL);
    for (uint64_t load = 0; load < 5; load++) {
        load_keys(f->db, scattered_key, total + load * 100, total + load * 100 + 100, 8);
    }
    join_workers(writers, THREAD_COUNT);
    reopen_store(f);
    check_equal(count_keys(f->db), total / 2 + 500);
}

/* ---- Lookups wait for nobody ---- */

static void call_flush(worker *self)
{
    check_ok(siftkv_flush(self->f->db));
}

static void call_compact(worker *self)
{
    check_ok(siftkv_compact(self->f->db));
}

static void load_own_key(worker *self)
{
    load_keys(self->f->db, scattered_key, self->index, self->index + 1, 8);
}

/* If a lookup did wait, this would hang until the test's time limit. */
static void lookups_go_on_while_the_disk_holds_up_a_writer(void **state)
{
    const struct {
        void (*call)(worker *);
        file_kind kind;
        meter held;
    } cases[] = {
        {put_own_key, LOG_FILE, WRITES},      {call_sync, LOG_FILE, SYNCS},
        {call_flush, TABLE_FILE, WRITES},     {call_flush, MANIFEST_FILE, SYNCS},
        {call_compact, TABLE_FILE, SYNCS},    {call_compact, MANIFEST_FILE, WRITES},
        {load_own_key, MANIFEST_FILE, SYNCS},
    };
    fixture *const f = open_busy_store(state);
    put_keys(f->db, scattered_key, 0, 500, 8);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check_ok(siftkv_compact(f->db));
        put_keys(f->db, scattered_key, 0, 10, 8);
        worker held;
        disk_hold(&f->disk, cases[i].kind, cases[i].held);
        start_workers(&held, 1, cases[i].call, f, NULL);
        disk_wait_until_held(&f->disk);
        check_keys(f->db, scattered_key, 0, 100, 8);
        check_equal(count_found(f->db, scattered_key, 400, 600), 100);
        check_equal(count_keys(f->db), 500);
        disk_release(&f->disk);
        join_workers(&held, 1);
    }
}

static void look_up_own_key(worker *self)
{
    check_keys(self->f->db, scattered_key, self->index, self->index + 1, 8);
}

/* If a writer did wait for the lookup, this would hang until the test's time limit. */
static void a_stalled_lookup_holds_up_no_writer_and_keeps_its_files_until_it_ends(void **state)
{
    fixture *const f = open_busy_store(state);
    load_keys(f->db, scattered_key, 0, 300, 8);
    worker slow;
    disk_hold(&f->disk, TABLE_FILE, READS);
    start_workers(&slow, 1, look_up_own_key, f, NULL);
    disk_wait_until_held(&f->disk);
    put_keys(f->db, scattered_key, 300, 310, 8);
    check_ok(siftkv_flush(f->db));
    check_ok(siftkv_delete_range(f->db, NULL, NULL));
    check(!has(f->db, KEY(scattered_key, 0)));
    pass_time(f, RELEASE_DELAY_MS);
    const int open_while_stalled = f->disk.open_count;

    disk_release(&f->disk);
    join_workers(&slow, 1);
    pass_time(f, RELEASE_DELAY_MS); /* and no call is made */
    const int open_afterwards = f->disk.open_count;
    check(open_afterwards < open_while_stalled);
    reopen_store(f);
    check_equal(open_afterwards, f->disk.open_count);
}

/* ---- Threads come and go ---- */

static void look_up_across_reopens(worker *self)
{
    for (int opens = 0; opens < 2; opens++) {
        check_equal(count_found(self->f->db, scattered_key, 990, 1010), 10);
        pthread_barrier_wait(self->shared);
        pthread_barrier_wait(self->shared);
    }
}

/* A ring is opened past the file system's seam, so the watched disk does not count it. */
static int count_rings(void)
{
    DIR *const descriptors = opendir("/proc/self/fd");
    check(descriptors);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char target[64] = "";
        count += readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "[io_uring]");
    }
    closedir(descriptors);
    return count;
}

static void threads_may_outlive_the_handle_and_each_closes_its_ring(void **state)
{
    fixture *const f = *state;
    f->options.access = SIFTKV_ACCESS_DIRECT; /* so that each thread has a ring to clean up */
    open_busy_store(state);
    load_keys(f->db, scattered_key, 0, 1000, 8);
    pthread_barrier_t turn;
    pthread_barrier_init(&turn, NULL, THREAD_COUNT + 1);
    const int rings_before = count_rings();
    worker workers[THREAD_COUNT];
    start_workers(workers, THREAD_COUNT, look_up_across_reopens, f, &turn);
    pthread_barrier_wait(&turn);
    reopen_store(f);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    close_store(f);
    const int open_count = f->disk.open_count;
    const int rings_made = count_rings() - rings_before;
    pthread_barrier_wait(&turn);
    join_workers(workers, THREAD_COUNT);
    check_equal(open_count, 0);
    if (disk_total(&f->disk, BATCHED_READS) == 0) {
        skip(); /* io_uring is refused here */
    }
    check_equal(rings_made, THREAD_COUNT);
    check_equal(count_rings(), rings_before);
}

static void look_up_in_a_crowd(worker *self)
{
    look_up_own_key(self);
    pthread_barrier_wait(self->shared);
    look_up_own_key(self);
}

static void lookups_are_still_counted_after_their_threads_end(void **state)
{
    enum { WAVE_COUNT = 3 };
    fixture *const f = open_busy_store(state);
    pthread_barrier_t crowd;
    pthread_barrier_init(&crowd, NULL, MAX_THREAD_COUNT);
    for (int wave = 0; wave < WAVE_COUNT; wave++) {
        put_keys(f->db, scattered_key, 0, 500, 8);
        worker workers[MAX_THREAD_COUNT];
        start_workers(workers, MAX_THREAD_COUNT, look_up_in_a_crowd, f, &crowd);
        check_ok(siftkv_compact(f->db));
        join_workers(workers, MAX_THREAD_COUNT);
    }
    check_equal(stats_of(f->db).lookups, 2 * WAVE_COUNT * MAX_THREAD_COUNT);
}

static void look_up_then_idle(worker *self)
{
    look_up_own_key(self);
    pthread_barrier_wait(self->shared);
    pthread_barrier_wait(self->shared);
}

static void an_idle_thread_keeps_no_old_files_open(void **state)
{
    fixture *const f = open_busy_store(state);
    put_keys(f->db, scattered_key, 0, 3000, 8);
    check_ok(siftkv_compact(f->db));
    const int open_before = f->disk.open_count;
    pthread_barrier_t turn;
    pthread_barrier_init(&turn, NULL, 2);
    worker idler;
    start_workers(&idler, 1, look_up_then_idle, f, &turn);
    pthread_barrier_wait(&turn);
    check_ok(siftkv_compact(f->db));
    const int open_after = f->disk.open_count;
    pthread_barrier_wait(&turn);
    join_workers(&idler, 1);
    check_at_most(open_after, open_before + 1);
}

static void fail_in_own_way(worker *self)
{
    char name[32];
    snprintf(name, sizeof name, "missing-%d/store", (int)self->index);
    const path_name path = path_in(&self->f->scratch, name);
    siftkv *db = NULL;
    check(try_open(self->f, &path, NULL, &db) < 0);
    pthread_barrier_wait(self->shared);
    *strchr(name, '/') = '\0';
    check(strstr(siftkv_last_error(), name));
}

static void each_thread_has_its_own_last_error(void **state)
{
    pthread_barrier_t all_failed;
    pthread_barrier_init(&all_failed, NULL, THREAD_COUNT);
    worker workers[THREAD_COUNT];
    start_workers(workers, THREAD_COUNT, fail_in_own_way, *state, &all_failed);
    join_workers(workers, THREAD_COUNT);
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {
        STORE_TEST(put_if_absent_has_exactly_one_winner),
        STORE_TEST(put_if_absent_sees_a_winner_that_was_flushed_during_its_lookup),
        STORE_TEST(a_loser_returns_only_after_the_winners_sync),
        STORE_TEST(concurrent_synced_writes_share_a_sync),
        STORE_TEST(a_sync_under_way_does_not_vouch_for_later_writes),
        STORE_TEST(readers_see_each_batch_and_load_whole),
        STORE_TEST(a_view_is_never_let_go_under_a_reader),
        STORE_TEST(readers_are_as_safe_where_membarrier_is_refused),
        STORE_TEST(a_sandbox_may_close_after_the_open),
        STORE_TEST(each_writer_reads_its_own_writes),
        STORE_TEST(lookups_go_on_while_the_disk_holds_up_a_writer),
        TIMED_TEST(a_stalled_lookup_holds_up_no_writer_and_keeps_its_files_until_it_ends),
        STORE_TEST(threads_may_outlive_the_handle_and_each_closes_its_ring),
        STORE_TEST(lookups_are_still_counted_after_their_threads_end),
        STORE_TEST(an_idle_thread_keeps_no_old_files_open),
        STORE_TEST(each_thread_has_its_own_last_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
