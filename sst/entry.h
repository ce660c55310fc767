/* One version of a key, and how blocks and logs say what kind it is. */
#ifndef SIFTKV_SST_ENTRY_H
#define SIFTKV_SST_ENTRY_H

#include "sst/base/coding.h"

enum { NO_EXPIRY = 0, MAX_VALUE_HEADER_SIZE = 2 * MAX_VARINT_SIZE };

struct entry {
    siftkv_slice key, value;
    uint64_t expiry_ms;  /* or NO_EXPIRY. From then on the entry acts as a tombstone. */
    bool is_tombstone;   /* it only hides the key's older versions, and has no value or expiry */
    bool is_placeholder; /* not an entry at all: see iterator.h */
};

/* The time from which the key is absent: 0 for a tombstone, and SIFTKV_NEVER without an expiry. */
static inline uint64_t entry_end_ms(const struct entry *entry)
{
    if (entry->is_tombstone) {
        return 0;
    }
    return entry->expiry_ms == NO_EXPIRY ? SIFTKV_NEVER : entry->expiry_ms;
}

/* A value code is 0 for a tombstone, and otherwise the value's size plus one. */
static inline uint64_t entry_value_code(const struct entry *entry)
{
    return entry->is_tombstone ? 0 : entry->value.size + 1;
}

/* Writes the value code, and the expiry if there is one. To say that one follows, the code's varint
 * gets a needless last byte of zero. So an entry without an expiry pays nothing for the choice. */
static inline uint8_t *store_value_header(uint8_t *out, const struct entry *entry)
{
    out = store_varint(out, entry_value_code(entry));
    if (entry->expiry_ms != NO_EXPIRY) {
        out[-1] |= 0x80;
        *out++ = 0;
        out = store_varint(out, entry->expiry_ms);
    }
    return out;
}

/* Sets the entry's kind, its expiry and the size of its value. */
static inline void decode_value_header(struct decoder *in, struct entry *entry)
{
    const size_t code = decode_varint(in, SIFTKV_MAX_VALUE_SIZE + 1);
    entry->is_tombstone = code == 0;
    entry->value.size = code - (code > 0);
    entry->expiry_ms = NO_EXPIRY;
    if (code > 0 && in->at[-1] == 0) {
        entry->expiry_ms = decode_varint(in, UINT64_MAX);
        in->failed |= entry->expiry_ms == NO_EXPIRY;
    }
}

#endif
