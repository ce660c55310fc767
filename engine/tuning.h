/* The numbers that trade one cost against another. None is part of the format, so any can change
 * from one version to the next. docs/architecture.md explains the rules that use them. */
#ifndef SIFTKV_ENGINE_TUNING_H
#define SIFTKV_ENGINE_TUNING_H

enum {
    /* ---- Options that are left at zero ---- */
    DEFAULT_WRITE_BUFFER_BYTES = 64 << 20,
    SHARED_WRITE_BUFFER_BYTES = 4 << 20, /* every process replays the log, and holds a copy */
    DEFAULT_FILTER_BITS_PER_KEY = 10,

    /* ---- Tables: build/run_builder.c ---- */
    BLOCK_SIZE = 4096,
    /* A table ends at half a write buffer, or when building its filter would take this much, ... */
    TABLE_WRITER_BYTES = 8 << 20,
    /* ... unless the store would then have more tables than this, each with its descriptor. */
    TARGET_TABLE_COUNT = 128,
    /* Half a buffer counts as at least this, so that a small store needs few descriptors under any
       options. */
    SMALLEST_TABLE_LIMIT = 16 << 20,
    PIECE_BLOCK_COUNT = 128, /* the fewest in a piece of an index: see sst/top_index.h */
    /* A store whose filters and indexes come to no more than this loads each at its first use. */
    SMALL_STORE_LOADED_BYTES = 2 << 20,
    /* What the extra filter bits of one small run may add to the store's average. */
    FILTER_ALLOWANCE_PERCENT = 4,

    /* ---- Size-tiered merging: compaction/plan.c ---- */
    /* The newer runs are merged into one that is at most this many times their size. */
    WRITING_SIZE_RATIO = 3,
    IDLE_SIZE_RATIO = 10,
    WRITING_MERGE_WIDTH = 8, /* the fewest runs that a merge takes while flushes keep coming */
    IDLE_MS = 2000,          /* the store is idle after this long without a flush */
    STEP_TABLE_COUNT = 8,    /* one step of a merge reads about this many full tables */
    JOIN_WIDTH = 8,          /* this many tables in a row are joined if they would fit in two */

    /* ---- When garbage is worth a step of its own: compaction/plan.c ---- */
    /* A step may rewrite this many bytes for each that tombstones or smaller values free. */
    REWRITE_RATIO = 16,
    DISK_FULL_REWRITE_RATIO = 256,
    TOMBSTONE_BYTES = 16, /* what one counts for if it hides nothing: cursors step over it */
    /* While flushes keep coming, expired entries stay until they are this share of the store. Most
     * tables then have time to expire whole. */
    WRITING_EXPIRED_PERCENT = 33,
    EXPIRED_EIGHTHS = 2,       /* a table is rewritten once this much of it has expired, ... */
    CUT_EIGHTHS = 4,           /* ... or has been cut away, ... */
    MAX_TABLE_PART_COUNT = 64, /* ... or it is in more parts than this */
    /* The store looks at what has expired no more often than the first of these. While anything is
       yet to expire, or a step waits for room, it looks at least as often as the second. */
    SHORTEST_ALARM_DELAY_MS = 100,
    LONGEST_ALARM_DELAY_MS = 60000,

    /* ---- Flushing early, because cursors step over each tombstone until it is compacted ---- */
    MAX_MEMTABLE_TOMBSTONE_COUNT = 1 << 16,
    IDLE_MEMTABLE_TOMBSTONE_COUNT = 1024, /* the same, once the store is idle */
    /* ... or at one for each this many stored entries, in a store of at least this size */
    ENTRIES_PER_TOMBSTONE = 16,
    SMALLEST_STORE_WORTH_FREEING = 1 << 20,

    /* ---- A range delete writes tombstones for up to this much: write/delete_range.c ---- */
    SMALL_RANGE_ENTRY_COUNT = 1024,
    WRITE_BUFFER_PER_SMALL_RANGE = 64,

    /* ---- Write stalls: a writer compacts before it adds to this many runs or tables ---- */
    STALL_RUN_COUNT = 32,
    STALL_TABLE_COUNT = 400,
    SMALL_STORE_TABLE_COUNT = 14, /* the same up to this size, and in proportion above it */
    SMALL_STORE_BYTES = 64 << 20,

    /* ---- Disk space that no step or put may use: state/room.c ---- */
    SMALLEST_RESERVE = 128 << 10,
    WRITE_BUFFER_PER_RESERVE = 32,
    /* If there is no room to merge, writes that need a new log are refused at this many runs. */
    REFUSING_RUN_COUNT = 48,

    /* ---- How often to look whether a slow lookup has let go of an old view ---- */
    RELEASE_DELAY_MS = 20,
    /* ---- ... and what other processes have done, and when to try again what has failed ---- */
    WATCH_INTERVAL_MS = 2000,
    RETRY_DELAY_MS = 10000,

    /* ---- Closing: the only time to compact a store that is always opened briefly ---- */
    LARGEST_KEPT_LOG = 64 << 10, /* replaying that costs less than another run would */
    /* Closing may rewrite this many bytes for each that the handle added, which is about the write
     * amplification of an idle store. */
    CLOSING_SHARE_RATIO = 16,
    LARGEST_CLOSING_SHARE = 1 << 30
};

#endif
