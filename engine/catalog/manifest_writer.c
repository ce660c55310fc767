#include "engine/catalog/manifest.h"

static void encode_part(struct encoder *out, const struct part *part)
{
    encode_varint(out, part->file->size);
    siftkv_table_info_encode(out, &part->file->contents.info);
    encode_varint(out, !part_is_whole(part));
    if (!part_is_whole(part)) {
        encode_string(out, part->from);
        encode_string(out, part->to);
    }
}

static void encode_settings(struct encoder *out, const struct settings *encoded)
{
    uint64_t bits_per_key = 0;
    memcpy(&bits_per_key, &encoded->filter_bits_per_key, sizeof bits_per_key);
    encode_fixed(out, encoded->store_id, sizeof(uint64_t));
    encode_fixed(out, encoded->hash_seed, sizeof(uint64_t));
    encode_fixed(out, bits_per_key, sizeof(uint64_t));
    encode_varint(out, encoded->has_filters);
    encode_varint(out, encoded->has_lz4);
}

siftkv_status siftkv_manifest_encode(const struct view *view, siftkv_buffer *buffer)
{
    struct encoder out = {.buffer = buffer};
    const size_t start = siftkv_frame_begin(&out);
    siftkv_label_encode(&out, MANIFEST_MAGIC);
    encode_settings(&out, &view->remembered);
    encode_varint(&out, view->next_file_number);
    encode_varint(&out, view->log_count);
    for (size_t i = view->log_count; i-- > 0;) {
        encode_varint(&out, view->logs[i]->info.number);
        encode_varint(&out, view->logs[i]->info.first_sequence);
        encode_varint(&out, view->logs[i]->info.capacity);
        encode_varint(&out, view->synced_sizes[i]);
    }
    encode_varint(&out, view->run_count);
    for (size_t i = 0; i < view->run_count; i++) {
        encode_varint(&out, view->runs[i].is_draining);
        encode_varint(&out, view->runs[i].count);
        for (size_t j = 0; j < view->runs[i].count; j++) {
            encode_part(&out, &view->runs[i].parts[j]);
        }
    }
    return siftkv_frame_end(&out, start, FRAME_MANIFEST, NO_IDENTITY, 0);
}

static siftkv_status write_new(struct directory *directory, const struct view *view,
                               siftkv_buffer *bytes, struct file *written)
{
    TRY(siftkv_manifest_encode(view, bytes));
    siftkv_directory_unlink(directory, NEW_MANIFEST_NAME);
    TRY(siftkv_file_open(directory, NEW_MANIFEST_NAME, OPEN_CREATE, written));
    TRY(siftkv_file_append(written, bytes->data, bytes->size));
    return siftkv_file_sync(written);
}

siftkv_status siftkv_manifest_write(struct directory *directory, const char *name,
                                    const struct view *view, bool *may_be_replaced)
{
    /* The manifest must never name a file that a power cut could take away. */
    TRY(siftkv_directory_sync(directory));
    siftkv_buffer bytes = {0};
    struct file written = {0};
    const siftkv_status status = write_new(directory, view, &bytes, &written);
    siftkv_file_close(&written);
    siftkv_buffer_free(&bytes);
    TRY(status);

    *may_be_replaced = true;
    TRY(siftkv_directory_rename(directory, NEW_MANIFEST_NAME, name));
    return siftkv_directory_sync(directory);
}
