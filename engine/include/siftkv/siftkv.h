/* siftkv: an embedded key-value store that answers "not found" exactly, at nearly the speed of a
 * Bloom filter. Keys and values are any bytes, and keys sort as unsigned bytes.
 *
 * Durability. A write that returned survives the death of the process. A synced write survives
 *   power loss. After any crash the store holds a prefix of the writes, each batch whole.
 * Failures. A negative status is a failure, and siftkv_last_error() names the cause. Damage and
 *   read errors are failures, never misses. After a write to the log, a sync or the replacing of
 * the manifest fails, or compaction finds damage, the handle keeps reading and refuses writes with
 *   that status until the store is reopened. The write that failed is stored whole or not at all.
 *   Any other failure has changed nothing, and writing goes on.
 * A full disk. A put or load that would use the room kept for deleting gives SIFTKV_NO_SPACE before
 *   it changes anything, and the handle stays writable. Deletes, compaction and a load that shrinks
 *   the store may use that room.
 * Expiry. Times are milliseconds since 1970 on the wall clock. From its expiry on, an entry is
 *   absent for every call. A cursor or snapshot judges by the time at which it was opened. If the
 *   clock jumps back, entries that are not yet reclaimed return, but never older versions. If it
 *   jumps forward, entries can be destroyed for good.
 * Threads. Any number of threads may share a handle or a snapshot, but none may be inside a call
 *   while it is closed. A batch, cursor, loader or buffer belongs to one thread at a time.
 * Processes. A store has one exclusive writer, or any number that give SIFTKV_SHARED, and beside
 *   either any number of read-only handles, in any processes of one machine.
 * Fork. In the child, shared handles, read-only handles and snapshots keep working. Calls on an
 *   inherited exclusive writer or loader return SIFTKV_INVALID, except for closing, which leaves
 * the parent and the files alone.
 *
 * The library never prints, exits or installs a signal handler. */
#ifndef SIFTKV_SIFTKV_H
#define SIFTKV_SIFTKV_H

#include <siftkv/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define SIFTKV_VERSION "1.2.0"

/* The version of the library that is running, which may be later than SIFTKV_VERSION. */
const char *siftkv_version(void);

/* The code that probes filters on this CPU: "avx2", "neon" or "portable". */
const char *siftkv_probe_path(void);

/* The wall clock, as expiry sees it. */
uint64_t siftkv_now_ms(void);

/* A flag: other handles that give it too, in any processes, may write at the same time. Each call
 * sees every write that has returned on any of them. Any process may be killed at any instant, and
 * the others carry on. One that is stopped can hold up the other writers, but never lookups. A
 * failure that ends writing does so for all the handles that are open. */
#define SIFTKV_SHARED 1

#define SIFTKV_PREFIX_NONE 0xFFFFFFFFFFFFFFFFUL /* a prefix_size that turns prefix filters off */

typedef struct siftkv siftkv;
typedef struct siftkv_batch siftkv_batch;
typedef struct siftkv_cursor siftkv_cursor;
typedef struct siftkv_loader siftkv_loader;

/* ---- Opening and closing ---- */

typedef enum {
    SIFTKV_ACCESS_PREAD, /* through the page cache */
    SIFTKV_ACCESS_MMAP,  /* faster hits, but a failing disk raises SIGBUS */
    SIFTKV_ACCESS_DIRECT /* from the device, past the page cache */
} siftkv_access;

typedef enum {
    SIFTKV_COMPRESSION_DEFAULT,
    SIFTKV_COMPRESSION_NONE,
    SIFTKV_COMPRESSION_LZ4
} siftkv_compression;

/* Numbered apart from the kinds of <siftkv/filter.h>, so that a mix-up is refused. */
typedef enum {
    SIFTKV_FILTER_DEFAULT = 0,
    SIFTKV_FILTER_NONE = 64,
    SIFTKV_FILTER_BLOOM = 65,
    /* Binary fuse filters in the oldest run, which has most keys, and Bloom filters in the rest. At
     * 10 bits a key a fifth as many misses read a block, but a probe and a merge take longer. */
    SIFTKV_FILTER_FUSE = 66
} siftkv_filtering;

