/* One open store: what all its handles and threads share.
 *
 * A writer has four more parts, each with locks of its own. They are only named here, so a file can
 * take just the locks whose headers it includes. A thread that needs several goes down this list:
 *
 *     writer.mutex        write/writer.h        appends to the newest log, or replaces it
 *     compactor.lock      compaction/compact.h  changes or removes runs
 *     writer.flush_lock   write/writer.h        retires logs and adds runs
 *     commit_mutex        below                 replaces the view
 *     sorting_locks       memtable/memtable.h   sorts a memtable
 *
 * The mutexes of the syncer, the scheduler and the cache, and `mutex` below, are held briefly, with
 * nothing taken under them. Lookups never wait for a lock. */
#ifndef SIFTKV_ENGINE_STATE_STORE_H
#define SIFTKV_ENGINE_STATE_STORE_H

#include "engine/catalog/view.h"
#include "engine/os/clock.h"

/* One thread's place in one store. Only that thread writes it, so a lookup shares no cache line. */
struct reader_slot {
    _Alignas(64) _Atomic(const struct view *) view; /* the one in use, or NULL: see readers.h */
    _Atomic uint64_t lookups, filter_rejections, filter_passes, false_positives;
    _Atomic uint64_t block_reads, cache_hits;
    uint64_t past_ms; /* some earlier reading of the clock: see siftkv_must_look_again */
};

/* The store's own handle, or a snapshot. */
struct siftkv {
    _Atomic(struct view *) current; /* a reference; NULL in a writer that a fork inherited */
    log_mark ceiling;               /* how much of the newest log it sees */
    struct store *store;
    struct call_time time; /* a snapshot's is fixed; otherwise each call reads the clock anew */
    siftkv *parent;        /* of a snapshot */
    _Atomic size_t open_children; /* cursors, snapshots and loaders */
    siftkv_progress_fn progress;  /* this and the next are guarded by the store's `mutex` */
    void *progress_context;
};

struct store {
    /* Lookups read the first of these. The rest keep the fields that change off that cache line. */
    siftkv handle;
    struct reader_slot *slots; /* by thread number */
    struct block_cache *cache; /* NULL for none */
    atomic_bool uses_filters;
    atomic_bool has_process_barrier;
    siftkv_options options; /* with the defaults filled in */
    struct clock *clock;
    uint64_t smallest_table_limit; /* see seams.h */

    /* NULL unless it was opened for writing. */
    struct writer *writer;       /* write/writer.h */
    struct syncer *syncer;       /* write/group_commit.c */
    struct compactor *compactor; /* compaction/compact.h */
    struct scheduler *scheduler; /* state/scheduler.c */

    /* These belong to state/process.c. */
    struct store *next_open;
    struct view *orphaned_view; /* what `current` was before a fork */
    struct file lock;

    struct directory home;

    pthread_mutex_t commit_mutex;
    struct view *retired_views; /* replaced, but perhaps still in a read section */
    _Atomic uint64_t next_file_number;
    atomic_bool has_new_settings;   /* closing must commit, if only to save them */
    atomic_bool is_manifest_unsure; /* a commit failed with its outcome unknown */

    struct sorting_locks sorting_locks;

    pthread_mutex_t mutex;
    _Atomic siftkv_status failure; /* the first; may be read without the mutex */
    char failure_message[ERROR_MESSAGE_SIZE];
};

/* A store with no view and no parts, whose directory is not yet open. Free accepts NULL. */
siftkv_status siftkv_store_new(const siftkv_options *options, struct store **made);
void siftkv_store_free(struct store *store);

static inline bool store_is_inherited_writer(const struct store *store)
{
    return store->orphaned_view != NULL;
}

#endif
