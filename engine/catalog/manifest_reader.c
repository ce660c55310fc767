#include "engine/catalog/manifest.h"

#include "filter/hash.h"
#include "sst/frame.h"

struct manifest_decoder {
    struct decoder in;
    const struct source *source;
    format_version format;
    const struct view *known; /* NULL unless it is of the same store */
    struct view *draft;
};

static void decode_settings(struct decoder *in, struct settings *decoded)
{
    decoded->store_id = decode_fixed(in, sizeof(uint64_t));
    decoded->hash_seed = decode_fixed(in, sizeof(uint64_t));
    const uint64_t bits_per_key = decode_fixed(in, sizeof(uint64_t));
    memcpy(&decoded->filter_bits_per_key, &bits_per_key, sizeof bits_per_key);
    decoded->has_filters = decode_varint(in, 1) != 0;
    decoded->has_lz4 = decode_varint(in, 1) != 0;
    in->failed |= !(decoded->filter_bits_per_key >= 1 &&
                    decoded->filter_bits_per_key <= MAX_FILTER_BITS_PER_KEY);
}

static bool decode_setting(void *context, uint64_t tag, struct decoder *contents)
{
    struct settings *const settings = context;
    if (tag == SETTING_FUSE) {
        settings->has_fuse = true;
    } else if (tag == SETTING_PREFIX_SIZE) {
        settings->prefix_size = decode_varint(contents, SIFTKV_MAX_KEY_SIZE);
    }
    return tag == SETTING_FUSE || tag == SETTING_PREFIX_SIZE;
}

static format_version decode_file_format(struct manifest_decoder *decoding)
{
    const uint64_t format =
        decoding->format >= FORMAT_2 ? decode_varint(&decoding->in, decoding->format) : FORMAT_1;
    decoding->in.failed |= format == 0;
    return (format_version)format;
}

static siftkv_status decode_log(struct manifest_decoder *decoding)
{
    struct view *const draft = decoding->draft;
    struct log_info info = {.store_id = draft->remembered.store_id,
                            .hash_seed = draft->remembered.hash_seed};
    info.takes_expiry = decode_file_format(decoding) >= FORMAT_2;
    info.number = decode_varint(&decoding->in, draft->next_file_number - 1);
    info.first_sequence = decode_varint(&decoding->in, INT64_MAX);
    info.capacity = decode_varint(&decoding->in, MAX_MEMTABLE_CAPACITY);
    const uint64_t synced_size = decode_varint(&decoding->in, UINT32_MAX);
    decoding->in.failed |= draft->log_count > 0 && draft->logs[0]->info.number >= info.number;

    struct log_file *log =
        decoding->known ? siftkv_view_find_log(decoding->known, info.number) : NULL;
    if (log && log_infos_equal(&log->info, &info)) {
        add_reference(&log->references);
    } else {
        TRY(siftkv_log_new(&info, &log));
        siftkv_memtable_filter_prefixes(&log->entries, draft->remembered.prefix_size);
    }
    siftkv_view_add_log(draft, log, synced_size);
    siftkv_log_release(log);
    return SIFTKV_OK;
}

/* A repair that had no manifest to go by may have given out a lost file's number again. */
static struct table_file *find_same_table(const struct view *view, const struct table_info *info,
                                          uint64_t size)
{
    struct table_file *found = NULL;
    for (size_t i = 0; view && !found && i < view->run_count; i++) {
        found = siftkv_run_find_table(&view->runs[i], info);
    }
    const bool is_same = found && found->size == size &&
                         found->contents.info.sequence == info->sequence &&
                         keys_equal(found->contents.info.smallest, info->smallest);
    return is_same ? found : NULL;
}

