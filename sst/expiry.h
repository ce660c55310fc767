/* When a table's entries expire, in short. Compaction goes by this and never by a file's age, so it
 * can tell how much of a table is garbage, and when to look again, without reading it. */
#ifndef SIFTKV_SST_EXPIRY_H
#define SIFTKV_SST_EXPIRY_H

#include "sst/entry.h"

enum { EXPIRY_MARK_COUNT = 8 };

/* All zero if no entry has an expiry. */
struct expiry_summary {
    uint64_t count; /* of the entries that have one */
    uint64_t earliest_ms, latest_ms;
    /* By mark i, about (i + 1) eighths of the table's bytes have expired. SIFTKV_NEVER if so many
     * never will. */
    uint64_t marks_ms[EXPIRY_MARK_COUNT];
};

/* Adds an entry to the count, the earliest and the latest, which are exact. */
static inline void expiry_summary_add(struct expiry_summary *summary, const struct entry *entry)
{
    if (entry->expiry_ms != NO_EXPIRY) {
        summary->earliest_ms =
            summary->count++ == 0 ? entry->expiry_ms : MIN(summary->earliest_ms, entry->expiry_ms);
        summary->latest_ms = MAX(summary->latest_ms, entry->expiry_ms);
    }
}

/* How many of the marks have passed. */
static inline size_t expired_eighths(const struct expiry_summary *summary, uint64_t now_ms)
{
    size_t count = 0;
    while (summary->count > 0 && count < EXPIRY_MARK_COUNT && summary->marks_ms[count] <= now_ms) {
        count++;
    }
    return count;
}

/* The marks come from a sample of the blocks' bytes as they are stored, so after compression: the
 * expiry at one byte of each *stride*. That byte is chosen at random, or entries in a regular
 * pattern could all be missed. When the sample is full, the stride doubles and one of each two is
 * dropped. Start it as {0}, and free `changes` afterwards. */
struct expiry_sample {
    uint64_t times_ms[512];
    size_t count;
    unsigned stride_bits;
    uint64_t bytes;             /* of the finished blocks */
    uint64_t first_ms, last_ms; /* the expiries before the open block, and at its end */
    siftkv_buffer changes;      /* where in the open block the expiry changes */
};

struct expiry_change {
    uint64_t offset, expiry_ms;
};

/* Notes an entry that starts at that offset in the open block. */
static inline siftkv_status expiry_sample_add(struct expiry_sample *sample,
                                              const struct entry *entry, size_t offset)
{
    if (entry->expiry_ms == sample->last_ms) {
        return SIFTKV_OK;
    }
    sample->last_ms = entry->expiry_ms;
    return buffer_append(&sample->changes, &(struct expiry_change){offset, entry->expiry_ms},
                         sizeof(struct expiry_change));
}

/* Samples the block that those entries made. `lz4` is its payload if that is compressed and has
 * several entries, and otherwise NULL. */
void siftkv_expiry_sample_block(struct expiry_sample *sample, const uint8_t *lz4, size_t size);

/* Sets the marks, if the summary counts any entry. It uses up the sample. */
void siftkv_expiry_set_marks(struct expiry_summary *summary, struct expiry_sample *sample);

#endif
