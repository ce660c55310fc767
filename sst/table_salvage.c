#include "sst/base/memory.h"
#include "sst/table_check.h"

typedef struct {
    iterator base;
    entry found;
    const table *of;
    gap_fn report;
    void *context;
    table_reader reader;
    uint64_t sound_end; /* of the last block that was used */
    siftkv_buffer last_key;
    bool has_last_key;
} salvager;

/* A block is used whole or not at all: it must decode, and follow the keys already given. */
static siftkv_status open_if_sound(salvager *it, const frame *found)
{
    block_reader *const block = &it->reader.block;
    TRY(siftkv_block_open(block, it->of->from, found));
    TRY(siftkv_block_check_restarts(block));
    entry next;
    siftkv_status status = SIFTKV_OK;
    while ((status = siftkv_block_next(block, &next)) == SIFTKV_OK) {
        if (it->has_last_key && compare_keys(buffer_slice(&it->last_key), next.key) >= 0) {
            return SIFTKV_CORRUPT;
        }
        TRY(siftkv_buffer_assign(&it->last_key, next.key));
        it->has_last_key = true;
    }
    TRY(end_is_ok(status));
    return siftkv_block_seek(block, NULL, FORWARD, &it->found);
}

static void pass_over(salvager *it, uint64_t start, uint64_t end)
{
    if (start > it->sound_end) {
        it->report(it->context, it->of->from, it->sound_end, start);
    }
    it->sound_end = end;
}

static siftkv_status open_next_block(salvager *it)
{
    const uint64_t blocks_end = it->of->info.index_offset;
    frame found = {.end = it->sound_end};
    while (found.end < blocks_end) {
        siftkv_status status =
            siftkv_frame_find(&it->reader.bytes, it->of->from, found.end, &found);
        if (status == SIFTKV_END) {
            break;
        }
        TRY(status);
        status = open_if_sound(it, &found);
        if (status == SIFTKV_OK) {
            pass_over(it, found.offset, found.end);
        }
        if (status != SIFTKV_CORRUPT) {
            return status;
        }
    }
    pass_over(it, blocks_end, blocks_end);
    return SIFTKV_END;
}

static siftkv_status salvage_seek(iterator *self, const siftkv_slice *key, direction way)
{
    if (key || way != FORWARD) {
        return FAIL(SIFTKV_INVALID, "a damaged table can only be read from its start");
    }
    return open_next_block((salvager *)self);
}

static siftkv_status salvage_step(iterator *self)
{
    salvager *const it = (salvager *)self;
    const siftkv_status status = siftkv_block_next(&it->reader.block, &it->found);
    return status == SIFTKV_END ? open_next_block(it) : status;
}

static void salvage_close(iterator *self)
{
    salvager *const it = (salvager *)self;
    siftkv_table_reader_free(&it->reader);
    siftkv_buffer_free(&it->last_key);
    siftkv_release(it);
}

siftkv_status siftkv_table_salvage(const table *of, gap_fn report, void *context,
                                   iterator **entries)
{
    salvager *const it = siftkv_allocate(1, sizeof *it);
    if (!it) {
        return FAIL_NO_MEMORY();
    }
    it->base = (iterator){.seek = salvage_seek, .step = salvage_step, .close = salvage_close};
    it->of = of;
    it->report = report;
    it->context = context;
    it->base.current = &it->found;
    *entries = &it->base;
    return SIFTKV_OK;
}
