/* One open store: what all its handles and threads share, and the locks that order its writers. */
#ifndef SIFTKV_ENGINE_STATE_STORE_H
#define SIFTKV_ENGINE_STATE_STORE_H

#include "engine/catalog/view.h"
#include "engine/os/clock.h"

/* A thread that needs several locks takes them in this order. Lookups take none. */
typedef enum {
    WRITE_LOCK,      /* its holder alone appends to the newest log, or starts another */
    COMPACTION_LOCK, /* ... changes or removes runs */
    FLUSH_LOCK,      /* ... retires logs and adds runs */
    COMMIT_LOCK,     /* ... replaces the manifest */
    LOCK_COUNT
} lock_name;

/* What writers must agree on, beyond what is on disk. */
struct control {
    struct fair_mutex locks[LOCK_COUNT];
    _Atomic uint64_t next_file_number;
    _Atomic uint64_t written_sequence, synced_sequence; /* of the last write, and the last synced */

    /* See write/headroom.h. The first two need the write lock. */
    uint64_t granted_bytes; /* what may be written before the next look at the disk */
    bool allows_puts;
    _Atomic uint64_t claimed_bytes; /* of the disk, by the compaction step under way */
};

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

    struct control *control;
    struct scheduler *scheduler;
    struct directory home;

    /* The holder of the write lock has these. */
    struct log_file *log;     /* the newest, borrowed from the current view */
    siftkv_buffer record;     /* the one being written */
    size_t memtable_capacity; /* what write_buffer_bytes leaves for entries */

    /* What compaction has learned by running out of room. It needs the compaction lock. */
    uint64_t unusable_bytes, unusable_until_ms;

    _Atomic uint64_t added_bytes; /* to the runs, by flushes and loads; a cut counts as 1 */
    atomic_bool has_loader;
    atomic_bool awaits_room;        /* a compaction step is due, and the disk has no room for it */
    atomic_bool has_new_settings;   /* the view has them, and the next commit will save them */
    atomic_bool is_manifest_unsure; /* a commit failed with its outcome unknown */

    /* These belong to state/process.c. */
    struct store *next_open;
    struct view *orphaned_view; /* what `current` was before a fork */
    struct file lock;

    /* The mutexes from here on come after the locks above, and nothing is taken under them. */
    pthread_mutex_t view_mutex; /* guards replacing `current` */
    struct view *retired_views; /* replaced, but perhaps still in a read section */
    struct sorting_locks sorting_locks;

    pthread_mutex_t mutex;
    pthread_cond_t sync_ended;
    bool is_syncing, has_sync_failed;
    _Atomic siftkv_status failure; /* the first; may be read without the mutex */
    char failure_message[ERROR_MESSAGE_SIZE];

    struct control own_control;
};

/* A store with no view, whose directory is not yet open. Free accepts NULL. */
siftkv_status siftkv_store_new(const siftkv_options *options, struct store **made);
void siftkv_store_free(struct store *store);

static inline bool store_is_inherited_writer(const struct store *store)
{
    return store->orphaned_view != NULL;
}

/* Fails, and takes nothing, if a failure has ended writing. */
siftkv_status siftkv_lock(struct store *store, lock_name name);
void siftkv_unlock(struct store *store, lock_name name);

/* ---- What a public call checks first ---- */

/* Whether the handle may be read, and written to. `db` may be NULL. */
siftkv_status siftkv_check_readable(const siftkv *db);
siftkv_status siftkv_check_writable(siftkv *db);

/* The failure that has ended writing, if any (invariant 5). */
siftkv_status siftkv_store_failure(struct store *store);

/* Ends writing if `status`, which has just been set with its message, is a failure; returns it. */
siftkv_status siftkv_store_stop_on_failure(struct store *store, siftkv_status status);

/* No version of a sized struct will be larger, so a larger `struct_size` was never set. */
enum { MAX_STRUCT_SIZE = 4096 };

#define REQUIRE(pointer)                                                                           \
    TRY((pointer) ? SIFTKV_OK : FAIL(SIFTKV_INVALID, "%s: `%s` is NULL", __func__, #pointer))

static inline siftkv_status check_slice(siftkv_slice slice)
{
    return slice.data || slice.size == 0
               ? SIFTKV_OK
               : FAIL(SIFTKV_INVALID, "a slice of %zu bytes has NULL data", slice.size);
}

/* ---- Telling the caller how far a long operation is, and letting the caller stop it ---- */

struct meter {
    siftkv_progress_fn report; /* may be NULL */
    void *context;
    uint64_t done, total;
};

/* A meter that reports to the handle's callback. */
struct meter siftkv_meter_for(siftkv *db, uint64_t total);

/* SIFTKV_CANCELLED if the callback says to stop. `progress` may be NULL. */
siftkv_status siftkv_meter_advance(struct meter *progress, uint64_t amount);

#endif