/* Start from SIFTKV_OPTIONS_INIT; zero means the default. Later versions add eight-byte fields at
 * the end. A larger struct is accepted if the bytes that this version does not know are zero. */
typedef struct {
    size_t struct_size;
    bool read_only;   /* write nothing, lock nothing, start no thread; implies must_exist */
    bool must_exist;  /* SIFTKV_NO_STORE instead of creating a store */
    bool sync_writes; /* every write survives power loss once it returns */
    siftkv_access access;
    /* 256 bytes to 1 GiB; by default 64 MiB, or 4 MiB when shared. A writer has up to two. */
    size_t write_buffer_bytes;

    /* These three decide how new files are written. The store remembers them from the next flush or
     * close on, and zero keeps what it has. A new store has Bloom filters of 10 bits a key and no
     * compression. Giving bits a key turns filters on, unless `filtering` says otherwise. */
    siftkv_filtering filtering;
    siftkv_compression compression;
    double filter_bits_per_key; /* 1 to 64: the store's average; each small run may add 4% */

    uint64_t hash_seed; /* used at creation only; random unless set, for repeatable runs */

    /* Every write through this handle that names no expiry lives this long; 0 is for ever. The
     * store does not remember it. */
    uint64_t ttl_ms;
    size_t cache_bytes; /* memory for blocks that are read often; 0 is none */
    /* New filters also hold each distinct prefix of this size, 1 to 65,535, at filter_bits_per_key
     * each. That speeds up siftkv_has_prefix and cursors within a prefix at least as long, and
     * changes no answer. The store remembers it, and 0 keeps what it has. */
    size_t prefix_size;

    uint64_t flags;        /* an unknown flag is SIFTKV_INVALID, and so is SHARED with read_only */
    uint64_t lock_wait_ms; /* how long an open waits before it gives SIFTKV_LOCKED */
    /* The most memory for filters and indexes together; 0 is no limit. Within it filters shrink and
     * large indexes are read in pieces, so lookups read more and no answer changes. Each file keeps
     * about 16 KiB whatever the budget, or its whole index if siftkv 1.1 or older wrote it. */
    size_t filter_budget_bytes;
} siftkv_options;

/* clang-format off */
#ifdef __cplusplus
#define SIFTKV_OPTIONS_INIT ([] { siftkv_options o_{}; o_.struct_size = sizeof o_; return o_; }())
#define SIFTKV_STATS_INIT ([] { siftkv_stats s_{}; s_.struct_size = sizeof s_; return s_; }())
#else
#define SIFTKV_OPTIONS_INIT { .struct_size = sizeof(siftkv_options) }
#define SIFTKV_STATS_INIT { .struct_size = sizeof(siftkv_stats) }
#endif
/* clang-format on */

/* Opens the store in the directory `path`. If the directory is missing or empty, a store is created
 * there; its parent must exist. `options` may be NULL. On failure `*db` is NULL: SIFTKV_NO_STORE if
 * the path holds something else, SIFTKV_LOCKED if there is another writer and not both share,
 * SIFTKV_CORRUPT or SIFTKV_NEWER_FORMAT if the files cannot be read. None of these changes the
 * store. */
siftkv_status siftkv_open(const char *path, const siftkv_options *options, siftkv **db);

/* Closes a handle or a snapshot; NULL is accepted. A writer first syncs what it wrote and does a
 * share of any compaction that is due, in proportion to what it wrote. While a cursor, snapshot or
 * loader made from the handle is open, returns SIFTKV_BUSY and stays open. After any other status
 * the handle is gone, and a failure means that a write, sync or compaction failed now or earlier.
 */
siftkv_status siftkv_close(siftkv *db);

