#include "engine/catalog/manifest.h"

static void encode_part(encoder *out, const part *encoded)
{
    encode_varint(out, encoded->file->size);
    siftkv_table_info_encode(out, &encoded->file->contents.info);
    encode_varint(out, !part_is_whole(encoded));
    if (!part_is_whole(encoded)) {
        encode_string(out, encoded->from);
        encode_string(out, encoded->to);
    }
}

static void encode_settings(encoder *out, const settings *encoded)
{
    uint64_t bits_per_key = 0;
    memcpy(&bits_per_key, &encoded->filter_bits_per_key, sizeof bits_per_key);
    encode_fixed(out, encoded->store_id, sizeof(uint64_t));
    encode_fixed(out, encoded->hash_seed, sizeof(uint64_t));
    encode_fixed(out, bits_per_key, sizeof(uint64_t));
    encode_varint(out, encoded->has_filters);
    encode_varint(out, encoded->has_lz4);
}

siftkv_status siftkv_manifest_encode(const view *of, siftkv_buffer *to)
{
    encoder out = {.to = to};
    const size_t start = siftkv_frame_begin(&out);
    siftkv_label_encode(&out, MANIFEST_MAGIC);
    encode_settings(&out, &of->remembered);
    encode_varint(&out, of->next_file_number);
    encode_varint(&out, of->log_count);
    for (size_t i = of->log_count; i-- > 0;) {
        encode_varint(&out, of->logs[i]->info.number);
        encode_varint(&out, of->logs[i]->info.first_sequence);
        encode_varint(&out, of->logs[i]->info.capacity);
        encode_varint(&out, of->synced_sizes[i]);
    }
    encode_varint(&out, of->run_count);
    for (size_t i = 0; i < of->run_count; i++) {
        encode_varint(&out, of->runs[i].is_draining);
        encode_varint(&out, of->runs[i].count);
        for (size_t j = 0; j < of->runs[i].count; j++) {
            encode_part(&out, &of->runs[i].parts[j]);
        }
    }
    return siftkv_frame_end(&out, start, FRAME_MANIFEST, NO_IDENTITY, 0);
}

static siftkv_status write_new(directory *in, const view *of, siftkv_buffer *bytes, file *written)
{
    TRY(siftkv_manifest_encode(of, bytes));
    siftkv_directory_unlink(in, NEW_MANIFEST_NAME);
    TRY(siftkv_file_open(in, NEW_MANIFEST_NAME, OPEN_CREATE, written));
    TRY(siftkv_file_append(written, bytes->data, bytes->size));
    return siftkv_file_sync(written);
}

siftkv_status siftkv_manifest_write(directory *in, const char *name, const view *of,
                                    bool *may_be_replaced)
{
    /* The manifest must never name a file that a power cut could take away. */
    TRY(siftkv_directory_sync(in));
    siftkv_buffer bytes = {0};
    file written = {0};
    const siftkv_status status = write_new(in, of, &bytes, &written);
    siftkv_file_close(&written);
    siftkv_buffer_free(&bytes);
    TRY(status);

    *may_be_replaced = true;
    TRY(siftkv_directory_rename(in, NEW_MANIFEST_NAME, name));
    return siftkv_directory_sync(in);
}
