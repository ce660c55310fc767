#include "engine/catalog/run.h"

#include "sst/base/memory.h"

static siftkv_status own_bounds(part *of)
{
    of->own_bounds = siftkv_allocate(1, of->from.size + of->to.size);
    if (!of->own_bounds) {
        return FAIL_NO_MEMORY();
    }
    uint8_t *const to = copy_bytes(of->own_bounds, of->from.data, of->from.size);
    copy_bytes(to, of->to.data, of->to.size);
    of->from.data = of->own_bounds;
    of->to.data = to;
    return SIFTKV_OK;
}

siftkv_status siftkv_run_add(run *to, table_file *added, key_range range)
{
    const siftkv_slice start = added->contents.info.smallest;
    const siftkv_slice end = table_file_end(added);
    const siftkv_slice *const low = at_least(&start, range.from);
    const siftkv_slice *const high = at_most(&end, range.to);
    if (compare_keys(*low, *high) >= 0) {
        return SIFTKV_OK;
    }
    TRY(buffer_reserve(&to->storage, (to->count + 1) * sizeof(part)));
    to->parts = (void *)to->storage.data;
    part made = {.file = added, .from = *low, .to = *high};
    if (low != &start || high != &end) {
        TRY(own_bounds(&made));
        for (size_t i = 0; i < to->count; i++) {
            made.repeats_file |= to->parts[i].file == added;
        }
    }
    add_reference(&added->references);
    to->parts[to->count++] = made;
    return SIFTKV_OK;
}

siftkv_status siftkv_run_add_all(run *to, const run *from, key_range range)
{
    for (size_t i = 0; i < from->count; i++) {
        const part *const next = &from->parts[i];
        TRY(siftkv_run_add(
            to, next->file,
            (key_range){at_least(&next->from, range.from), at_most(&next->to, range.to)}));
    }
    return SIFTKV_OK;
}

void siftkv_run_free(run *freed)
{
    for (size_t i = 0; i < freed->count; i++) {
        siftkv_release(freed->parts[i].own_bounds);
        siftkv_table_file_release(freed->parts[i].file);
    }
    siftkv_buffer_free(&freed->storage);
    *freed = (run){0};
}

size_t siftkv_run_search(const run *in, siftkv_slice key)
{
    size_t low = 0;
    for (size_t high = in->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_keys(in->parts[middle].to, key) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const part *siftkv_run_part_at(const run *in, siftkv_slice key)
{
    const size_t at = siftkv_run_search(in, key);
    return at < in->count && compare_keys(in->parts[at].from, key) <= 0 ? &in->parts[at] : NULL;
}

static void count_table(const table_file *counted, totals *sum)
{
    sum->file_count++;
    sum->bytes += counted->size;
    sum->entry_count += counted->contents.info.entry_count;
    sum->filter_bytes += table_filter_bytes(&counted->contents.info);
    sum->sequence = MAX(sum->sequence, counted->contents.info.sequence);
}

void siftkv_run_total(const run *of, totals *sum)
{
    for (size_t i = 0; i < of->count; i++) {
        if (!of->parts[i].repeats_file) {
            count_table(of->parts[i].file, sum);
        }
    }
}

totals siftkv_run_overlap(const run *of, siftkv_slice from, siftkv_slice to)
{
    totals sum = {0};
    for (size_t i = siftkv_run_search(of, from);
         i < of->count && compare_keys(of->parts[i].from, to) < 0; i++) {
        count_table(of->parts[i].file, &sum);
    }
    return sum;
}
