/* Drives a store on a simulated disk by a script, checks each answer, and keeps track of what the
 * store has promised.
 *
 * A script is a list of words, such as "open put*8 sync flush close". workload.c has the table of
 * words. "any" is a random one. Keys, values and sizes come from the seed. */
#ifndef SIFTKV_TESTS_RELIABILITY_WORKLOAD_H
#define SIFTKV_TESTS_RELIABILITY_WORKLOAD_H

#include "tests/reliability/promise.h"

enum { MAX_PROCESS_COUNT = 3 };

typedef struct workload workload;
struct workload {
    disk *disk; /* owned */
    promise promise;
    siftkv_options options;
    bool background_threads;
    bool uses_format_2;   /* some writes expire, and filters may be fuses or hold prefixes */
    bool has_top_indexes; /* blocks and pieces are so small that a table of a KiB has one */
    size_t smallest_value_size, largest_value_size; /* roughly; most are near the smallest */

    /* The one failure that calls may give, and how often they have. */
    siftkv_status tolerated;
    size_t failure_count;

    /* Runs after each word, if set. */
    void (*after_step)(workload *self, const char *word);
    void *context;

    siftkv *db, *reader;
    siftkv_loader *loader;
    contents reader_view, loaded;
    bool load_replaces;
    siftkv_status refusal; /* what the writer has given a write since it was opened */
    uint64_t random;

    /* With SIFTKV_SHARED, each word is carried out by a process that the seed picks, and `db` and
     * `refusal` are that one's. Only "open" and "close" are for all of them. */
    size_t process, loading_process;
    siftkv *handles[MAX_PROCESS_COUNT];
    siftkv_status refusals[MAX_PROCESS_COUNT];
    uint32_t write_count, backup_count;
};

/* An empty disk, and small options that the seed picks. */
workload workload_new(uint64_t seed);

/* Picks the options again, with or without what needs format 2. */
void workload_choose_format(workload *self, bool uses_format_2);

/* Takes up the work of `self` in a new process, on a disk that it then owns. */
workload workload_resumed(const workload *self, disk *where);
workload workload_after_process_death(const workload *self);
workload workload_after_power_cut(const workload *self, uint64_t *random);

/* For a hook: checks that another process, which has to take no lock, sees a state that it may. */
void workload_read_as_another(workload *self);

/* For a hook: kills the process that is making the call. The others go on with the script. */
void workload_kill_caller(workload *self);

/* Words that need an open handle do nothing without one, as after a failed open. */
void workload_run(workload *self, const char *script);

/* Closes what is open, and frees the disk. */
void workload_free(workload *self);

/* The callback for verify and repair where there must be nothing to report. */
void forbid_finding(void *context, const siftkv_finding *finding);

#endif
