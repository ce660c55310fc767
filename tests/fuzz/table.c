/* Sorted files. The first byte says whether the rest is a whole file or the payload of one block,
 * whose size can change freely. Either way it gets right checksums. */
#include "sst/table.h"
#include "sst/table_iterator.h"
#include "sst/table_writer.h"
#include "tests/fuzz/target.h"
#include "tests/reliability/forgery.h"

enum { WHOLE_FILE, PLAIN_BLOCK, LZ4_BLOCK, MODE_COUNT };
enum { STORE_ID = 7, FILE_NUMBER = 9 };

bool input_was_accepted;

static siftkv_status answer_or_damage(siftkv_status status)
{
    RULE(status >= 0 || status == SIFTKV_CORRUPT);
    return status;
}

/* Copying makes AddressSanitizer look at every byte. */
static void keep(siftkv_buffer *key, const struct entry *found)
{
    RULE(siftkv_buffer_assign(key, found->value) == SIFTKV_OK);
    RULE(siftkv_buffer_assign(key, found->key) == SIFTKV_OK);
}

static void read_block(frame_kind kind, siftkv_slice payload)
{
    const struct source from = {.name = "block"};
    struct block_reader block = {0};
    siftkv_buffer key = {0};
    struct entry found;
    input_was_accepted =
        answer_or_damage(siftkv_block_open(
            &block, &from,
            &(struct frame){.kind = kind, .payload = payload, .is_checked = true})) == 0;
    struct block_guide guide;
    for (int pass = 0; pass < 6 && input_was_accepted; pass++) {
        if (pass == 4 && block_payload(&block).size <= LARGEST_SHARED_BLOCK &&
            answer_or_damage(siftkv_block_make_guide(&block, &guide)) == SIFTKV_OK) {
            block.guide = &guide;
        }
        const direction way = pass % 2 ? BACKWARD : FORWARD;
        const siftkv_slice target = siftkv_text("key-020");
        siftkv_status status = siftkv_block_seek(&block, pass < 2 ? NULL : &target, way, &found);
        while (answer_or_damage(status) == SIFTKV_OK) {
            keep(&key, &found);
            status = way == FORWARD ? siftkv_block_next(&block, &found)
                                    : siftkv_block_previous(&block, &found);
        }
    }
    if (input_was_accepted) {
        input_was_accepted = answer_or_damage(siftkv_block_check_restarts(&block)) == SIFTKV_OK;
    }
    siftkv_buffer_free(&key);
    siftkv_block_reader_free(&block);
}

/* In a table that passed its check, every way of reading must agree. */
static void walk(struct table *of, struct iterator *entries, direction way, bool is_sound,
                 bool is_ordered)
{
    siftkv_buffer key = {0};
    uint64_t count = 0;
    siftkv_status status = entries->seek(entries, NULL, way);
    for (; answer_or_damage(status) == SIFTKV_OK; status = entries->step(entries), count++) {
        RULE(!is_ordered || count == 0 ||
             compare_keys(entries->current->key, buffer_slice(&key)) * (int64_t)way > 0);
        keep(&key, entries->current);
        if (count < 64 && way == FORWARD) {
            struct table_reader reader = {0};
            struct search_room room;
            struct entry found;
            status = answer_or_damage(siftkv_table_find(
                of, buffer_slice(&key), (struct table_search){0}, &reader, &room, &found));
            RULE(!is_sound || status == SIFTKV_OK);
            RULE(!is_sound || (keys_equal(found.value, entries->current->value) &&
                               found.expiry_ms == entries->current->expiry_ms));
            siftkv_table_reader_free(&reader);
        }
    }
    RULE(!is_sound || (status == SIFTKV_END && count == of->info.entry_count));
    siftkv_buffer_free(&key);
    iterator_close(entries);
}

static void note_gap(void *context, const struct source *in, uint64_t start, uint64_t end)
{
    RULE(start < end && end <= in->size);
    *(bool *)context = true;
}

static void read_table(struct table *of)
{
    const siftkv_status checked = answer_or_damage(siftkv_table_check(of));
    const bool is_sound = input_was_accepted = checked == SIFTKV_OK;
    /* Whatever shape the footer claims, shrinking and probing must stay inside the filter. */
    for (uint32_t shrinkage = 0; shrinkage < 4; shrinkage++) {
        struct loaded *filter = NULL;
        if (siftkv_table_filter_size(&of->info, shrinkage) > 0 &&
            answer_or_damage(siftkv_table_filter_load(&of->info, of->source, shrinkage, &filter)) ==
                0) {
            for (uint64_t i = 0; i < 16; i++) {
                (void)siftkv_table_filter_test(&of->info, (void *)filter,
                                               i * UINT64_C(0x9E3779B97F4A7C15));
            }
            RULE(!is_sound ||
                 siftkv_table_filter_test(
                     &of->info, (void *)filter,
                     hash_key(of->info.smallest.data, of->info.smallest.size, of->info.hash_seed)));
        }
        loaded_free(filter);
    }
    of->share = (struct table_share){.reads_pieces = true}; /* the check has used the whole index */
    struct iterator *entries = NULL;
    RULE(siftkv_table_iterate(of, &entries) == SIFTKV_OK);
    walk(of, entries, FORWARD, is_sound, is_sound);
    RULE(siftkv_table_iterate(of, &entries) == SIFTKV_OK);
    walk(of, entries, BACKWARD, is_sound, is_sound);

    bool has_gap = false;
    RULE(siftkv_table_salvage(of, note_gap, &has_gap, &entries) == SIFTKV_OK);
    walk(of, entries, FORWARD, is_sound, true);
    RULE(!is_sound || !has_gap);
}

