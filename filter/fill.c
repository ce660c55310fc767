/* How full a filter is, and what that says of its keys and its rate. */
#include "filter/kind.h"

#include <math.h>
#include <string.h>

static uint64_t count_set(const filter_kind *kind, const uint8_t *bits, size_t size)
{
    uint64_t count = 0;
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (size - offset >= sizeof word) {
            memcpy(&word, bits + offset, sizeof word);
        } else {
            memcpy(&word, bits + offset, size - offset);
        }
        if (kind->cell_bits > 1) {
            /* Leaves one bit for each counter that is not zero. */
            word = (word | word >> 1 | word >> 2 | word >> 3) & UINT64_C(0x1111111111111111);
        }
        count += (uint64_t)__builtin_popcountll(word);
    }
    return count;
}

/* A filter without blocks is measured as one large block. */
static siftkv_filter_fill measure(const siftkv_filter *filter)
{
    const filter_layout *const layout = &filter->layout;
    const uint64_t block_bits =
        layout->kind->block_bits != 0 ? layout->kind->block_bits : layout->bit_count;
    const uint64_t block_count = layout->bit_count / block_bits;
    const size_t block_size = filter_memory_bytes(layout) / block_count;
    const double probe_count = (double)layout->probe_count;

    siftkv_filter_fill fill = {0};
    for (uint64_t block = 0; block < block_count; block++) {
        const uint64_t set = count_set(layout->kind, filter->bits + block * block_size, block_size);
        fill.set_count += set;
        fill.rate += pow((double)set / (double)block_bits, probe_count);
    }
    fill.rate /= (double)block_count;
    fill.share = (double)fill.set_count / (double)layout->bit_count;
    if (layout->kind->excess_rate != NULL) {
        fill.rate = fmin(fill.rate + layout->kind->excess_rate(layout, fill.share), 1);
    }

    /* Each key leaves a given bit clear with the same chance, so the clear share tells how many. */
    const double key_sets_bit =
        -expm1(probe_count * log1p(-1 / (double)block_bits)) / (double)block_count;
    if (fill.set_count == layout->bit_count) {
        fill.estimated_items = INFINITY;
    } else if (fill.set_count > 0) {
        fill.estimated_items = log1p(-fill.share) / log1p(-key_sets_bit);
    }
    return fill;
}

siftkv_filter_status siftkv_filter_read_fill(const siftkv_filter *filter, siftkv_filter_fill *fill)
{
    if (filter == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the filter is NULL");
    }
    /* BIP37 allows a filter without bits, which passes everything. */
    const siftkv_filter_fill no_bits = {.share = 1, .estimated_items = INFINITY, .rate = 1};
    const siftkv_filter_fill ours = filter->layout.bit_count == 0 ? no_bits : measure(filter);
    return siftkv_filter_give_struct(&ours, sizeof ours, FIRST_FILL_SIZE, fill);
}
