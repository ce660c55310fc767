/* One open store: what all its handles and threads share. */
#ifndef SIFTKV_ENGINE_STATE_STORE_H
#define SIFTKV_ENGINE_STATE_STORE_H

#include "engine/catalog/view.h"
#include "engine/os/clock.h"
#include "engine/state/control.h"

/* One thread's place in one store. Only that thread writes it, so a lookup shares no cache line. */
struct reader_slot {
    _Alignas(64) _Atomic(const struct view *) view; /* the one in use, or NULL: see readers.h */
    _Atomic uint64_t lookups, filter_rejections, filter_passes, false_positives;
    _Atomic uint64_t block_reads, cache_hits;
    uint64_t past_ms; /* some earlier reading of the clock: see siftkv_must_look_again */
};

/* The store's own handle, or a snapshot. */
struct siftkv {
    _Atomic(struct view *) current; /* a reference; may be NULL while the handle is behind */
    log_mark ceiling;               /* how much of the newest log it sees */
    /* The control page's `change_count`, and what that was when the handle last caught up. The
     * pointer is NULL in a handle that cannot fall behind. */
    const _Atomic uint64_t *change_count;
    _Atomic uint64_t seen_change_count;
    struct store *store;
    struct call_time time; /* a snapshot's is fixed; otherwise each call reads the clock anew */
    siftkv *parent;        /* of a snapshot */
    _Atomic size_t open_children; /* cursors, snapshots and loaders */
    siftkv_progress_fn progress;  /* this and the next are guarded by the store's `mutex` */
    void *progress_context;
};

/* What siftkv_stats counts of a handle's writing. */
struct counters {
    _Atomic uint64_t writes, syncs, flushes, compaction_steps, stalls, stall_ns;
};

/* A ring of the latest is kept. Its pages cost nothing until they are used. */
enum { KEPT_EVENT_COUNT = 128 };
struct event {
    siftkv_event facts;
    char message[512 - sizeof(siftkv_event)];
};

struct store {
    /* Lookups read the first of these. The rest keep the fields that change off that cache line. */
    siftkv handle;
    struct reader_slot *slots; /* by thread number */
    struct block_cache *cache; /* NULL for none */
    atomic_bool uses_filters;
    atomic_bool has_process_barrier;
    bool is_shared;
    uint32_t member;        /* its name in the control page; the child of a fork has another */
    siftkv_options options; /* with the defaults filled in */
    struct clock *clock;
    uint64_t smallest_table_limit; /* for these three see seams.h */
    size_t block_size, piece_block_count;

    struct control *control;
    uint64_t epoch; /* of the control page, in which it may write */
    struct scheduler *scheduler;
    struct directory home;

    /* The holder of the write lock has these. */
    struct log_file *log;     /* the newest, borrowed from the current view */
    siftkv_buffer record;     /* the one being written */
    bool is_staging;          /* on a shared handle, with `view_mutex` held */
    size_t memtable_capacity; /* what write_buffer_bytes leaves for entries */
    struct counters counters;

    /* What compaction has learned by running out of room. It needs the compaction lock. */
    uint64_t unusable_bytes, unusable_until_ms;

    _Atomic uint64_t added_bytes; /* to the runs, by flushes and loads; a cut counts as 1 */
    atomic_bool has_loader, is_preloaded;
    atomic_bool awaits_room;        /* a compaction step is due, and the disk has no room for it */
    atomic_bool has_new_settings;   /* the view has them, and the next commit will save them */
    atomic_bool is_manifest_unsure; /* a commit failed with its outcome unknown */
    uint64_t watched_commit_count, planned_commit_count; /* for lifecycle/background.c */

    /* These belong to state/process.c and sharing.c. */
    struct store *next_open;
    struct file lock;
    uint64_t group_start; /* of its range of the directory: see sharing.h */
    atomic_bool is_open;  /* the caller has the handle, and is not closing it */
    bool has_forked, is_inherited_writer;

    /* The mutexes come after the locks of control.h, so their holders wait for no other process. */
    pthread_mutex_t view_mutex; /* guards the next two, replacing `current`, and replaying logs */
    struct view *retired_views; /* replaced, but perhaps still in a read section */
    _Atomic uint64_t seen_commit_count;
    struct table_budget budget; /* it guards the shares and what is evicted, too */
    struct sorting_locks sorting_locks;

    pthread_mutex_t mutex; /* guards the rest, for state/events.c */
    siftkv_status failure; /* the one that ended writing */
    char failure_message[ERROR_MESSAGE_SIZE];
    struct event *events;
    uint64_t event_count;

    struct control own_control;
};

/* A store with no view, whose directory is not yet open. Free accepts NULL. */
siftkv_status siftkv_store_new(const siftkv_options *options, struct store **made);
void siftkv_store_free(struct store *store);

/* Lets go of its views. No thread may be in a read section. */
void siftkv_store_drop_views(struct store *store);

/* Filters and indexes are evicted just before a view is replaced, so a read section that names the
 * current view cannot have them. This frees them if none names another, and tells whether any is
 * left. Needs `view_mutex`. */
bool siftkv_store_free_evicted(struct store *store);

/* Whether other handles have changed the store since this one last caught up. */
static inline bool handle_is_behind(const siftkv *db)
{
    return db->change_count && *db->change_count != db->seen_change_count;
}

static inline bool store_is_recovered(const struct store *store)
{
    return store->control->recovered_epoch == store->epoch;
}

/* ---- What a public call checks first ---- */

/* Whether the handle may be read, and written to. `db` may be NULL. */
siftkv_status siftkv_check_readable(const siftkv *db);
siftkv_status siftkv_check_writable(siftkv *db);

/* The failure that has ended writing, if any (invariant 5). */
siftkv_status siftkv_store_failure(struct store *store);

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

/* ---- Events and failures: events.c ---- */

/* Records what began at `start_ns`, by siftkv_steady_ns, and has just ended. With 0 it took no
 * time.
 */
__attribute__((format(printf, 4, 5))) void siftkv_record_event(struct store *store,
                                                               siftkv_event_kind kind,
                                                               uint64_t start_ns,
                                                               const char *format, ...);

/* Both take a status that has just been set with its message, record it if it is a failure, and
 * return it. The first ends writing, for every handle that is open. The second does that only if a
 * sync has failed or a file is damaged: otherwise nothing has changed, and it can be tried again.
 */
siftkv_status siftkv_end_writing(struct store *store, siftkv_status status);
siftkv_status siftkv_note_failure(struct store *store, siftkv_status status);

#endif
