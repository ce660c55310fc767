/* Walks a run part by part, with one table open at a time. */
#include "engine/catalog/run.h"
#include "sst/base/memory.h"
#include "sst/merge.h"
#include "sst/table_iterator.h"

struct run_iterator {
    struct table_iterator entries;
    const struct run *run;
    struct key_range range;
    direction way;
    size_t at;                /* the part; outside the run once it has ended */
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
    if (iterator->stop && (compare_keys(iterator->entries.found.key, *iterator->stop) >= 0) ==
                              (iterator->way == FORWARD)) {
        return SIFTKV_END;
    }
    return SIFTKV_OK;
}

static siftkv_status seek_in_part(struct run_iterator *iterator, const struct part *part,
                                  struct key_range live, const siftkv_slice *key)
{
    iterator->stop = iterator->way == FORWARD ? live.to : live.from;
    if (part_is_whole(part) && (iterator->stop == &part->to || iterator->stop == &part->from)) {
        iterator->stop = NULL;
    }
    return present(iterator,
                   siftkv_table_seek(&iterator->entries, &part->file->contents,
                                     clamp_seek(live, key, iterator->way), iterator->way));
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
    const siftkv_status status = present(iterator, table_step(&iterator->entries));
    if (status != SIFTKV_END) {
        return status;
    }
    iterator->at += (size_t)iterator->way;
    return seek_from_part(iterator, NULL);
}

siftkv_status siftkv_run_iterate_cached(const struct run *run, struct key_range range,
                                        struct cache_access cache, struct iterator *merge)
{
    struct run_iterator *const iterator = siftkv_allocate(1, sizeof *iterator);
    if (!iterator) {
        return FAIL_NO_MEMORY();
    }
    iterator->entries.base = (struct iterator){.seek = run_seek,
                                               .step = run_step,
                                               .close = siftkv_table_iterator_close,
                                               .current = &iterator->entries.found};
    iterator->entries.reader.cache = cache;
    iterator->run = run;
    iterator->range = range;
    return siftkv_merge_add(merge, &iterator->entries.base);
}

siftkv_status siftkv_run_iterate(const struct run *run, struct key_range range,
                                 struct iterator *merge)
{
    return siftkv_run_iterate_cached(run, range, (struct cache_access){0}, merge);
}
