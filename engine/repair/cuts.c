#include "engine/repair/cuts.h"

#include "sst/base/memory.h"
#include "sst/merge.h"

/* It steps over what is cut away, because a damaged table cannot seek. */
struct uncut {
    struct iterator base;
    struct iterator *entries;
    const struct run *run;
    uint64_t number;
};

static siftkv_status skip_cut_keys(struct uncut *uncut, siftkv_status status)
{
    for (; status == SIFTKV_OK; status = uncut->entries->step(uncut->entries)) {
        uncut->base.current = uncut->entries->current;
        const struct part *const part = siftkv_run_part_at(uncut->run, uncut->base.current->key);
        if (part && part->file->contents.info.number == uncut->number) {
            break;
        }
    }
    return status;
}

static siftkv_status uncut_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    struct uncut *const uncut = (struct uncut *)self;
    return skip_cut_keys(uncut, uncut->entries->seek(uncut->entries, key, way));
}

static siftkv_status uncut_step(struct iterator *self)
{
    struct uncut *const uncut = (struct uncut *)self;
    return skip_cut_keys(uncut, uncut->entries->step(uncut->entries));
}

static void uncut_close(struct iterator *self)
{
    iterator_close(((struct uncut *)self)->entries);
    siftkv_release(self);
}

static const struct run *find_run_that_cuts(const struct view *record, uint64_t number)
{
    for (size_t i = 0; record && i < record->run_count; i++) {
        for (size_t j = 0; j < record->runs[i].count; j++) {
            const struct part *const part = &record->runs[i].parts[j];
            if (part->file->contents.info.number == number && !part_is_whole(part)) {
                return &record->runs[i];
            }
        }
    }
    return NULL;
}

siftkv_status siftkv_merge_add_uncut(struct iterator *merge, struct iterator *entries,
                                     const struct view *record, uint64_t number)
{
    const struct run *const run = find_run_that_cuts(record, number);
    if (!run) {
        return siftkv_merge_add(merge, entries);
    }
    struct uncut *const uncut = siftkv_allocate(1, sizeof *uncut);
    if (!uncut) {
        iterator_close(entries);
        return FAIL_NO_MEMORY();
    }
    *uncut = (struct uncut){
        {.seek = uncut_seek, .step = uncut_step, .close = uncut_close}, entries, run, number};
    return siftkv_merge_add(merge, &uncut->base);
}