/* As siftkv_close, and as durable, but it starts no compaction and abandons any that is under way.
 */
siftkv_status siftkv_close_quickly(siftkv *db);

/* ---- Lookups: they never wait for a flush, a compaction or another process ----
 * On a shared handle they first read what others have written, which may open files and fail. */

/* Replaces the contents of `value`, which stays the caller's, and puts a NUL after them.
 * A miss returns SIFTKV_NOT_FOUND and leaves it untouched. */
siftkv_status siftkv_get(siftkv *db, siftkv_slice key, siftkv_buffer *value);

/* Sets `*found`, exactly, and returns SIFTKV_OK either way. */
siftkv_status siftkv_has(siftkv *db, siftkv_slice key, bool *found);

/* Gives the key's expiry, which may be SIFTKV_NEVER, or SIFTKV_NOT_FOUND. */
siftkv_status siftkv_get_expiry(siftkv *db, siftkv_slice key, uint64_t *expires_at_ms);

/* As siftkv_has and siftkv_get for `count` keys at one moment, and faster, because their memory
 * and disk reads overlap. `found` and `values` have `count` elements. The value of a key that is
 * not found is untouched, unless entries expire and it is deleted during the call. After a failure
 * the contents of both arrays mean nothing. */
siftkv_status siftkv_has_many(siftkv *db, const siftkv_slice *keys, size_t count, bool *found);
siftkv_status siftkv_get_many(siftkv *db, const siftkv_slice *keys, size_t count, bool *found,
                              siftkv_buffer *values);

/* ---- Writes: they wait when flushing or compaction has fallen behind ---- */

siftkv_status siftkv_put(siftkv *db, siftkv_slice key, siftkv_slice value);

/* A put that lasts until then, whatever ttl_ms says. Any write of a key replaces its expiry. A time
 * that has passed acts as a delete, but 0 is SIFTKV_INVALID. */
siftkv_status siftkv_put_until(siftkv *db, siftkv_slice key, siftkv_slice value,
                               uint64_t expires_at_ms);

/* Deleting a key that is not there is SIFTKV_OK. */
siftkv_status siftkv_delete(siftkv *db, siftkv_slice key);

/* Deletes the keys in [from, to), where NULL is no bound, as one synced write. For a small range it
 * reads a few blocks and costs what a synced batch of deletes would. For a large one, or one with
 * an open end, it flushes the memtables, and the cost does not grow with the number of keys. */
siftkv_status siftkv_delete_range(siftkv *db, const siftkv_slice *from, const siftkv_slice *to);

/* Stores the value unless the key is there, which is SIFTKV_EXISTS and leaves its expiry as it is.
 * Of racing threads exactly one wins, and the others return only once its write is as durable as
 * the options promise. */
siftkv_status siftkv_put_if_absent(siftkv *db, siftkv_slice key, siftkv_slice value);

/* The same for `count` keys, as one batch. `values` may be NULL for empty values. `inserted[i]`
 * tells whether key i was new; of equal keys in one call only the first can be. After a failure
 * the contents of `inserted` mean nothing. */
siftkv_status siftkv_put_many_if_absent(siftkv *db, const siftkv_slice *keys,
                                        const siftkv_slice *values, size_t count, bool *inserted);

/* As above, with an expiry as in siftkv_put_until. */
siftkv_status siftkv_put_many_if_absent_until(siftkv *db, const siftkv_slice *keys,
                                              const siftkv_slice *values, size_t count,
                                              uint64_t expires_at_ms, bool *inserted);

/* Put-if-absent with an expiry as in siftkv_put_until. On SIFTKV_EXISTS `held`, which may be NULL,
 * gets the value that was there at that instant, as from siftkv_get. Otherwise it is untouched. */
siftkv_status siftkv_get_or_put(siftkv *db, siftkv_slice key, siftkv_slice value,
                                uint64_t expires_at_ms, siftkv_buffer *held);

