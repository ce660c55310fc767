#include "sst/expiry.h"

#include <stdlib.h>

void siftkv_expiry_sample_fill(struct expiry_sample *sample, uint64_t end_ms)
{
    while (sample->count << sample->stride_bits < sample->bytes) {
        sample->times_ms[sample->count++] = end_ms;
        if (sample->count == sizeof sample->times_ms / sizeof *sample->times_ms) {
            sample->count /= 2;
            sample->stride_bits++;
            for (size_t i = 0; i < sample->count; i++) {
                sample->times_ms[i] = sample->times_ms[2 * i];
            }
        }
    }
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