static siftkv_status decode_part(struct manifest_decoder *decoding, struct run *run)
{
    struct decoder *const in = &decoding->in;
    const format_version format = decode_file_format(decoding);
    const uint64_t size = decode_varint(in, INT64_MAX);
    struct table_info info;
    TRY(siftkv_table_info_decode(in, decoding->source, format, size, &info));
    const bool has_bounds = decode_varint(in, 1) != 0;
    const siftkv_slice from =
        has_bounds ? decode_string(in, SIFTKV_MAX_KEY_SIZE + 1) : info.smallest;
    const siftkv_slice to = has_bounds ? decode_string(in, SIFTKV_MAX_KEY_SIZE + 1) : info.largest;
    in->failed |= info.store_id != decoding->draft->remembered.store_id ||
                  info.hash_seed != decoding->draft->remembered.hash_seed ||
                  info.number >= decoding->draft->next_file_number ||
                  (run->count > 0 && compare_keys(run->parts[run->count - 1].to, from) > 0);
    if (in->failed) {
        return SIFTKV_OK;
    }

    struct table_file *found = find_same_table(decoding->known, &info, size);
    if (!found && has_bounds) {
        found = find_same_table(decoding->draft, &info, size);
    }
    if (found) {
        add_reference(&found->references);
    } else {
        TRY(siftkv_table_file_new(&info, size, &found));
    }
    const siftkv_status status = siftkv_run_add(
        run, found, has_bounds ? (struct key_range){&from, &to} : (struct key_range){0});
    siftkv_table_file_release(found);
    return status;
}

static siftkv_status decode_contents(struct manifest_decoder *decoding)
{
    struct decoder *const in = &decoding->in;
    struct view *const draft = decoding->draft;
    decode_settings(in, &draft->remembered);
    if (decoding->format >= FORMAT_2) {
        TRY(siftkv_fields_decode(in, decoding->source, decode_setting, &draft->remembered));
    }
    if (decoding->known && (decoding->known->remembered.store_id != draft->remembered.store_id ||
                            decoding->known->remembered.hash_seed != draft->remembered.hash_seed)) {
        decoding->known = NULL;
    }
    draft->next_file_number = decode_varint(in, INT64_MAX / 4);
    const size_t log_count = decode_varint(in, MAX_LOG_COUNT);
    in->failed |= log_count == 0 || draft->next_file_number == 0;
    for (size_t i = 0; i < log_count; i++) {
        TRY(decode_log(decoding));
    }
    draft->run_count = decode_varint(in, MAX_RUN_COUNT);
    for (size_t i = draft->run_count; i-- > 0;) { /* the file has the oldest first */
        draft->runs[i].is_draining = decode_varint(in, i + 1 < draft->run_count) != 0;
        for (size_t left = decode_varint(in, in->left); left > 0 && !in->failed; left--) {
            TRY(decode_part(decoding, &draft->runs[i]));
        }
    }
    return SIFTKV_OK;
}

static siftkv_status decode_frame(struct manifest_decoder *decoding, struct window *window,
                                  const struct source *source)
{
    struct frame whole;
    TRY(siftkv_frame_read(window, source, 0, &whole));
    decoding->in = decoder_of(whole.payload);
    TRY(siftkv_label_decode(&decoding->in, MANIFEST_MAGIC, source, 0, &decoding->format));
    TRY(siftkv_view_draft(NULL, &decoding->draft));
    decoding->draft->fingerprint = hash_key(whole.payload.data, whole.payload.size, 0);
    TRY(decode_contents(decoding));
    if (whole.kind != FRAME_MANIFEST || whole.end != source->size || !decoded_all(&decoding->in)) {
        return FAIL_DAMAGED(source, whole.end - decoding->in.left - FRAME_CHECKSUM_SIZE,
                            "the manifest is malformed");
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_manifest_decode(const struct source *source, const struct view *known,
                                     struct view **decoded)
{
    struct manifest_decoder decoding = {.source = source, .known = known};
    struct window window = {0};
    const siftkv_status status = decode_frame(&decoding, &window, source);
    siftkv_buffer_free(&window.bytes);
    if (status != SIFTKV_OK) {
        siftkv_view_release(decoding.draft);
        decoding.draft = NULL;
    }
    *decoded = decoding.draft;
    return status;
}

siftkv_status siftkv_manifest_read(struct directory *directory, const char *name,
                                   const struct view *known, struct view **read)
{
    *read = NULL;
    struct file stored;
    siftkv_status status = siftkv_file_open(directory, name, OPEN_READ, &stored);
    if (status == SIFTKV_OK) {
        status = siftkv_manifest_decode(&stored.bytes, known, read);
    }
    siftkv_file_close(&stored);
    return status;
}