/* Makes every write that has returned survive power loss. Concurrent callers share one sync. */
siftkv_status siftkv_sync(siftkv *db);

/* A batch copies what is added to it and belongs to no store. A failed add leaves it as it was.
 * Clear and free accept NULL. */
siftkv_status siftkv_batch_new(siftkv_batch **batch);
siftkv_status siftkv_batch_put(siftkv_batch *batch, siftkv_slice key, siftkv_slice value);
siftkv_status siftkv_batch_put_until(siftkv_batch *batch, siftkv_slice key, siftkv_slice value,
                                     uint64_t expires_at_ms);
siftkv_status siftkv_batch_delete(siftkv_batch *batch, siftkv_slice key);
void siftkv_batch_clear(siftkv_batch *batch);
void siftkv_batch_free(siftkv_batch *batch);

/* Makes the batch apply only if, just before it, the key has this value, or with NULL is absent.
 * That gives compare-and-swap, a conditional delete, and optimistic transactions over several keys.
 * An expectation counts toward the batch's size as a put does. */
siftkv_status siftkv_batch_expect(siftkv_batch *batch, siftkv_slice key, const siftkv_slice *value);

/* Applies the batch in order. Readers and crashes see all of it or none. If an expectation does not
 * hold it returns SIFTKV_CONFLICT, once what it saw is as durable as the options promise. */
siftkv_status siftkv_write(siftkv *db, const siftkv_batch *batch);

/* ---- Cursors and snapshots: each keeps the memory and files of its moment until closed ---- */

/* A cursor sees the keys in [from, to) as they were when it was opened; NULL is no bound. It stands
 * between entries, at first before the lowest. */
siftkv_status siftkv_cursor_open(siftkv *db, const siftkv_slice *from, const siftkv_slice *to,
                                 siftkv_cursor **cursor);

/* Afterwards next gives the first key >= `key`, and prev the last key below it. */
siftkv_status siftkv_cursor_seek(siftkv_cursor *cursor, siftkv_slice key);

/* Moves past the highest entry, so that prev gives it. */
siftkv_status siftkv_cursor_seek_end(siftkv_cursor *cursor);

/* Steps over one entry and returns it, or SIFTKV_END; so prev after next gives the same entry.
 * `key` and `value` may be NULL, and what they point to lasts until the next call on the cursor.
 * After a failure every step fails, until a seek. */
siftkv_status siftkv_cursor_next(siftkv_cursor *cursor, siftkv_slice *key, siftkv_slice *value);
siftkv_status siftkv_cursor_prev(siftkv_cursor *cursor, siftkv_slice *key, siftkv_slice *value);

/* The expiry of the entry last returned; SIFTKV_NEVER if it has none, or there was none. */
uint64_t siftkv_cursor_expiry(const siftkv_cursor *cursor);

/* Accepts NULL. */
void siftkv_cursor_close(siftkv_cursor *cursor);

/* The exact number of keys in [from, to). It reads them as a cursor would, except in sorted files
 * that lie wholly inside the range and that nothing overlaps or has expired in. Here and in
 * siftkv_delete_range, a `from` above `to` is SIFTKV_INVALID. */
siftkv_status siftkv_count(siftkv *db, const siftkv_slice *from, const siftkv_slice *to,
                           uint64_t *count);

/* Gives the lowest key above all that start with `prefix`, to be the `to` of a range. If there is
 * none, as for the empty prefix, it returns SIFTKV_END: use NULL as the bound. */
siftkv_status siftkv_prefix_end(siftkv_slice prefix, siftkv_buffer *end);

/* Whether any key starts with `prefix`, exactly. See prefix_size in the options. */
siftkv_status siftkv_has_prefix(siftkv *db, siftkv_slice prefix, bool *found);

/* Makes a read-only handle that is fixed at this moment. Close it with siftkv_close. It shares the
 * counters and the siftkv_use_filters switch of `db`. */
siftkv_status siftkv_snapshot(siftkv *db, siftkv **snapshot);

