#include "engine/build/sorter.h"

#include "engine/build/run_builder.h"
#include "sst/merge.h"

/* Each spill takes a descriptor and a read buffer, so when too many are of one generation they are
 * merged into one of the next. The buffers take the place of the arena, so by default that first
 * happens at 512 spills, or 1.2 billion digests. While a load is small it happens sooner, so that
 * the load needs no more descriptors than the store will. */
enum {
    SMALLEST_FAN_IN = 8,
    LARGEST_FAN_IN = 512,
    BYTES_PER_SPILL = 8 << 20,
    SPILL_BUFFER_SIZE = 200 << 10,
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
static siftkv_status iterate_from(const struct sorter *sorter, size_t first, struct key_range range,
                                  struct iterator *merge)
{
    if (sorter->used > 0) {
        struct ordering *order = NULL;
        TRY(siftkv_ordering_extend(sorter->arena, NULL, sorter->used, &order));
        const siftkv_status status =
            siftkv_ordering_iterate(sorter->arena, order, sorter->used, range, merge);
        siftkv_ordering_release(order);
        TRY(status);
    }
    size_t count = 0;
    const struct spill *const spills = spills_of(sorter, &count);
    for (size_t i = count; i-- > first;) {
        TRY(siftkv_run_iterate(&spills[i].tables, range, merge));
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_sorter_iterate(const struct sorter *sorter, struct key_range range,
                                    struct iterator *merge)
{
    return iterate_from(sorter, 0, range, merge);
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
    TRY(iterate_from(sorter, first, (struct key_range){0}, *merge));
    return siftkv_build_run(sorter->store, &policy, *merge, &made->tables);
}

/* Replaces what is in memory, and the spills from `first` on, by one spill. */
static siftkv_status spill_from(struct sorter *sorter, size_t first, size_t generation)
{
    TRY(buffer_reserve(&sorter->spills, sorter->spills.size + sizeof(struct spill)));
    struct spill made = {.generation = generation};
    struct iterator *merge = NULL;
    const siftkv_status status = write_spill(sorter, first, &made, &merge);
    iterator_close(merge);
    drop_spills_from(sorter, first);
    copy_bytes(buffer_end(&sorter->spills), &made, sizeof made);
    sorter->spills.size += sizeof made;
    sorter_clear(sorter);
    return status;
}

static void release_arena(struct sorter *sorter)
{
    siftkv_release_pages(sorter->arena, sorter->arena_size);
    sorter->arena = NULL;
    sorter->arena_size = 0;
}

/* A merge of this many spills needs the arena's memory for their buffers. */
static siftkv_status make_room_to_merge(struct sorter *sorter, size_t spill_count)
{
    if (spill_count > SMALLEST_MERGE_MEMORY / SPILL_BUFFER_SIZE) {
        TRY(spill_from(sorter, sorter->spills.size / sizeof(struct spill), 0));
        release_arena(sorter);
    }
    return SIFTKV_OK;
}

/* A merge holds one entry of each spill in memory, so huge entries make it narrower. */
static size_t choose_fan_in(const struct sorter *sorter)
{
    const size_t memory = MAX(sorter->capacity, (size_t)SMALLEST_MERGE_MEMORY);
    const size_t for_entries = MAX(memory / 2 / sorter->largest_charge, 2);
    const size_t for_buffers = (memory + SMALLEST_MERGE_MEMORY) / SPILL_BUFFER_SIZE;
    const size_t for_size = MAX(sorter->added.bytes / BYTES_PER_SPILL, (uint64_t)SMALLEST_FAN_IN);
    return MIN(MIN(for_entries, for_buffers), MIN(for_size, (size_t)LARGEST_FAN_IN));
}

static siftkv_status spill_memory(struct sorter *sorter)
{
    size_t count = 0;
    const struct spill *const spills = spills_of(sorter, &count);
    const size_t fan_in = choose_fan_in(sorter);
    size_t first = count;
    size_t generation = 0;
    while (first >= fan_in && spills[first - fan_in].generation <= generation) {
        first -= fan_in;
        generation++;
    }
    TRY(make_room_to_merge(sorter, count - first));
    return spill_from(sorter, first, generation);
}

siftkv_status siftkv_sorter_finish(struct sorter *sorter, bool is_merged_once)
{
    return make_room_to_merge(sorter, is_merged_once ? sorter->spills.size / sizeof(struct spill)
                                                     : SIZE_MAX);
}

/* An entry that is larger than the capacity gets an arena to itself. */
static siftkv_status renew_arena(struct sorter *sorter, size_t size)
{
    release_arena(sorter);
    sorter->arena_size = size;
    sorter->arena = siftkv_allocate_pages(size, PAGES_DENSE);
    return sorter->arena ? SIFTKV_OK : FAIL_NO_MEMORY();
}

siftkv_status siftkv_sorter_add(struct sorter *sorter, const struct entry *added)
{
    const size_t charge = entry_charge(added);
    if (sorter_is_full(sorter, added)) {
        TRY(spill_memory(sorter));
    }
    if (sorter->charged == 0 && sorter->arena_size != MAX(sorter->capacity, charge)) {
        TRY(renew_arena(sorter, MAX(sorter->capacity, charge)));
    }
    sorter->last_offset = sorter->used;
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
    release_arena(sorter);
    *sorter = (struct sorter){0};
}
