#include "engine/catalog/manifest.h"

#include "sst/checksum.h"

typedef struct {
    decoder in;
    const view *known; /* NULL unless it is of the same store */
    view *draft;
} manifest_decoder;

static void decode_settings(decoder *in, settings *decoded)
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

static siftkv_status decode_log(manifest_decoder *it)
{
    view *const draft = it->draft;
    log_info info = {.store_id = draft->remembered.store_id,
                     .hash_seed = draft->remembered.hash_seed};
    info.number = decode_varint(&it->in, draft->next_file_number - 1);
    info.first_sequence = decode_varint(&it->in, INT64_MAX);
    info.capacity = decode_varint(&it->in, MAX_MEMTABLE_CAPACITY);
    const uint64_t synced_size = decode_varint(&it->in, UINT32_MAX);
    it->in.failed |= draft->log_count > 0 && draft->logs[0]->info.number >= info.number;

    log_file *log = it->known ? siftkv_view_find_log(it->known, info.number) : NULL;
    if (log && memcmp(&log->info, &info, sizeof info) == 0) {
        add_reference(&log->references);
    } else {
        TRY(siftkv_log_new(&info, &log));
    }
    siftkv_view_add_log(draft, log, synced_size);
    siftkv_log_release(log);
    return SIFTKV_OK;
}

/* A repair that had no manifest to go by may have given out a lost file's number again. */
static table_file *find_same_table(const view *in, const table_info *info, uint64_t size)
{
    table_file *const found = in ? siftkv_view_find_table(in, info->number) : NULL;
    const bool is_same = found && found->size == size &&
                         found->contents.info.sequence == info->sequence &&
                         keys_equal(found->contents.info.smallest, info->smallest);
    return is_same ? found : NULL;
}

static siftkv_status decode_part(manifest_decoder *it, run *into)
{
    decoder *const in = &it->in;
    const uint64_t size = decode_varint(in, INT64_MAX);
    table_info info;
    siftkv_table_info_decode(in, size, &info);
    const bool has_bounds = decode_varint(in, 1) != 0;
    const siftkv_slice from =
        has_bounds ? decode_string(in, SIFTKV_MAX_KEY_SIZE + 1) : info.smallest;
    const siftkv_slice to = has_bounds ? decode_string(in, SIFTKV_MAX_KEY_SIZE + 1) : info.largest;
    in->failed |= info.store_id != it->draft->remembered.store_id ||
                  info.hash_seed != it->draft->remembered.hash_seed ||
                  info.number >= it->draft->next_file_number ||
                  (into->count > 0 && compare_keys(into->parts[into->count - 1].to, from) > 0);
    if (in->failed) {
        return SIFTKV_OK;
    }

    table_file *found = find_same_table(it->known, &info, size);
    if (!found && has_bounds) {
        found = find_same_table(it->draft, &info, size);
    }
    if (found) {
        add_reference(&found->references);
    } else {
        TRY(siftkv_table_file_new(&info, size, &found));
    }
    const siftkv_status status =
        siftkv_run_add(into, found, has_bounds ? (key_range){&from, &to} : (key_range){0});
    siftkv_table_file_release(found);
    return status;
}

static siftkv_status decode_contents(manifest_decoder *it)
{
    decoder *const in = &it->in;
    view *const draft = it->draft;
    decode_settings(in, &draft->remembered);
    if (it->known && (it->known->remembered.store_id != draft->remembered.store_id ||
                      it->known->remembered.hash_seed != draft->remembered.hash_seed)) {
        it->known = NULL;
    }
    draft->next_file_number = decode_varint(in, INT64_MAX / 4);
    const size_t log_count = decode_varint(in, MAX_LOG_COUNT);
    in->failed |= log_count == 0 || draft->next_file_number == 0;
    for (size_t i = 0; i < log_count; i++) {
        TRY(decode_log(it));
    }
    draft->run_count = decode_varint(in, MAX_RUN_COUNT);
    for (size_t i = 0; i < draft->run_count; i++) {
        draft->runs[i].is_draining = decode_varint(in, i > 0) != 0;
        for (size_t left = decode_varint(in, in->left); left > 0 && !in->failed; left--) {
            TRY(decode_part(it, &draft->runs[i]));
        }
    }
    return SIFTKV_OK;
}

static siftkv_status decode_frame(manifest_decoder *it, window *through, const source *from)
{
    frame whole;
    TRY(siftkv_frame_read(through, from, 0, &whole));
    it->in = decoder_of(whole.payload);
    TRY(siftkv_label_decode(&it->in, MANIFEST_MAGIC, from, 0));
    TRY(siftkv_view_draft(NULL, &it->draft));
    it->draft->fingerprint = checksum(whole.payload.data, whole.payload.size);
    TRY(decode_contents(it));
    if (whole.kind != FRAME_MANIFEST || whole.end != from->size || !decoded_all(&it->in)) {
        return FAIL_DAMAGED(from, whole.end - it->in.left - FRAME_CHECKSUM_SIZE,
                            "the manifest is malformed");
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_manifest_decode(const source *from, const view *known, view **decoded)
{
    manifest_decoder it = {.known = known};
    window through = {0};
    const siftkv_status status = decode_frame(&it, &through, from);
    siftkv_buffer_free(&through.bytes);
    if (status != SIFTKV_OK) {
        siftkv_view_release(it.draft);
        it.draft = NULL;
    }
    *decoded = it.draft;
    return status;
}

siftkv_status siftkv_manifest_read(directory *in, const char *name, const view *known, view **read)
{
    *read = NULL;
    file stored;
    siftkv_status status = siftkv_file_open(in, name, OPEN_READ, &stored);
    if (status == SIFTKV_OK) {
        status = siftkv_manifest_decode(&stored.bytes, known, read);
    }
    siftkv_file_close(&stored);
    return status;
}
