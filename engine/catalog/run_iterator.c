/* Walks a run part by part, with one table open at a time. */
#include "engine/catalog/run.h"
#include "sst/base/memory.h"
#include "sst/merge.h"

struct run_iterator {
    struct iterator base;
    const struct run *run;
    struct key_range range;
    direction way;
    size_t at; /* the part; outside the run once it has ended */
    const struct table_file *open_file;
    struct iterator *entries;
    const siftkv_slice *stop; /* the bound ahead, or NULL if the table ends before it */
};

/* Where a seek for `key` starts within a range. NULL means the same as in seek. */
static const siftkv_slice *clamp_seek(struct key_range range, const siftkv_slice *key,
                                      direction way)
{
    if (way == FORWARD) {
        return key ? at_least(key, range.from) : range.from;
    }
    return key ? at_most(key, range.to) : range.to;
}

static inline siftkv_status present(struct run_iterator *iterator, siftkv_status status)
{
    TRY(status);
    iterator->base.current = iterator->entries->current;
    if (iterator->stop && (compare_keys(iterator->base.current->key, *iterator->stop) >= 0) ==
                              (iterator->way == FORWARD)) {
        return SIFTKV_END;
    }
    return SIFTKV_OK;
}

static siftkv_status seek_in_part(struct run_iterator *iterator, const struct part *part,
                                  struct key_range live, const siftkv_slice *key)
{
    if (iterator->open_file != part->file) {
        iterator_close(iterator->entries);
        iterator->entries = NULL;
        iterator->open_file = NULL;
        TRY(siftkv_table_iterate(&part->file->contents, &iterator->entries));
        iterator->open_file = part->file;
    }
    iterator->stop = iterator->way == FORWARD ? live.to : live.from;
    if (part_is_whole(part) && (iterator->stop == &part->to || iterator->stop == &part->from)) {
        iterator->stop = NULL;
    }
    return present(iterator,
                   iterator->entries->seek(iterator->entries, clamp_seek(live, key, iterator->way),
                                           iterator->way));
}

/* Goes from the part at hand to the first that has an entry, reading none that is out of range. */
OUT_OF_LINE static siftkv_status seek_from_part(struct run_iterator *iterator,
                                                const siftkv_slice *key)
{
    for (; iterator->at < iterator->run->count; iterator->at += (size_t)iterator->way) {
        const struct part *const next = &iterator->run->parts[iterator->at];
        const struct key_range live = {at_least(&next->from, iterator->range.from),
                                       at_most(&next->to, iterator->range.to)};
        if (compare_keys(*live.from, *live.to) >= 0) {
            break;
        }
        const siftkv_status status = seek_in_part(iterator, next, live, key);
        if (status != SIFTKV_END) {
            return status;
        }
    }
    return SIFTKV_END;
}

static siftkv_status run_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    struct run_iterator *const iterator = (struct run_iterator *)self;
    const struct run *const run = iterator->run;
    key = clamp_seek(iterator->range, key, way);
    iterator->way = way;
    iterator->at = key ? siftkv_run_search(run, *key) : (way == FORWARD ? 0 : run->count);
    if (way == BACKWARD && (!key || iterator->at == run->count ||
                            compare_keys(run->parts[iterator->at].from, *key) >= 0)) {
        iterator->at--;
    }
    return seek_from_part(iterator, key);
}

static siftkv_status run_step(struct iterator *self)
{
    struct run_iterator *const iterator = (struct run_iterator *)self;
    const siftkv_status status = present(iterator, iterator->entries->step(iterator->entries));
    if (status != SIFTKV_END) {
        return status;
    }
    iterator->at += (size_t)iterator->way;
    return seek_from_part(iterator, NULL);
}

static void run_close(struct iterator *self)
{
    iterator_close(((struct run_iterator *)self)->entries);
    siftkv_release(self);
}

siftkv_status siftkv_run_iterate(const struct run *run, struct key_range range,
                                 struct iterator *merge)
{
    struct run_iterator *const iterator = siftkv_allocate(1, sizeof *iterator);
    if (!iterator) {
        return FAIL_NO_MEMORY();
    }
    iterator->base = (struct iterator){.seek = run_seek, .step = run_step, .close = run_close};
    iterator->run = run;
    iterator->range = range;
    return siftkv_merge_add(merge, &iterator->base);
}