static void read_file(siftkv_slice bytes)
{
    const uint64_t identity = siftkv_file_identity(STORE_ID, FILE_NUMBER);
    uint8_t *sealed = sealed_copy(bytes, identity);
    const struct source from = source_in_memory(sealed, bytes.size, identity);
    struct table file = {.source = &from};
    struct window footer = {0};
    const siftkv_status status = siftkv_footer_read(&footer, &from, &file.info);
    RULE(status == SIFTKV_OK || status == SIFTKV_CORRUPT || status == SIFTKV_NEWER_FORMAT);
    if (status == SIFTKV_OK) {
        read_table(&file);
        siftkv_table_unload(&file);
    }
    siftkv_buffer_free(&footer.bytes);
    free(sealed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_was_accepted = false;
    if (size > 0 && data[0] % MODE_COUNT == WHOLE_FILE) {
        read_file((siftkv_slice){data + 1, size - 1});
    } else if (size > 0) {
        read_block(data[0] % MODE_COUNT == LZ4_BLOCK ? FRAME_LZ4_BLOCK : FRAME_BLOCK,
                   (siftkv_slice){data + 1, size - 1});
    }
    return 0;
}

typedef struct {
    struct sink base;
    siftkv_buffer bytes;
} memory_sink;

static siftkv_status append(struct sink *to, const void *data, size_t size)
{
    return buffer_append(&((memory_sink *)to)->bytes, data, size);
}

static void emit_table(seed_fn emit, struct table_style style, size_t entry_count, bool expires)
{
    memory_sink out = {.base = {append}};
    struct table_writer writer = {.sink = &out.base, .style = style};
    writer.info = (struct table_info){.store_id = STORE_ID, .number = FILE_NUMBER, .sequence = 5};
    RULE(append(&out.base, &(uint8_t){WHOLE_FILE}, 1) == SIFTKV_OK);
    for (size_t i = 0; i < entry_count; i++) {
        char key[32];
        snprintf(key, sizeof key, "key-%03zu", i);
        const bool deleted = i % 5 == 3;
        const struct entry added = {.key = siftkv_text(key),
                                    .value = siftkv_text(deleted ? "" : "vvvvvv"),
                                    .expiry_ms = expires && i % 5 < 2 ? 1000 + 99 * i : NO_EXPIRY,
                                    .is_tombstone = deleted};
        RULE(siftkv_table_writer_add(&writer, &added) == SIFTKV_OK);
    }
    RULE(siftkv_table_writer_finish(&writer) == SIFTKV_OK);
    RULE(table_has_fuse(&writer.info) == style.prefers_fuse);
    RULE((table_top_index_size(&writer.info) > 0) == (style.piece_block_count > 0));
    emit(out.bytes.data, out.bytes.size);

    uint8_t *file = (uint8_t *)out.bytes.data + 1;
    const struct frame block = frame_at(file, 0);
    file[FRAME_HEADER_SIZE - 1] = block.kind == FRAME_LZ4_BLOCK ? LZ4_BLOCK : PLAIN_BLOCK;
    emit(file + FRAME_HEADER_SIZE - 1, 1 + block.payload.size);
    siftkv_table_writer_free(&writer);
    siftkv_buffer_free(&out.bytes);
}

void make_seeds(seed_fn emit)
{
    const struct table_style plain = {.block_size = 4096};
    const struct table_style bloom = {.block_size = 40, .filter_bits_per_key = 10};
    const struct table_style lz4 = {.block_size = 200, .filter_bits_per_key = 4, .lz4 = true};
    const struct table_style prefixes = {
        .block_size = 80, .filter_bits_per_key = 10, .prefix_size = 6};
    /* With this many bits, a fuse pays even for a table that is small enough to fuzz. */
    const struct table_style fuse = {
        .block_size = 4096, .filter_bits_per_key = 48, .prefers_fuse = true, .prefix_size = 6};
    const struct table_style pieces = {
        .block_size = 24, .filter_bits_per_key = 10, .piece_block_count = 2};
    const struct table_style stub = {.block_size = 1, .piece_block_count = 1};
    emit_table(emit, pieces, 40, false);
    emit_table(emit, stub, 9, false);
    emit_table(emit, plain, 1, false);
    emit_table(emit, bloom, 12, false);
    emit_table(emit, plain, 36, false);
    emit_table(emit, lz4, 36, false);
    emit_table(emit, plain, 20, true);
    emit_table(emit, lz4, 36, true);
    emit_table(emit, prefixes, 12, false);
    emit_table(emit, fuse, 60, true);
}
