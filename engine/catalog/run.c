#include "engine/catalog/run.h"

#include "sst/base/memory.h"

static siftkv_status own_bounds(struct part *part)
{
    part->own_bounds = siftkv_allocate(1, part->from.size + part->to.size);
    if (!part->own_bounds) {
        return FAIL_NO_MEMORY();
    }
    uint8_t *const to = copy_bytes(part->own_bounds, part->from.data, part->from.size);
    copy_bytes(to, part->to.data, part->to.size);
    part->from.data = part->own_bounds;
    part->to.data = to;
    return SIFTKV_OK;
}

siftkv_status siftkv_run_add(struct run *run, struct table_file *added, struct key_range range)
{
    const siftkv_slice start = added->contents.info.smallest;
    const siftkv_slice end = table_file_end(added);
    const siftkv_slice *const low = at_least(&start, range.from);
    const siftkv_slice *const high = at_most(&end, range.to);
    if (compare_keys(*low, *high) >= 0) {
        return SIFTKV_OK;
    }
    TRY(buffer_reserve(&run->storage, (run->count + 1) * sizeof(struct part)));
    run->parts = (void *)run->storage.data;
    struct part made = {.file = added, .from = *low, .to = *high};
    if (low != &start || high != &end) {
        TRY(own_bounds(&made));
        for (size_t i = run->count;
             !made.repeats_file && i > 0 && compare_keys(run->parts[i - 1].to, start) > 0; i--) {
            made.repeats_file = run->parts[i - 1].file == added;
        }
    }
    add_reference(&added->references);
    run->parts[run->count++] = made;
    return SIFTKV_OK;
}

siftkv_status siftkv_run_add_all(struct run *run, const struct run *added, struct key_range range)
{
    for (size_t i = 0; i < added->count; i++) {
        const struct part *const part = &added->parts[i];
        TRY(siftkv_run_add(
            run, part->file,
            (struct key_range){at_least(&part->from, range.from), at_most(&part->to, range.to)}));
    }
    return SIFTKV_OK;
}

static siftkv_status add_spliced(struct run *run, const struct run *old, struct key_range range,
                                 const struct run *middle)
{
    if (range.from) {
        TRY(siftkv_run_add_all(run, old, (struct key_range){NULL, range.from}));
    }
    TRY(siftkv_run_add_all(run, middle, range));
    return range.to ? siftkv_run_add_all(run, old, (struct key_range){range.to, NULL}) : SIFTKV_OK;
}

siftkv_status siftkv_run_splice(struct run *run, struct key_range range, const struct run *middle)
{
    struct run old = *run;
    *run = (struct run){.is_draining = old.is_draining};
    const siftkv_status status = add_spliced(run, &old, range, middle);
    siftkv_run_free(&old);
    return status;
}

void siftkv_run_free(struct run *run)
{
    for (size_t i = 0; i < run->count; i++) {
        siftkv_release(run->parts[i].own_bounds);
        siftkv_table_file_release(run->parts[i].file);
    }
    siftkv_buffer_free(&run->storage);
    *run = (struct run){0};
}

size_t siftkv_run_search(const struct run *run, siftkv_slice key)
{
    size_t low = 0;
    for (size_t high = run->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_keys(run->parts[middle].to, key) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const struct part *siftkv_run_part_at(const struct run *run, siftkv_slice key)
{
    const size_t at = siftkv_run_search(run, key);
    return at < run->count && compare_keys(run->parts[at].from, key) <= 0 ? &run->parts[at] : NULL;
}

struct table_file *siftkv_run_find_table(const struct run *run, const struct table_info *info)
{
    for (size_t i = siftkv_run_search(run, info->smallest);
         i < run->count && compare_keys(run->parts[i].from, info->largest) <= 0; i++) {
        if (run->parts[i].file->contents.info.number == info->number) {
            return run->parts[i].file;
        }
    }
    return NULL;
}

static void count_table(const struct table_file *table, struct totals *sum)
{
    sum->file_count++;
    sum->largest_bytes = MAX(sum->largest_bytes, table->size);
    sum->longest_key_size = MAX(sum->longest_key_size, MAX(table->contents.info.smallest.size,
                                                           table->contents.info.largest.size));
    sum->tombstone_count += table->contents.info.tombstone_count;
    sum->expiring_count += table->contents.info.expiry.count;
    sum->bytes += table->size;
    sum->entry_count += table->contents.info.entry_count;
    sum->filter_bytes += table_filter_bytes(&table->contents.info);
    sum->sequence = MAX(sum->sequence, table->contents.info.sequence);
}

void siftkv_run_total(const struct run *run, struct totals *sum)
{
    for (size_t i = 0; i < run->count; i++) {
        if (!run->parts[i].repeats_file) {
            count_table(run->parts[i].file, sum);
        }
    }
}

struct totals siftkv_run_overlap(const struct run *run, siftkv_slice from, siftkv_slice to)
{
    struct totals sum = {0};
    for (size_t i = siftkv_run_search(run, from);
         i < run->count && compare_keys(run->parts[i].from, to) < 0; i++) {
        count_table(run->parts[i].file, &sum);
    }
    return sum;
}
