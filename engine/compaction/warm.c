#include "engine/compaction/warm.h"

#include "engine/state/readers.h"
#include "engine/state/scheduler.h"
#include "sst/table_iterator.h"

/* Hot keys are gathered before any is read again, so that their old blocks can first make room. */
enum { GATHERED_BYTES = 4 << 20 };

struct warming {
    struct cache_access access;
    const struct run *output;
    struct table_iterator *at; /* in any table of the output */
    siftkv_buffer keys;        /* each after its size as a uint16_t */
};

/* Moves to the key if that lies further on in the same cached block, which is most often so where
 * many keys are hot. */
static bool reach_in_block(struct table_iterator *at, siftkv_slice key)
{
    if (!at->reader.pinned || at->found.is_placeholder) {
        return false;
    }
    int order = compare_keys(at->found.key, key);
    while (order < 0 && siftkv_block_next(&at->reader.block, &at->found) == SIFTKV_OK) {
        order = compare_keys(at->found.key, key);
    }
    return order == 0;
}

/* The new block takes over the note of the hit, for the next merge. */
static siftkv_status warm_key(const struct run *output, struct table_iterator *at, siftkv_slice key)
{
    if (!reach_in_block(at, key)) {
        const struct part *const part = siftkv_run_part_at(output, key);
        if (!part) {
            return SIFTKV_OK;
        }
        TRY(siftkv_table_seek(at, &part->file->contents, &key, FORWARD));
        if (!at->reader.pinned) { /* that seek has offered the block, and this one finds it */
            TRY(siftkv_table_seek(at, &part->file->contents, &key, FORWARD));
        }
    }
    if (reach_in_block(at, key)) {
        note_hit(at->reader.pinned, &at->found);
    }
    return SIFTKV_OK;
}

static siftkv_status warm_gathered(struct warming *warming)
{
    siftkv_status status = SIFTKV_OK;
    for (size_t offset = 0; status == SIFTKV_OK && offset < warming->keys.size;) {
        uint16_t size = 0;
        memcpy(&size, warming->keys.data + offset, sizeof size);
        status = warm_key(warming->output, warming->at,
                          (siftkv_slice){warming->keys.data + offset + sizeof size, size});
        offset += sizeof size + size;
    }
    warming->keys.size = 0;
    return status;
}

/* Sets `*is_retired` if the part has entries in the block, and none of the block lies above it. */
static siftkv_status gather_keys(struct warming *warming, const struct part *part,
                                 const struct cached_block *cached, struct block_reader *block,
                                 bool *is_retired)
{
    block_open_guided(block, cached->name.source, 0, cached->payload, &cached->guide);
    struct entry entry = {0};
    while (siftkv_block_next(block, &entry) == SIFTKV_OK) {
        *is_retired = part_is_whole(part) || (compare_keys(entry.key, part->from) >= 0 &&
                                              compare_keys(entry.key, part->to) < 0);
        if (*is_retired && was_hit(cached, &entry)) {
            const uint16_t size = (uint16_t)entry.key.size;
            TRY(buffer_append(&warming->keys, &size, sizeof size));
            TRY(buffer_append(&warming->keys, entry.key.data, size));
        }
    }
    return SIFTKV_OK;
}

static siftkv_status warm_part(struct warming *warming, const struct part *part)
{
    const struct table *const table = &part->file->contents;
    struct block_reader block = {0};
    siftkv_status status = SIFTKV_OK;
    for (struct block_name name = {table->source, 0};
         status == SIFTKV_OK && table->cache && name.number < table->info.block_count;
         name.number++) {
        const struct cached_block *const cached = siftkv_cache_pin(warming->access, name);
        if (!cached) {
            continue;
        }
        bool is_retired = false;
        status = gather_keys(warming, part, cached, &block, &is_retired);
        siftkv_cache_unpin(warming->access, cached);
        if (is_retired) {
            siftkv_cache_retire(warming->access.cache, name);
        }
        if (status == SIFTKV_OK && warming->keys.size >= GATHERED_BYTES) {
            status = warm_gathered(warming);
        }
    }
    siftkv_block_reader_free(&block);
    return status;
}

static siftkv_status warm_hot_keys(struct warming *warming, const struct run *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < inputs[i].count; j++) {
            TRY(warm_part(warming, &inputs[i].parts[j]));
        }
    }
    return warm_gathered(warming);
}

static siftkv_status warm_all_blocks(struct warming *warming)
{
    for (size_t i = 0; i < warming->output->count; i++) {
        siftkv_status status = siftkv_table_seek(
            warming->at, &warming->output->parts[i].file->contents, NULL, FORWARD);
        while (status == SIFTKV_OK) {
            status = siftkv_table_go_on(warming->at, SIFTKV_END);
        }
        TRY(end_is_ok(status));
    }
    return SIFTKV_OK;
}

/* Sizes are those on disk, so the room asked for allows for blocks that LZ4 had halved. */
static bool takes_whole_run(struct store *store, const struct run *output)
{
    struct totals added = {0};
    siftkv_run_total(output, &added);
    struct view *const view = siftkv_hold_view(store);
    const uint64_t stored_bytes = siftkv_view_total(view, 0, view->run_count).bytes;
    siftkv_view_release(view);
    const size_t live_bytes = siftkv_cache_live_bytes(store->cache);
    return 2 * live_bytes >= stored_bytes &&
           live_bytes + 2 * added.bytes <= siftkv_cache_capacity(store->cache);
}

void siftkv_warm_cache(struct store *store, const struct run *inputs, size_t input_count,
                       const struct run *output)
{
    struct iterator *entries = NULL;
    if (!store->cache || siftkv_cache_live_bytes(store->cache) == 0 ||
        siftkv_scheduler_is_stopping(store->scheduler) ||
        siftkv_table_iterate(NULL, &entries) != SIFTKV_OK) { /* each seek names its table */
        return;
    }
    struct warming warming = {.access = {.cache = store->cache, .insists = true},
                              .output = output,
                              .at = (struct table_iterator *)entries};
    warming.at->reader.cache = warming.access;
    const bool is_whole = takes_whole_run(store, output);
    if (warm_hot_keys(&warming, inputs, input_count) == SIFTKV_OK && is_whole) {
        (void)warm_all_blocks(&warming);
    }
    iterator_close(entries);
    siftkv_buffer_free(&warming.keys);
}
