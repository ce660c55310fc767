#include "sst/base/memory.h"
#include "sst/table_check.h"

struct salvager {
    struct iterator base;
    struct entry found;
    const struct table *table;
    gap_fn report;
    void *context;
    struct table_reader reader;
    uint64_t sound_end; /* of the last block that was used */
    siftkv_buffer last_key;
    bool has_last_key;
};

/* A block is used whole or not at all: it must decode, and follow the keys already given. */
static siftkv_status open_if_sound(struct salvager *salvager, const struct frame *found)
{
    struct block_reader *const block = &salvager->reader.block;
    TRY(siftkv_block_open(block, salvager->table->source, found));
    TRY(siftkv_block_check_restarts(block));
    struct entry next;
    siftkv_status status = SIFTKV_OK;
    while ((status = siftkv_block_next(block, &next)) == SIFTKV_OK) {
        if (salvager->has_last_key &&
            compare_keys(buffer_slice(&salvager->last_key), next.key) >= 0) {
            return SIFTKV_CORRUPT;
        }
        TRY(siftkv_buffer_assign(&salvager->last_key, next.key));
        salvager->has_last_key = true;
    }
    TRY(end_is_ok(status));
    return siftkv_block_seek(block, NULL, FORWARD, &salvager->found);
}

static void pass_over(struct salvager *salvager, uint64_t start, uint64_t end)
{
    if (start > salvager->sound_end) {
        salvager->report(salvager->context, salvager->table->source, salvager->sound_end, start);
    }
    salvager->sound_end = end;
}

static siftkv_status open_next_block(struct salvager *salvager)
{
    const uint64_t blocks_end = salvager->table->info.index_offset;
    struct frame found = {.end = salvager->sound_end};
    while (found.end < blocks_end) {
        siftkv_status status =
            siftkv_frame_find(&salvager->reader.bytes, salvager->table->source, found.end, &found);
        if (status == SIFTKV_END) {
            break;
        }
        TRY(status);
        status = open_if_sound(salvager, &found);
        if (status == SIFTKV_OK) {
            pass_over(salvager, found.offset, found.end);
        }
        if (status != SIFTKV_CORRUPT) {
            return status;
        }
    }
    pass_over(salvager, blocks_end, blocks_end);
    return SIFTKV_END;
}

static siftkv_status salvage_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    if (key || way != FORWARD) {
        return FAIL(SIFTKV_INVALID, "a damaged table can only be read from its start");
    }
    return open_next_block((struct salvager *)self);
}

static siftkv_status salvage_step(struct iterator *self)
{
    struct salvager *const salvager = (struct salvager *)self;
    const siftkv_status status = siftkv_block_next(&salvager->reader.block, &salvager->found);
    return status == SIFTKV_END ? open_next_block(salvager) : status;
}

static void salvage_close(struct iterator *self)
{
    struct salvager *const salvager = (struct salvager *)self;
    siftkv_table_reader_free(&salvager->reader);
    siftkv_buffer_free(&salvager->last_key);
    siftkv_release(salvager);
}

siftkv_status siftkv_table_salvage(const struct table *table, gap_fn report, void *context,
                                   struct iterator **entries)
{
    struct salvager *const salvager = siftkv_allocate(1, sizeof *salvager);
    if (!salvager) {
        return FAIL_NO_MEMORY();
    }
    salvager->base =
        (struct iterator){.seek = salvage_seek, .step = salvage_step, .close = salvage_close};
    salvager->table = table;
    salvager->report = report;
    salvager->context = context;
    salvager->base.current = &salvager->found;
    *entries = &salvager->base;
    return SIFTKV_OK;
}