/* A handle opened read-only sees the store as it was then. This catches it up with the writer, and
 * is cheap when nothing changed. On failure it keeps what it saw before. It does nothing on a
 * writer, and is SIFTKV_INVALID on a snapshot. */
siftkv_status siftkv_refresh(siftkv *db);

/* Loads all filters and indexes now, as far as the budget allows, so that forked children share
 * them. Otherwise a small one loads at its first use, and a large one once it would have saved
 * about 40 reads. Until then, a miss in its file counts only in `block_reads`. */
siftkv_status siftkv_preload(siftkv *db);

/* ---- Bulk load: any order, the last duplicate wins, bounded memory, all or nothing ---- */

typedef enum {
    SIFTKV_LOAD_MERGE,  /* loaded keys overwrite stored ones, and the others stay */
    SIFTKV_LOAD_REPLACE /* the load becomes the whole contents */
} siftkv_load_mode;

/* A handle has one loader at a time; a second is SIFTKV_BUSY. Reads and writes go on meanwhile. A
 * loader takes two write buffers of memory or 16 MiB if that is more, more for merging if values
 * are huge, and up to twice the data's size on disk. Keys that come in ascending order, with or
 * without repeats, are written only once. */
siftkv_status siftkv_loader_open(siftkv *db, siftkv_load_mode mode, siftkv_loader **loader);

/* SIFTKV_INVALID and SIFTKV_TOO_BIG refuse only this entry. Any other failure ends the load. */
siftkv_status siftkv_loader_add(siftkv_loader *loader, siftkv_slice key, siftkv_slice value);
siftkv_status siftkv_loader_add_until(siftkv_loader *loader, siftkv_slice key, siftkv_slice value,
                                      uint64_t expires_at_ms);

/* Makes the load visible and synced, as one write that follows all earlier ones. Call it once. */
siftkv_status siftkv_loader_commit(siftkv_loader *loader);

/* The number of distinct keys that the commit stored; 0 before it has succeeded. */
uint64_t siftkv_loader_key_count(const siftkv_loader *loader);

/* Drops what was not committed. If the handle writes nothing else, the store then stays exactly as
 * it was, remembered options included. Accepts NULL. */
void siftkv_loader_close(siftkv_loader *loader);

/* ---- Upkeep ---- */

/* Writes the memtables to sorted files. */
siftkv_status siftkv_flush(siftkv *db);

/* Returns once no background work is due that there is room for, and helps with it. A read-only
 * handle has none. */
siftkv_status siftkv_wait_idle(siftkv *db);

/* Rewrites all that was written before the call as one run, under the present options. No other
 * compaction runs meanwhile, so writers that add more than a few write buffers may wait for it to
 * end. If the disk lacks the room it gives SIFTKV_NO_SPACE, and the handle stays writable. */
siftkv_status siftkv_compact(siftkv *db);

/* Makes a synced copy of what `db` sees at `path`, which must be missing or an empty directory. It
 * opens whole or not at all. Works on any handle, beside writes. Sorted files are hard links where
 * the file system allows, so only a backup on another disk guards against a failing one. */
siftkv_status siftkv_backup(siftkv *db, const char *path);

/* Whether lookups consult the filters. The files and the answers are the same either way. */
siftkv_status siftkv_use_filters(siftkv *db, bool use);

/* Told now and then, on the thread that made the call, that `done` of about `total` units of work
 * are finished. Returning false makes that call return SIFTKV_CANCELLED, with the store's contents
 * as they were. It must not call the store. */
typedef bool (*siftkv_progress_fn)(void *context, uint64_t done, uint64_t total);

/* Sets the callback, or NULL, for later calls of compact, backup and loader_commit on `db`. On a
 * shared handle, any call that waits for another writer also makes it every 50 ms, with both
 * numbers 0, so that the wait can be ended. A write that has been stored can no longer be. */
siftkv_status siftkv_set_progress(siftkv *db, siftkv_progress_fn progress, void *context);

