/* The state that the engine's parts share, and the handles on it. */
#ifndef SIFTKV_ENGINE_STORE_H
#define SIFTKV_ENGINE_STORE_H

#include "engine/catalog/view.h"
#include "engine/seams.h"

typedef struct store store;

/* One thread's place in one store. Only that thread writes it, so a lookup shares no cache line. */
typedef struct {
    _Alignas(64) _Atomic uint64_t visits; /* odd while the thread is using a view */
    _Atomic uint64_t lookups, filter_rejections, filter_passes, false_positives, block_reads;
} reader_slot;

/* The store's own handle, or a snapshot. */
struct siftkv {
    _Atomic(view *) current; /* a reference; NULL in a writer that a fork inherited */
    log_mark ceiling;        /* how much of the newest log it sees */
    store *shared;
    siftkv *parent;               /* of a snapshot */
    _Atomic size_t open_children; /* cursors, snapshots and loaders */
    siftkv_progress_fn progress;  /* this and the next are guarded by the store's `mutex` */
    void *progress_context;
};

typedef struct {
    pthread_t thread;
    pthread_cond_t wake;
    bool is_running;
} worker;

/* Locks are taken in the order in which they stand here. Lookups take none. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each field stands by its lock */
struct store {
    /* Lookups read the first of these. The rest keep the fields that change off that cache line. */
    siftkv handle;
    reader_slot *slots; /* by thread number */
    atomic_bool uses_filters;
    atomic_bool has_process_barrier;
    siftkv_options options; /* with the defaults filled in */
    bool may_start_threads; /* not until the open has succeeded */
    store *next_open;       /* in the list that fork goes through */
    view *orphaned_view;    /* what `current` was before a fork */
    file lock;
    directory home;

    /* Orders the writers. Its holder alone appends to the newest log or replaces it. */
    pthread_mutex_t write_mutex;
    log_file *active_log; /* borrowed from the current view */
    siftkv_buffer record;
    _Atomic uint64_t written_sequence;

    turn compaction_turn; /* its holder alone changes or removes runs */
    turn flush_turn;      /* its holder alone retires logs and adds runs */
    atomic_bool has_added_runs;

    pthread_mutex_t commit_mutex; /* its holder alone replaces the view */
    _Atomic uint64_t next_file_number;
    atomic_bool has_new_settings;   /* closing must commit, if only to save them */
    atomic_bool is_manifest_unsure; /* a commit failed with its outcome unknown */

    pthread_mutex_t sorting_mutex; /* for the memtables' orderings */

    /* Guards the rest, and is never held during I/O. */
    pthread_mutex_t mutex;
    _Atomic siftkv_status failure; /* the first; may be read without the mutex */
    char failure_message[ERROR_MESSAGE_SIZE];
    pthread_cond_t sync_ended;
    bool is_syncing;
    bool has_sync_failed; /* this one belongs to the thread that is syncing */
    uint64_t synced_sequence;
    bool has_loader;
    worker flusher, compactor;
    atomic_bool is_stopping; /* a step under way also reads it, without the mutex */
    bool wants_flush, wants_compaction, wants_settling;
    struct timespec quiet_from;
};

/* Opens the directory and nothing else. Free it after a failure too; free accepts NULL. */
siftkv_status siftkv_store_new(file_system *fs, const char *path, const siftkv_options *options,
                               store **made);
void siftkv_store_free(store *freed);

/* Becomes the one writer. */
siftkv_status siftkv_store_lock(store *locked);

/* Whether the handle may be read, and written to. `db` may be NULL. */
siftkv_status siftkv_check_readable(const siftkv *db);
siftkv_status siftkv_check_writable(siftkv *db);

/* The failure that has ended writing, if any. */
siftkv_status siftkv_store_failure(store *of);

/* Ends writing if `status`, which has just been set with its message, is a failure; returns it. */
siftkv_status siftkv_store_stop_on_failure(store *of, siftkv_status status);

static inline bool store_is_inherited_writer(const store *of)
{
    return of->orphaned_view != NULL;
}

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

#endif
