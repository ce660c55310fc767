#include "engine/write/sorter.h"

#include "engine/write/run_builder.h"
#include "sst/base/memory.h"
#include "sst/merge.h"

/* Each spill takes a descriptor and a read buffer, so when this many are of one generation they are
 * merged into one of the next. By default that first happens at about 20 GB. */
enum { FAN_IN = 160, SMALLEST_MERGE_MEMORY = 16 << 20 };

typedef struct {
    run tables;
    size_t generation;
} spill;

static spill *spills_of(const sorter *of, size_t *count)
{
    *count = of->spills.size / sizeof(spill);
    return (void *)of->spills.data;
}

/* Adds what is in memory and the spills from `first` on, newest first. */
static siftkv_status iterate_from(const sorter *over, size_t first, iterator *merge)
{
    ordering *order = NULL;
    iterator *entries = NULL;
    TRY(siftkv_ordering_make(over->arena, 0, over->used, &order));
    const siftkv_status status =
        siftkv_ordering_iterate(order, over->used, (key_range){0}, &entries);
    siftkv_ordering_release(order);
    TRY(status);
    TRY(siftkv_merge_add(merge, entries));

    size_t count = 0;
    const spill *const spills = spills_of(over, &count);
    for (size_t i = count; i-- > first;) {
        TRY(siftkv_run_iterate(&spills[i].tables, (key_range){0}, merge));
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_sorter_iterate(const sorter *over, iterator *merge)
{
    return iterate_from(over, 0, merge);
}

static void drop_spills_from(sorter *of, size_t first)
{
    size_t count = 0;
    spill *const spills = spills_of(of, &count);
    for (size_t i = first; i < count; i++) {
        siftkv_run_free(&spills[i].tables);
    }
    of->spills.size = first * sizeof(spill);
}

static siftkv_status write_spill(sorter *of, size_t first, spill *made, iterator **merge)
{
    const recipe how = {.style.block_size = MAX_BLOCK_TARGET_SIZE,
                        .limits = {UINT64_MAX, UINT64_MAX},
                        .is_scratch = true};
    TRY(siftkv_merge_open(merge));
    TRY(iterate_from(of, first, *merge));
    return siftkv_build_run(of->in, &how, *merge, &made->tables);
}

static siftkv_status spill_memory(sorter *of)
{
    TRY(buffer_reserve(&of->spills, of->spills.size + sizeof(spill)));
    spill made = {0};
    size_t first = 0;
    const spill *const spills = spills_of(of, &first);
    /* A merge holds one entry of each spill in memory, so huge entries make it narrower. */
    const size_t fan_in =
        MIN(MAX(MAX(of->capacity, (size_t)SMALLEST_MERGE_MEMORY) / 2 / of->largest_charge, 2),
            (size_t)FAN_IN);
    while (first >= fan_in && spills[first - fan_in].generation <= made.generation) {
        first -= fan_in;
        made.generation++;
    }
    iterator *merge = NULL;
    const siftkv_status status = write_spill(of, first, &made, &merge);
    iterator_close(merge);
    drop_spills_from(of, first);
    copy_bytes(buffer_end(&of->spills), &made, sizeof made);
    of->spills.size += sizeof made;
    of->used = 0;
    of->charged = 0;
    return status;
}

/* An entry that is larger than the capacity gets an arena to itself. */
static siftkv_status renew_arena(sorter *of, size_t size)
{
    siftkv_release_pages(of->arena, of->arena_size);
    of->arena_size = size;
    of->arena = siftkv_allocate_pages(size, PAGES_DENSE);
    return of->arena ? SIFTKV_OK : FAIL_NO_MEMORY();
}

siftkv_status siftkv_sorter_add(sorter *to, const entry *added)
{
    const size_t charge = entry_charge(added);
    if (to->charged > 0 && to->charged + charge > to->capacity) {
        TRY(spill_memory(to));
    }
    if (to->charged == 0 && to->arena_size != MAX(to->capacity, charge)) {
        TRY(renew_arena(to, MAX(to->capacity, charge)));
    }
    to->used = arena_put(to->arena, to->used, 0, added);
    to->charged += charge;
    to->largest_charge = MAX(to->largest_charge, charge);
    to->added.entry_count++;
    to->added.bytes += added->key.size + added->value.size;
    return SIFTKV_OK;
}

void siftkv_sorter_free(sorter *freed)
{
    drop_spills_from(freed, 0);
    siftkv_buffer_free(&freed->spills);
    siftkv_release_pages(freed->arena, freed->arena_size);
    *freed = (sorter){0};
}
