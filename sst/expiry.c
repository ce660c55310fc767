#include "sst/expiry.h"

#include <stdlib.h>

#include "filter/hash.h"

/* A length in LZ4 is four bits, to which bytes are added for as long as all bits are set. */
static size_t read_lz4_length(const uint8_t **at, size_t length)
{
    for (bool goes_on = length == 15; goes_on; ++*at) {
        length += **at;
        goes_on = **at == UINT8_MAX;
    }
    return length;
}

/* Which byte of a block the byte at `stored` in its compressed payload stands for. After the plain
 * size, that is a series of: a byte with two lengths, so many literal bytes, two bytes that say
 * where to copy from, and the rest of the copy's length, which is at least 4. */
static size_t plain_offset(const uint8_t *lz4, size_t stored)
{
    const uint8_t *const wanted = lz4 + stored;
    const uint8_t *at = lz4;
    while (*at++ & 0x80) {
    }
    size_t plain = 0;
    while (at <= wanted) {
        const uint8_t lengths = *at++;
        const size_t literal_count = read_lz4_length(&at, lengths >> 4);
        if (wanted < at + literal_count) {
            return plain + (wanted > at ? (size_t)(wanted - at) : 0);
        }
        plain += literal_count;
        at += literal_count + 2;
        const size_t copied_count = 4 + read_lz4_length(&at, lengths & 15);
        plain += wanted < at ? copied_count / 2 : copied_count;
    }
    return plain;
}

static uint64_t expiry_at(const struct expiry_sample *sample, const uint8_t *lz4, size_t stored)
{
    const struct expiry_change *const changes = (const void *)sample->changes.data;
    const size_t count = sample->changes.size / sizeof *changes;
    const size_t offset = lz4 && count > 0 ? plain_offset(lz4, stored) : stored;
    uint64_t expiry_ms = sample->first_ms;
    for (size_t i = 0; i < count && changes[i].offset <= offset; i++) {
        expiry_ms = changes[i].expiry_ms;
    }
    return expiry_ms == NO_EXPIRY ? SIFTKV_NEVER : expiry_ms;
}

/* The byte that stands for the next stride. A hash serves for chance, so tables are repeatable. */
static uint64_t next_sampled_byte(const struct expiry_sample *sample)
{
    const uint64_t start = (uint64_t)sample->count << sample->stride_bits;
    return start + (hash_key(&start, sizeof start, 0) & ((UINT64_C(1) << sample->stride_bits) - 1));
}

void siftkv_expiry_sample_block(struct expiry_sample *sample, const uint8_t *lz4, size_t size)
{
    for (uint64_t next = 0; (next = next_sampled_byte(sample)) < sample->bytes + size;) {
        sample->times_ms[sample->count++] = expiry_at(sample, lz4, next - sample->bytes);
        if (sample->count == sizeof sample->times_ms / sizeof *sample->times_ms) {
            sample->count /= 2;
            sample->stride_bits++;
            for (size_t i = 0; i < sample->count; i++) {
                sample->times_ms[i] =
                    sample->times_ms[2 * i + (hash_key(&i, sizeof i, sample->stride_bits) & 1)];
            }
        }
    }
    sample->bytes += size;
    sample->first_ms = sample->last_ms;
    sample->changes.size = 0;
}

static int compare_times(const void *a, const void *b)
{
    const uint64_t left = *(const uint64_t *)a;
    const uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void siftkv_expiry_set_marks(struct expiry_summary *summary, struct expiry_sample *sample)
{
    if (summary->count > 0) {
        qsort(sample->times_ms, sample->count, sizeof *sample->times_ms, compare_times);
        for (size_t i = 0; i < EXPIRY_MARK_COUNT; i++) {
            summary->marks_ms[i] =
                sample->times_ms[((i + 1) * sample->count - 1) / EXPIRY_MARK_COUNT];
        }
    }
}