/* ---- Looking inside ----
 * The structs that callbacks receive last for that call, and later versions may add fields. */

/* Start from SIFTKV_STATS_INIT. Later versions add eight-byte fields at the end; fields that this
 * version does not know are set to zero. */
typedef struct {
    size_t struct_size;
    /* Counted since the store was opened. */
    uint64_t lookups;           /* keys looked up, those of put_if_absent included */
    uint64_t filter_probes;     /* questions put to the filters of sorted files */
    uint64_t filter_rejections; /* ... answered "not here" */
    uint64_t false_positives;   /* ... answered "maybe" for a key that the file does not hold */
    uint64_t block_reads;       /* data blocks that lookups needed, cached or not */
    uint64_t bytes_written;     /* to logs, sorted files and manifests */
    /* Present sizes. */
    uint64_t entry_count; /* includes old versions and deletions that compaction has yet to drop */
    uint64_t file_count, run_count; /* of sorted files */
    uint64_t disk_bytes;            /* sorted files and logs */
    uint64_t filter_bytes;          /* memory for the files' filters, once all are loaded whole */
    uint64_t index_bytes;           /* the same for their indexes */
    uint64_t memtable_bytes;        /* memory in use for write buffers */
    uint64_t cache_bytes;           /* memory in use for the cache of blocks */
    uint64_t cache_hits; /* counted since the open: the block_reads that the cache served */
    /* Counted since the open, on this handle. */
    uint64_t writes; /* calls that stored something; a batch, load or range delete is one */
    uint64_t syncs;  /* of the log */
    uint64_t flushes, compaction_steps;
    uint64_t stalls, stall_ns; /* writes that waited for a flush or compaction, and for how long */
    /* Present sizes. */
    uint64_t compaction_due_bytes; /* about what compaction has yet to read; 0 when none is due */
    uint64_t room_bytes;           /* about what puts may still add before the headroom */
    uint64_t loaded_bytes;         /* the filters and indexes that are in memory now */
} siftkv_stats;

siftkv_status siftkv_read_stats(siftkv *db, siftkv_stats *stats);

/* SIFTKV_OK, or the failure for which the handle refuses writes, with its message. It does no I/O.
 * A read-only handle or a snapshot is always SIFTKV_OK. */
siftkv_status siftkv_health(siftkv *db);

typedef enum {
    SIFTKV_EVENT_RECOVERY,   /* after a writer that died or failed */
    SIFTKV_EVENT_FLUSH,      /* a write buffer became a run */
    SIFTKV_EVENT_COMPACTION, /* one step of it */
    SIFTKV_EVENT_STALL,      /* a write was held back */
    SIFTKV_EVENT_NO_ROOM,    /* a write was refused, or a merge put off, to keep the headroom */
    SIFTKV_EVENT_FAILURE     /* the message says whether it ended writing */
} siftkv_event_kind;

typedef struct {
    uint64_t number;  /* counts from 1 */
    uint64_t time_ms; /* when it ended, on the wall clock */
    siftkv_event_kind kind;
    uint64_t duration_ns;
    const char *message; /* one line that says what happened and why */
} siftkv_event;

typedef void (*siftkv_event_fn)(void *context, const siftkv_event *event);

/* Reports the handle's latest events with a number above `after`, oldest first. It keeps 128. A
 * refusal or failure that only repeats the event before it is left out. */
siftkv_status siftkv_list_events(siftkv *db, uint64_t after, siftkv_event_fn report, void *context);

typedef struct {
    const char *name; /* within the store's directory */
    uint64_t run;     /* 0 is the newest */
    siftkv_slice smallest_key, largest_key;
    uint64_t entry_count, deletion_count; /* the first includes the second */
    uint64_t disk_bytes, filter_bytes, index_bytes;
    uint64_t probe_count;       /* bits, or slots of a fuse, tested for a key; 0 without a filter */
    double filter_bits_per_key; /* 0 without a filter */
    double expected_rate;       /* of false positives; 1 without a filter */
    siftkv_filtering filtering; /* the kind of its own filter: NONE, BLOOM or FUSE */
    uint64_t prefix_size;       /* of the prefixes that the filter holds too, or 0 */
    uint64_t expiring_count;    /* entries that have an expiry */
} siftkv_file_info;

