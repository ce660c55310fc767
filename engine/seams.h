/* The entry points behind the public ones, for tests that replace the disk, the clock or the
 * threads. One more seam, for memory, is in sst/base/memory.h. */
#ifndef SIFTKV_ENGINE_SEAMS_H
#define SIFTKV_ENGINE_SEAMS_H

#include <siftkv/siftkv.h>

#include "engine/os/clock.h"
#include "engine/os/file_system.h"

struct environment {
    struct file_system *fs;
    /* Without threads, flushes and compactions run only inside the calls that need them done and
     * in the two steps below, so that a seeded test repeats exactly. */
    bool background_threads;
    struct clock *clock; /* NULL for the system's */
    /* The size below which no table is full. Tests leave it at 0, to get many tables from little
     * data. */
    uint64_t smallest_table_limit;
    /* In place of those of tuning.h unless they are 0, so that a tiny table can have a top index.
     */
    size_t block_size, piece_block_count;
};

siftkv_status siftkv_open_in(struct environment where, const char *path,
                             const siftkv_options *options, siftkv **db);
siftkv_status siftkv_verify_in(struct file_system *fs, const char *path, siftkv_finding_fn report,
                               siftkv_progress_fn progress, void *context);
siftkv_status siftkv_repair_in(struct file_system *fs, const char *path, siftkv_finding_fn report,
                               siftkv_progress_fn progress, void *context);

/* One unit of a writer's background work, on this thread, if any is due. */
siftkv_status siftkv_run_flush_step(siftkv *db, bool *was_due);
siftkv_status siftkv_run_compaction_step(siftkv *db, bool *was_due);

/* Makes a writer's threads look at the clock again, and waits until they have done what is due. */
void siftkv_await_background(siftkv *db);

#endif
