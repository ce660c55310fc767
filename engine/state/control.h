/* The control page: what a store's writers must agree on, beyond what is on disk. Shared handles
 * map it from the lock file. An exclusive writer has one in its own memory, so both run the same
 * code.
 *
 * It is never trusted across a time when nobody had the store open: the first to come clears it. A
 * process may die between any two changes to it. So whoever starts something that must not be left
 * half done says so here first, and the next holder of the same lock sees that it was. */
#ifndef SIFTKV_ENGINE_STATE_CONTROL_H
#define SIFTKV_ENGINE_STATE_CONTROL_H

#include "engine/memtable/log.h"

/* A thread that needs several locks takes them in this order. Lookups take none. */
typedef enum {
    WRITE_LOCK,      /* its holder alone appends to the newest log, or starts another */
    SYNC_LOCK,       /* ... syncs the newest log, and takes no other lock meanwhile */
    COMPACTION_LOCK, /* ... changes or removes runs */
    FLUSH_LOCK,      /* ... retires logs and adds runs */
    COMMIT_LOCK,     /* ... replaces the manifest or the receipt */
    LOCK_COUNT
} lock_name;

enum { CONTROL_PAGE_SIZE = 4096, CONTROL_LAYOUT = 1 };

struct control {
    uint64_t layout; /* a later siftkv that has another may not join */

    /* What every write changes lies in the first cache line. */
    _Atomic uint64_t change_count;     /* follows log_end and commit_count */
    _Atomic log_position log_end;      /* of the last record */
    _Atomic uint64_t written_sequence; /* likewise */
    uint64_t granted_bytes; /* see write/headroom.h; this and the next two need the write lock */
    bool allows_puts, allows_long_key;
    atomic_bool is_stalled; /* the holder of the write lock is flushing or compacting */
    _Atomic uint32_t holders[LOCK_COUNT]; /* see locks.c */

    uint64_t directory_inode; /* keeps out another store that has a hard link to the lock file */

    /* A failure that ends writing starts a new epoch. Handles of older ones stay failed. */
    _Atomic uint64_t epoch;
    _Atomic uint64_t recovered_epoch; /* unless it is the present one, a writer first recovers */
    _Atomic uint64_t last_member;     /* see sharing.h */
    _Atomic uint64_t next_file_number;
    _Atomic uint64_t commit_count;

    _Atomic uint32_t next_holders[LOCK_COUNT];
    _Atomic uint64_t synced_sequence;
    _Atomic log_position synced_end;
    _Atomic uint64_t syncing_log;   /* the number of the log whose sync has yet to succeed, or 0 */
    atomic_bool is_committing;      /* the manifest may be newer than `commit_count` says */
    _Atomic uint64_t claimed_bytes; /* of the disk, by the compaction step under way */
    _Atomic uint64_t receipt_bytes; /* what the receipt takes, as state/room.h counts it */
    _Atomic uint64_t last_fill_ms;  /* when a write buffer last filled up, on the steady clock */

    _Atomic siftkv_status failure; /* that ended the last epoch */
    _Atomic char failure_message[ERROR_MESSAGE_SIZE];
};
_Static_assert(offsetof(struct control, directory_inode) <= CACHE_LINE_SIZE, "one line for writes");
_Static_assert(sizeof(struct control) <= CONTROL_PAGE_SIZE, "it fits its page");

#endif
