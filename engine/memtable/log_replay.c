/* Reading a log back into its memtable, and telling a torn tail from damage. */
#include "engine/memtable/log.h"

struct entry siftkv_entry_decode(struct decoder *in)
{
    struct entry entry = {.key.size = decode_varint(in, SIFTKV_MAX_KEY_SIZE)};
    decode_value_header(in, &entry);
    entry.key = decode_bytes(in, entry.key.size);
    entry.value = decode_bytes(in, entry.value.size);
    return entry;
}

static siftkv_status read_header(struct window *window, const struct source *source,
                                 struct log_info *info)
{
    struct frame header;
    TRY(siftkv_frame_read(window, source, 0, &header));
    struct decoder in = decoder_of(header.payload);
    format_version format = FORMAT_1;
    TRY(siftkv_label_decode(&in, LOG_MAGIC, source, 0, &format));
    info->takes_expiry = format >= FORMAT_2;
    info->store_id = decode_fixed(&in, sizeof(uint64_t));
    info->hash_seed = decode_fixed(&in, sizeof(uint64_t));
    info->number = decode_fixed(&in, sizeof(uint64_t));
    info->first_sequence = decode_fixed(&in, sizeof(uint64_t));
    info->capacity = decode_fixed(&in, sizeof(uint64_t));
    if (header.kind != FRAME_LOG_HEADER || !decoded_all(&in) ||
        info->capacity > MAX_MEMTABLE_CAPACITY || info->first_sequence == 0 ||
        info->first_sequence > MAX_SEQUENCE) {
        return FAIL_DAMAGED(source, 0, "the log's header is malformed");
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_log_read_header(const struct source *source, struct log_info *info)
{
    struct source unidentified = *source;
    unidentified.identity = NO_IDENTITY;
    struct window window = {0};
    const siftkv_status status = read_header(&window, &unidentified, info);
    siftkv_buffer_free(&window.bytes);
    return status;
}

struct record {
    uint64_t sequence, synced_size;
    struct decoder entries;
};

static struct record decode_record(const struct frame *stored)
{
    INVARIANT(7, stored->is_checked);
    struct record decoded = {.entries = decoder_of(stored->payload)};
    decoded.sequence = decode_fixed(&decoded.entries, sizeof(uint64_t));
    decoded.synced_size = decode_fixed(&decoded.entries, sizeof(uint64_t));
    decoded.entries.failed |= stored->kind != FRAME_LOG_RECORD || decoded.entries.left == 0;
    return decoded;
}

/* A batch goes in whole or not at all, so it is decoded to its end first. */
static siftkv_status apply_record(struct log_file *log, const struct frame *stored, bool may_skip,
                                  struct entry_queue *queue)
{
    const struct record batch = decode_record(stored);
    struct decoder in = batch.entries;
    size_t charge = queue->charge;
    while (in.left > 0 && !in.failed) {
        const struct entry next = siftkv_entry_decode(&in);
        charge += entry_charge(&next);
        in.failed |= next.expiry_ms != NO_EXPIRY && !log->info.takes_expiry;
    }
    if (in.failed || charge > log->info.capacity - log->entries.charged ||
        stored->end > UINT32_MAX || batch.sequence > MAX_SEQUENCE) {
        return FAIL_DAMAGED(&log->disk.bytes, stored->offset, "the record is malformed");
    }
    if (may_skip ? batch.sequence < log->next_sequence : batch.sequence != log->next_sequence) {
        return FAIL_DAMAGED(&log->disk.bytes, stored->offset, "the record is out of sequence");
    }
    TRY(siftkv_memtable_reserve(&log->entries, charge, log->info.capacity));
    siftkv_log_enqueue(log, queue, batch.entries);
    log->next_sequence = batch.sequence + 1;
    log->sound_size = stored->end;
    return SIFTKV_OK;
}

/* A power cut may keep any of the unsynced sectors, so sound records after a bad one prove nothing
 * by being there. But one that was written after the bad one had been synced proves damage. */
static siftkv_status check_tail_is_torn(const struct log_file *log, struct window *window,
                                        uint64_t synced_size)
{
    const struct source *const source = &log->disk.bytes;
    struct frame later = {.end = log->sound_size};
    while (synced_size <= log->sound_size) {
        const siftkv_status status = siftkv_frame_find(window, source, later.end, &later);
        if (status != SIFTKV_OK) {
            return end_is_ok(status);
        }
        synced_size = decode_record(&later).synced_size;
    }
    return FAIL_DAMAGED(source, log->sound_size, "a record that was synced is damaged or cut off");
}

static siftkv_status check_header(const struct log_file *log)
{
    struct log_info stored;
    TRY(siftkv_log_read_header(&log->disk.bytes, &stored));
    return log_infos_equal(&stored, &log->info)
               ? SIFTKV_OK
               : FAIL_DAMAGED(&log->disk.bytes, 0, "this is not the log that the manifest lists");
}

static siftkv_status replay_records(struct log_file *log, struct window *window,
                                    struct entry_queue *queue)
{
    enum { FIRST_READ_SIZE = 128 << 10 };
    if (log->sound_size == 0) {
        TRY(check_header(log));
        log->sound_size = LOG_HEADER_SIZE;
    }
    if (log->sound_size < log->disk.bytes.size) { /* so that a few new records take one read */
        TRY(siftkv_window_read(window, &log->disk.bytes, log->sound_size,
                               MIN(log->disk.bytes.size - log->sound_size, FIRST_READ_SIZE),
                               &(const uint8_t *){NULL}));
    }
    while (log->sound_size < log->disk.bytes.size) {
        if (!siftkv_frame_is_in_window(window, log->sound_size)) {
            siftkv_log_drain(log,
                             queue); /* its entries lie in the window, which is about to move */
        }
        struct frame stored;
        const siftkv_status status =
            siftkv_frame_read(window, &log->disk.bytes, log->sound_size, &stored);
        if (status == SIFTKV_CORRUPT) {
            break;
        }
        TRY(status);
        TRY(apply_record(log, &stored, false, queue));
    }
    return SIFTKV_OK;
}

static siftkv_status replay(struct log_file *log, uint64_t synced_size)
{
    struct window window = {0};
    struct entry_queue queue;
    queue.count = queue.charge = 0;
    siftkv_status status = replay_records(log, &window, &queue);
    siftkv_log_drain(log, &queue);
    if (status == SIFTKV_OK) {
        status = check_tail_is_torn(log, &window, synced_size);
    }
    siftkv_buffer_free(&window.bytes);
    return status;
}

siftkv_status siftkv_log_replay(struct log_file *log, uint64_t synced_size)
{
    TRY(siftkv_file_measure(&log->disk));
    return replay(log, synced_size);
}

siftkv_status siftkv_log_replay_to(struct log_file *log, uint64_t end)
{
    if (end <= log->sound_size) {
        return SIFTKV_OK;
    }
    log->disk.bytes.size = end;
    return replay(log, end);
}

siftkv_status siftkv_log_salvage(struct log_file *log)
{
    struct window window = {0};
    struct frame found = {.end = MAX(log->sound_size, LOG_HEADER_SIZE)};
    siftkv_status status = SIFTKV_OK;
    while (status == SIFTKV_OK) {
        status = siftkv_frame_find(&window, &log->disk.bytes, found.end, &found);
        if (status == SIFTKV_OK) {
            struct entry_queue queue = {0};
            status = apply_record(log, &found, true, &queue);
            siftkv_log_drain(log, &queue);
            /* One that makes no sense is passed over too. */
            status = status == SIFTKV_CORRUPT ? SIFTKV_OK : status;
        }
    }
    siftkv_buffer_free(&window.bytes);
    return end_is_ok(status);
}
