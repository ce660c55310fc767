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

/* The marks come from a sample: the expiry at every `stride`th byte of the entries. When the sample
 * is full, every second one is dropped and the stride doubles. Start it as {0}. */
struct expiry_sample {
    uint64_t times_ms[512];
    size_t count;
    unsigned stride_bits;
    uint64_t bytes;
};

void siftkv_expiry_sample_fill(struct expiry_sample *sample, uint64_t end_ms);

static inline void expiry_sample_add(struct expiry_sample *sample, const struct entry *entry)
{
    sample->bytes += entry->key.size + entry->value.size + 1;
    if (UNLIKELY(sample->count << sample->stride_bits < sample->bytes)) {
        siftkv_expiry_sample_fill(sample,
                                  entry->expiry_ms == NO_EXPIRY ? SIFTKV_NEVER : entry->expiry_ms);
    }
}

/* Sets the marks, if the summary counts any entry. It uses up the sample. */
void siftkv_expiry_set_marks(struct expiry_summary *summary, struct expiry_sample *sample);

#endif
