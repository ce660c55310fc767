/* Logs. After one byte for the synced size that the manifest claims, each frame is given as a kind,
 * a size and a payload. It gets right checksums unless the kind's top bit is set. */
#include "engine/catalog/names.h"
#include "engine/catalog/view.h"
#include "filter/hash.h"
#include "sst/merge.h"
#include "tests/fuzz/target.h"
#include "tests/reliability/forgery.h"

enum { TORN = 0x80 };

bool input_was_accepted;

static const struct log_info seed_info = {
    .store_id = 7, .number = 9, .first_sequence = 3, .capacity = 999};

static void build_file(struct decoder *in, siftkv_buffer *bytes)
{
    const uint64_t identity = siftkv_file_identity(seed_info.store_id, seed_info.number);
    struct encoder out = {.buffer = bytes};
    while (in->left >= 2) {
        const uint64_t kind = decode_fixed(in, 1);
        const uint64_t size = decode_fixed(in, 1);
        const siftkv_slice payload = decode_bytes(in, MIN(size, in->left));
        const size_t start = siftkv_frame_begin(&out);
        encode_bytes(&out, payload.data, payload.size);
        RULE(siftkv_frame_end(&out, start, kind % TORN, start == 0 ? NO_IDENTITY : identity,
                              start) == SIFTKV_OK);
        bytes->size -= kind >= TORN;
    }
}

/* Whatever got into the memtable, a scan and a lookup must agree on it. */
static void read_memtable(struct log_file *log)
{
    static struct sorting_locks sorting = SORTING_LOCKS_INITIALIZER;
    const uint32_t limit = log->entries.used;
    siftkv_buffer last_key = {0};
    struct iterator *entries = NULL;
    RULE(siftkv_merge_open(&entries) == SIFTKV_OK);
    RULE(siftkv_memtable_iterate(&log->entries, &sorting, limit, (struct key_range){0}, entries) ==
         0);
    siftkv_status status = entries->seek(entries, NULL, FORWARD);
    for (; status == SIFTKV_OK; status = entries->step(entries)) {
        const struct entry *scanned = entries->current;
        const uint64_t hash = hash_key(scanned->key.data, scanned->key.size, log->info.hash_seed);
        struct entry found;
        RULE(!last_key.data || compare_keys(buffer_slice(&last_key), scanned->key) < 0);
        RULE(memtable_may_hold(&log->entries, hash));
        RULE(siftkv_memtable_find(&log->entries, limit, scanned->key, hash, &found));
        RULE(found.is_tombstone == scanned->is_tombstone &&
             keys_equal(found.value, scanned->value) && found.expiry_ms == scanned->expiry_ms);
        RULE(found.expiry_ms == NO_EXPIRY || log->info.takes_expiry);
        RULE(siftkv_buffer_assign(&last_key, scanned->key) == SIFTKV_OK);
    }
    RULE(status == SIFTKV_END);
    iterator_close(entries);
    siftkv_buffer_free(&last_key);
}

static void replay(const struct log_info *info, siftkv_slice bytes, uint64_t synced_size)
{
    disk *where = disk_new();
    struct directory root = {0};
    struct log_file *log = NULL;
    disk_put(where, siftkv_name_of(LOG_FILE, info->number).text, bytes);
    RULE(siftkv_directory_open(disk_file_system(where), NULL, ".", false, &root) == SIFTKV_OK);
    RULE(siftkv_log_new(info, &log) == SIFTKV_OK);
    RULE(siftkv_open_log_in(&root, log, OPEN_READ) == SIFTKV_OK);
    siftkv_memtable_filter_prefixes(&log->entries, synced_size % 4);

    const siftkv_status status = siftkv_log_replay(log, synced_size);
    input_was_accepted = status == SIFTKV_OK && log->sound_size == bytes.size;
    if (status == SIFTKV_OK) {
        RULE(log->sound_size >= synced_size);
    } else {
        RULE(status == SIFTKV_CORRUPT && siftkv_log_salvage(log) == SIFTKV_OK);
    }
    read_memtable(log);
    siftkv_log_release(log);
    siftkv_directory_close(&root);
    disk_free(where);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_was_accepted = false;
    struct decoder in = decoder_of((siftkv_slice){data, size});
    const uint64_t synced_size = decode_fixed(&in, 1);
    siftkv_buffer bytes = {0};
    build_file(&in, &bytes);
    const struct source from = source_in_memory((uint8_t *)bytes.data, bytes.size, NO_IDENTITY);
    struct log_info info;
    const siftkv_status status = siftkv_log_read_header(&from, &info);
    RULE(status == SIFTKV_OK || status == SIFTKV_CORRUPT || status == SIFTKV_NEWER_FORMAT);
    if (status == SIFTKV_OK) {
        replay(&info, buffer_slice(&bytes), synced_size);
    }
    siftkv_buffer_free(&bytes);
    return 0;
}

static void add_frame(struct encoder *out, frame_kind kind, siftkv_slice payload)
{
    encode_fixed(out, kind, 1);
    encode_fixed(out, payload.size, 1);
    encode_bytes(out, payload.data, payload.size);
}

static void emit_logs(seed_fn emit, bool takes_expiry)
{
    struct log_info info = seed_info;
    info.takes_expiry = takes_expiry;
    siftkv_buffer input = {0};
    siftkv_buffer piece = {0};
    struct encoder out = {.buffer = &input};
    encode_fixed(&out, LOG_HEADER_SIZE, 1);
    RULE(siftkv_log_encode_header(&piece, &info) == SIFTKV_OK);
    add_frame(&out, FRAME_LOG_HEADER, frame_at((uint8_t *)piece.data, 0).payload);

    const struct entry entries[] = {
        {.key = siftkv_text("pear"),
         .value = siftkv_text("green"),
         .expiry_ms = takes_expiry ? 5000 : NO_EXPIRY},
        {.key = siftkv_text(""),
         .value = siftkv_text(""),
         .expiry_ms = takes_expiry ? 1 : NO_EXPIRY},
        {.key = siftkv_text("pear"), .value = siftkv_text(""), .is_tombstone = true}};
    for (size_t i = 0; i < 3; i++) {
        struct encoder record = {.buffer = &piece};
        piece.size = 0;
        RULE(buffer_reserve(&piece, UINT8_MAX) == SIFTKV_OK);
        encode_fixed(&record, seed_info.first_sequence + i, sizeof(uint64_t));
        encode_fixed(&record, LOG_HEADER_SIZE + 40 * i, sizeof(uint64_t));
        for (size_t j = 0; j <= i; j++) {
            encode_entry(&piece, &entries[j]);
        }
        add_frame(&out, FRAME_LOG_RECORD, buffer_slice(&piece));
        RULE(out.status == SIFTKV_OK);
        emit(input.data, input.size);
    }
    siftkv_buffer_free(&piece);
    siftkv_buffer_free(&input);
}

void make_seeds(seed_fn emit)
{
    emit_logs(emit, false);
    emit_logs(emit, true);
}
