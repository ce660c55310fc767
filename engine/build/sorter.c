#include "engine/build/sorter.h"

#include "engine/build/run_builder.h"
#include "sst/merge.h"

/* Each spill takes a descriptor and a read buffer, so when this many are of one generation they are
 * merged into one of the next. By default that first happens at about 20 GB. While a load is
 * small it happens sooner, so that the load needs no more descriptors than the store will. */
enum {
    FAN_IN = 160,
    SMALLEST_FAN_IN = 8,
    BYTES_PER_SPILL = 8 << 20,
    SMALLEST_MERGE_MEMORY = 16 << 20
};

struct spill {
    struct run tables;
    size_t generation;
};

static struct spill *spills_of(const struct sorter *sorter, size_t *count)
{
    *count = sorter->spills.size / sizeof(struct spill);
    return (void *)sorter->spills.data;
}

/* Adds what is in memory and the spills from `first` on, newest first. */
static siftkv_status iterate_from(const struct sorter *sorter, size_t first, struct iterator *merge)
{
    struct ordering *order = NULL;
    TRY(siftkv_ordering_extend(sorter->arena, NULL, sorter->used, &order));
    const siftkv_status status =
        siftkv_ordering_iterate(sorter->arena, order, sorter->used, (struct key_range){0}, merge);
    siftkv_ordering_release(order);
    TRY(status);

    size_t count = 0;
    const struct spill *const spills = spills_of(sorter, &count);
    for (size_t i = count; i-- > first;) {
        TRY(siftkv_run_iterate(&spills[i].tables, (struct key_range){0}, merge));
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_sorter_iterate(const struct sorter *sorter, struct iterator *merge)
{
    return iterate_from(sorter, 0, merge);
}

static void drop_spills_from(struct sorter *sorter, size_t first)
{
    size_t count = 0;
    struct spill *const spills = spills_of(sorter, &count);
    for (size_t i = first; i < count; i++) {
        siftkv_run_free(&spills[i].tables);
    }
    sorter->spills.size = first * sizeof(struct spill);
}

static siftkv_status write_spill(struct sorter *sorter, size_t first, struct spill *made,
                                 struct iterator **merge)
{
    const struct run_policy policy = {.style.block_size = MAX_BLOCK_TARGET_SIZE,
                                      .limits = {.bytes = UINT64_MAX, .entry_count = UINT64_MAX},
                                      .is_scratch = true};
    TRY(siftkv_merge_open(merge));
    TRY(iterate_from(sorter, first, *merge));
    return siftkv_build_run(sorter->store, &policy, *merge, &made->tables);
}

static siftkv_status spill_memory(struct sorter *sorter)
{
    TRY(buffer_reserve(&sorter->spills, sorter->spills.size + sizeof(struct spill)));
    struct spill made = {0};
    size_t first = 0;
    const struct spill *const spills = spills_of(sorter, &first);
    /* A merge holds one entry of each spill in memory, so huge entries make it narrower. */
    const size_t fan_in = MIN(
        MAX(MAX(sorter->capacity, (size_t)SMALLEST_MERGE_MEMORY) / 2 / sorter->largest_charge, 2),
        MIN(MAX(sorter->added.bytes / BYTES_PER_SPILL, (uint64_t)SMALLEST_FAN_IN),
            (uint64_t)FAN_IN));
    while (first >= fan_in && spills[first - fan_in].generation <= made.generation) {
        first -= fan_in;
        made.generation++;
    }
    struct iterator *merge = NULL;
    const siftkv_status status = write_spill(sorter, first, &made, &merge);
    iterator_close(merge);
    drop_spills_from(sorter, first);
    copy_bytes(buffer_end(&sorter->spills), &made, sizeof made);
    sorter->spills.size += sizeof made;
    sorter->used = 0;
    sorter->charged = 0;
    return status;
}

/* An entry that is larger than the capacity gets an arena to itself. */
static siftkv_status renew_arena(struct sorter *sorter, size_t size)
{
    siftkv_release_pages(sorter->arena, sorter->arena_size);
    sorter->arena_size = size;
    sorter->arena = siftkv_allocate_pages(size, PAGES_DENSE);
    return sorter->arena ? SIFTKV_OK : FAIL_NO_MEMORY();
}

siftkv_status siftkv_sorter_add(struct sorter *sorter, const struct entry *added)
{
    const size_t charge = entry_charge(added);
    if (sorter->charged > 0 && sorter->charged + charge > sorter->capacity) {
        TRY(spill_memory(sorter));
    }
    if (sorter->charged == 0 && sorter->arena_size != MAX(sorter->capacity, charge)) {
        TRY(renew_arena(sorter, MAX(sorter->capacity, charge)));
    }
    sorter->used = arena_put(sorter->arena, sorter->used, added);
    sorter->charged += charge;
    sorter->largest_charge = MAX(sorter->largest_charge, charge);
    sorter->added.entry_count++;
    sorter->added.bytes += added->key.size + added->value.size;
    return SIFTKV_OK;
}

void siftkv_sorter_free(struct sorter *sorter)
{
    drop_spills_from(sorter, 0);
    siftkv_buffer_free(&sorter->spills);
    siftkv_release_pages(sorter->arena, sorter->arena_size);
    *sorter = (struct sorter){0};
}
