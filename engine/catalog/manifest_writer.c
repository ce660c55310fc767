#include "engine/catalog/manifest.h"
#include "sst/frame.h"

/* A manifest of format 2 says the format of each file that it lists. */
static void encode_file_format(struct encoder *out, format_version manifest, format_version file)
{
    INVARIANT(13, file <= manifest);
    if (manifest >= FORMAT_2) {
        encode_varint(out, file);
    }
}

static void encode_part(struct encoder *out, format_version format, const struct part *part)
{
    encode_file_format(out, format, part->file->contents.info.format);
    encode_varint(out, part->file->size);
    siftkv_table_info_encode(out, &part->file->contents.info);
    encode_varint(out, !part_is_whole(part));
    if (!part_is_whole(part)) {
        encode_string(out, part->from);
        encode_string(out, part->to);
    }
}

static void encode_settings(struct encoder *out, format_version format,
                            const struct settings *settings)
{
    uint64_t bits_per_key = 0;
    memcpy(&bits_per_key, &settings->filter_bits_per_key, sizeof bits_per_key);
    encode_fixed(out, settings->store_id, sizeof(uint64_t));
    encode_fixed(out, settings->hash_seed, sizeof(uint64_t));
    encode_fixed(out, bits_per_key, sizeof(uint64_t));
    encode_varint(out, settings->has_filters);
    encode_varint(out, settings->has_lz4);
    if (settings->has_fuse) {
        siftkv_field_encode(out, SETTING_FUSE, NULL, 0);
    }
    if (settings->prefix_size > 0) {
        siftkv_field_encode(out, SETTING_PREFIX_SIZE, &(uint64_t){settings->prefix_size}, 1);
    }
    if (format >= FORMAT_2) {
        encode_varint(out, END_OF_FIELDS);
    }
}

siftkv_status siftkv_manifest_encode(const struct view *view, siftkv_buffer *buffer)
{
    struct encoder out = {.buffer = buffer};
    const size_t start = siftkv_frame_begin(&out);
    const format_version format = siftkv_view_format(view);
    siftkv_label_encode(&out, MANIFEST_MAGIC, format);
    encode_settings(&out, format, &view->remembered);
    encode_varint(&out, view->next_file_number);
    encode_varint(&out, view->log_count);
    for (size_t i = view->log_count; i-- > 0;) {
        encode_file_format(&out, format, view->logs[i]->info.takes_expiry ? FORMAT_2 : FORMAT_1);
        encode_varint(&out, view->logs[i]->info.number);
        encode_varint(&out, view->logs[i]->info.first_sequence);
        encode_varint(&out, view->logs[i]->info.capacity);
        encode_varint(&out, view->synced_sizes[i]);
    }
    encode_varint(&out, view->run_count);
    for (size_t i = view->run_count; i-- > 0;) {
        encode_varint(&out, view->runs[i].is_draining);
        encode_varint(&out, view->runs[i].count);
        for (size_t j = 0; j < view->runs[i].count; j++) {
            encode_part(&out, format, &view->runs[i].parts[j]);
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
