/* Walks a run part by part, with one table open at a time. */
#include "engine/catalog/run.h"
#include "sst/base/memory.h"
#include "sst/merge.h"

typedef struct {
    iterator base;
    const run *over;
    key_range range;
    direction way;
    size_t at; /* the part; outside the run once it has ended */
    const table_file *open_file;
    iterator *entries;
    const siftkv_slice *stop; /* the bound ahead, or NULL if the table ends before it */
} run_iterator;

/* Where a seek for `key` starts within a range. NULL means the same as in seek. */
static const siftkv_slice *clamp_seek(key_range range, const siftkv_slice *key, direction way)
{
    if (way == FORWARD) {
        return key ? at_least(key, range.from) : range.from;
    }
    return key ? at_most(key, range.to) : range.to;
}

static inline siftkv_status present(run_iterator *it, siftkv_status status)
{
    TRY(status);
    it->base.current = it->entries->current;
    if (it->stop && (compare_keys(it->base.current->key, *it->stop) >= 0) == (it->way == FORWARD)) {
        return SIFTKV_END;
    }
    return SIFTKV_OK;
}

static siftkv_status seek_in_part(run_iterator *it, const part *in, key_range live,
                                  const siftkv_slice *key)
{
    if (it->open_file != in->file) {
        iterator_close(it->entries);
        it->entries = NULL;
        it->open_file = NULL;
        TRY(siftkv_table_iterate(&in->file->contents, &it->entries));
        it->open_file = in->file;
    }
    it->stop = it->way == FORWARD ? live.to : live.from;
    if (part_is_whole(in) && (it->stop == &in->to || it->stop == &in->from)) {
        it->stop = NULL;
    }
    return present(it, it->entries->seek(it->entries, clamp_seek(live, key, it->way), it->way));
}

/* Goes from the part at hand to the first that has an entry, reading none that is out of range. */
OUT_OF_LINE static siftkv_status seek_from_part(run_iterator *it, const siftkv_slice *key)
{
    for (; it->at < it->over->count; it->at += (size_t)it->way) {
        const part *const next = &it->over->parts[it->at];
        const key_range live = {at_least(&next->from, it->range.from),
                                at_most(&next->to, it->range.to)};
        if (compare_keys(*live.from, *live.to) >= 0) {
            break;
        }
        const siftkv_status status = seek_in_part(it, next, live, key);
        if (status != SIFTKV_END) {
            return status;
        }
    }
    return SIFTKV_END;
}

static siftkv_status run_seek(iterator *self, const siftkv_slice *key, direction way)
{
    run_iterator *const it = (run_iterator *)self;
    const run *const over = it->over;
    key = clamp_seek(it->range, key, way);
    it->way = way;
    it->at = key ? siftkv_run_search(over, *key) : (way == FORWARD ? 0 : over->count);
    if (way == BACKWARD &&
        (!key || it->at == over->count || compare_keys(over->parts[it->at].from, *key) >= 0)) {
        it->at--;
    }
    return seek_from_part(it, key);
}

static siftkv_status run_step(iterator *self)
{
    run_iterator *const it = (run_iterator *)self;
    const siftkv_status status = present(it, it->entries->step(it->entries));
    if (status != SIFTKV_END) {
        return status;
    }
    it->at += (size_t)it->way;
    return seek_from_part(it, NULL);
}

static void run_close(iterator *self)
{
    iterator_close(((run_iterator *)self)->entries);
    siftkv_release(self);
}

siftkv_status siftkv_run_iterate(const run *over, key_range range, iterator *merge)
{
    run_iterator *const it = siftkv_allocate(1, sizeof *it);
    if (!it) {
        return FAIL_NO_MEMORY();
    }
    it->base = (iterator){.seek = run_seek, .step = run_step, .close = run_close};
    it->over = over;
    it->range = range;
    return siftkv_merge_add(merge, &it->base);
}