typedef void (*siftkv_file_fn)(void *context, const siftkv_file_info *file);

/* Describes each sorted file: the newest run first, and in key order within a run. A file that
 * compaction has partly emptied is described, and counted in siftkv_stats, as it was written. */
siftkv_status siftkv_list_files(siftkv *db, siftkv_file_fn report, void *context);

typedef enum {
    SIFTKV_STEP_OUT_OF_RANGE,   /* no file of the run covers the key */
    SIFTKV_STEP_REJECTED,       /* the filter said "not here", so nothing was read */
    SIFTKV_STEP_FALSE_POSITIVE, /* the filter said "maybe", and the key was not there */
    SIFTKV_STEP_ABSENT,         /* searched without asking a filter, and the key was not there */
    SIFTKV_STEP_DELETED,        /* or expired */
    SIFTKV_STEP_FOUND
} siftkv_step_outcome;

typedef struct {
    siftkv_step_outcome outcome;
    bool in_memtable;
    uint64_t run;               /* as in siftkv_file_info; for a memtable, 0 is the newer one */
    const char *file;           /* the sorted file or the memtable's log; NULL when out of range */
    siftkv_filtering filtering; /* of the sorted file; NONE for anything else */

    /* If a sorted file's Bloom filter was asked: the key's 64-byte block of it, and the bits
     * tested, where bit b is bit b % 8 of byte b / 8. Otherwise NULL and 0. */
    const uint8_t *filter_block;
    uint64_t probe_count;
    uint16_t probe_bits[8];
} siftkv_step;

typedef void (*siftkv_step_fn)(void *context, const siftkv_step *step);

/* Looks the key up and reports each place asked, newest first, up to the one that settles it.
 * Returns SIFTKV_OK or SIFTKV_NOT_FOUND. The counters do not move. It loads the filters that it
 * asks, as far as the budget allows, and shows each as lookups have it, shrunk or not. */
siftkv_status siftkv_explain(siftkv *db, siftkv_slice key, siftkv_step_fn report, void *context);

/* ---- Damage ---- */

typedef enum {
    SIFTKV_FINDING_DAMAGE,           /* bytes are wrong or a file is missing */
    SIFTKV_FINDING_REBUILT,          /* repair made this anew */
    SIFTKV_FINDING_SET_ASIDE,        /* repair kept this file in the store's "damaged" directory */
    SIFTKV_FINDING_MAY_BE_LOST,      /* writes may be gone */
    SIFTKV_FINDING_MAY_HAVE_RETURNED /* deleted keys or old values may be back */
} siftkv_finding_kind;

typedef struct {
    siftkv_finding_kind kind;
    const char *message; /* one line that names the file, and the offset where there is one */
} siftkv_finding;

typedef void (*siftkv_finding_fn)(void *context, const siftkv_finding *finding);

/* Reads the whole store and checks every checksum, key order, range and count, and every key
 * against its file's filter. Changes nothing, and works beside a writer. Returns SIFTKV_CORRUPT if
 * it reported damage. Both callbacks may be NULL. */
siftkv_status siftkv_verify(const char *path, siftkv_finding_fn report, siftkv_progress_fn progress,
                            void *context);

/* Makes a damaged store whole again from all that is still readable, and reports what that may have
 * cost. Damaged files are set aside, never deleted. A sound store is left as it is. It takes the
 * writer's lock, and may be run again if it is interrupted. Both callbacks may be NULL. */
siftkv_status siftkv_repair(const char *path, siftkv_finding_fn report, siftkv_progress_fn progress,
                            void *context);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
