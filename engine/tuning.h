/* The numbers that trade one cost against another. None is part of the format, so any can change
 * from one version to the next. docs/architecture.md explains the rules that use them. */
#ifndef SIFTKV_ENGINE_TUNING_H
#define SIFTKV_ENGINE_TUNING_H

enum {
    /* ---- Options that are left at zero ---- */
    DEFAULT_WRITE_BUFFER_BYTES = 64 << 20,
    DEFAULT_FILTER_BITS_PER_KEY = 10,

    /* ---- Tables: build/policy.c ---- */
    BLOCK_SIZE = 4096,
    /* Small tables make a first lookup cheap, for it loads one filter from each run. So a table
     * ends at half a write buffer or at this many entries, ... */
    TABLE_ENTRY_COUNT = 1 << 18,
    /* ... unless the store would then have more tables than this, each with its descriptor. */
    TARGET_TABLE_COUNT = 128,
    /* What the extra filter bits of one small run may add to the store's average. */
    FILTER_ALLOWANCE_PERCENT = 4,

    /* ---- Which runs to merge: compaction/plan.c ---- */
    /* A run takes in the newer ones once it is no more than this many times their size. */
    PATIENT_RATIO = 3,
    SETTLING_RATIO = 10,
    PATIENT_RUN_COUNT = 8, /* the fewest that a patient merge takes */
    QUIET_MS = 2000,       /* the store settles after this long without a flush */
    /* Rewriting this many entries is worth it to be rid of one tombstone. */
    ENTRIES_PER_TOMBSTONE = 16,
    /* This many tables in a row are joined if they would fit in two. */
    SMALL_TABLE_COUNT = 8,

    /* ---- How much one step reads, in full tables: compaction/extent.c ---- */
    STEP_TABLE_COUNT = 8,
    LARGEST_STEP_TABLE_COUNT = 3 * STEP_TABLE_COUNT,

    /* ---- Flushing early, because cursors step over each tombstone until it is compacted ---- */
    MAX_MEMTABLE_TOMBSTONE_COUNT = 1 << 16,
    QUIET_MEMTABLE_TOMBSTONE_COUNT = 1024, /* the same, once the store settles */
    SMALLEST_STORE_WORTH_FREEING = 1 << 20,

    /* ---- Back-pressure: a writer compacts before it adds to this many runs or tables ---- */
    STALL_RUN_COUNT = 32,
    STALL_TABLE_COUNT = 400,

    /* ---- How often to look whether a slow lookup has let go of an old view ---- */
    RELEASE_DELAY_MS = 20,

    /* ---- Closing, which is the only time for compaction if a store is always opened briefly ----
     */
    LARGEST_KEPT_LOG = 64 << 10, /* replaying that costs less than another run would */
    CLOSING_STEP_COUNT = 4,
    CLOSING_STEP_BYTES = 512 << 20,
    CLOSING_RUN_COUNT = 12 /* above this, closing takes as many steps as it must */
};

#endif
