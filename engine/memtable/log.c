#include "engine/memtable/log.h"

#include "filter/hash.h"
#include "sst/base/memory.h"

siftkv_status siftkv_log_new(const struct log_info *info, struct log_file **made)
{
    struct log_file *const log = siftkv_allocate_pages(sizeof *log, PAGES_SPARSE);
    if (!log) {
        return FAIL_NO_MEMORY();
    }
    log->references = 1;
    log->info = *info;
    log->entries.hash_seed = info->hash_seed;
    log->earliest_expiry_ms = SIFTKV_NEVER;
    log->next_sequence = info->first_sequence;
    *made = log;
    return SIFTKV_OK;
}

void siftkv_log_release(struct log_file *log)
{
    if (log && drop_reference(&log->references)) {
        siftkv_memtable_free(&log->entries);
        siftkv_file_close(&log->disk);
        siftkv_release_pages(log, sizeof *log);
    }
}

siftkv_status siftkv_log_encode_header(siftkv_buffer *buffer, const struct log_info *info)
{
    struct encoder out = {.buffer = buffer};
    const size_t start = siftkv_frame_begin(&out);
    siftkv_label_encode(&out, LOG_MAGIC, info->takes_expiry ? FORMAT_2 : FORMAT_1);
    encode_fixed(&out, info->store_id, sizeof(uint64_t));
    encode_fixed(&out, info->hash_seed, sizeof(uint64_t));
    encode_fixed(&out, info->number, sizeof(uint64_t));
    encode_fixed(&out, info->first_sequence, sizeof(uint64_t));
    encode_fixed(&out, info->capacity, sizeof(uint64_t));
    return siftkv_frame_end(&out, start, FRAME_LOG_HEADER, NO_IDENTITY, 0);
}

static siftkv_status write_header(struct log_file *log, siftkv_buffer *header)
{
    TRY(siftkv_log_encode_header(header, &log->info));
    TRY(siftkv_file_append(&log->disk, header->data, header->size));
    TRY(siftkv_file_sync(&log->disk));
    log->sound_size = LOG_HEADER_SIZE;
    log_publish(log);
    return SIFTKV_OK;
}

siftkv_status siftkv_log_open(struct log_file *log, struct directory *directory, const char *name,
                              open_mode mode)
{
    TRY(siftkv_memtable_reserve(&log->entries, 0, 0));
    TRY(siftkv_file_open(directory, name, mode, &log->disk));
    log->disk.bytes.identity = siftkv_file_identity(log->info.store_id, log->info.number);
    siftkv_buffer header = {0};
    const siftkv_status status = mode == OPEN_CREATE ? write_header(log, &header) : SIFTKV_OK;
    siftkv_buffer_free(&header);
    return status;
}

static inline void add_entry(struct log_file *log, const struct entry *entry, uint64_t hash)
{
    siftkv_memtable_add(&log->entries, entry, hash);
    if (entry->expiry_ms != NO_EXPIRY) {
        INVARIANT(13, log->info.takes_expiry);
        if (entry->expiry_ms < log->earliest_expiry_ms) {
            log->earliest_expiry_ms = entry->expiry_ms;
        }
    }
}

void siftkv_log_stage(struct log_file *log, siftkv_buffer *record, const struct entry *staged)
{
    if (UNLIKELY(log->record_end.size > 0)) { /* it is not the end after all */
        memcpy(buffer_end(record), log->record_end.data, log->record_end.size);
        record->size += log->record_end.size;
        log->record_end.size = 0;
    }
    if (UNLIKELY(staged->value.size >= SMALLEST_UNCOPIED_PIECE)) {
        encode_all_but_value(record, staged);
        log->record_end = staged->value;
    } else {
        encode_entry(record, staged);
    }
    add_entry(log, staged, hash_key(staged->key.data, staged->key.size, log->info.hash_seed));
}

void siftkv_log_drain(struct log_file *log, struct entry_queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        add_entry(log, &queue->entries[i], queue->hashes[i]);
    }
    queue->count = queue->charge = 0;
}

void siftkv_log_enqueue(struct log_file *log, struct entry_queue *queue, struct decoder entries)
{
    while (entries.left > 0) {
        struct entry *const entry = &queue->entries[queue->count];
        *entry = siftkv_entry_decode(&entries);
        queue->charge += entry_charge(entry);
        queue->hashes[queue->count] =
            hash_key(entry->key.data, entry->key.size, log->info.hash_seed);
        memtable_prefetch(&log->entries, queue->hashes[queue->count]);
        if (++queue->count == QUEUED_ENTRY_COUNT) {
            siftkv_log_drain(log, queue);
        }
    }
}

siftkv_status siftkv_log_stage_batch(struct log_file *log, siftkv_buffer *record,
                                     siftkv_slice entries)
{
    if (entries.size >= SMALLEST_UNCOPIED_PIECE) {
        log->record_end = entries;
    } else {
        TRY(buffer_append(record, entries.data, entries.size));
    }
    struct entry_queue queue;
    queue.count = queue.charge = 0;
    siftkv_log_enqueue(log, &queue, decoder_of(entries));
    siftkv_log_drain(log, &queue);
    return SIFTKV_OK;
}

OUT_OF_LINE static siftkv_status append_in_pieces(struct log_file *log, const siftkv_buffer *record)
{
    const siftkv_slice pieces[] = {slice_after(buffer_slice(record), FRAME_HEADER_SIZE),
                                   log->record_end};
    log->record_end.size = 0;
    return siftkv_frame_send(&log->disk.end, FRAME_LOG_RECORD, pieces, 2, log->disk.bytes.identity,
                             log->sound_size);
}

siftkv_status siftkv_log_append(struct log_file *log, siftkv_buffer *record, uint64_t synced_size)
{
    uint8_t *const bytes = (uint8_t *)record->data;
    store_fixed(store_fixed(bytes + FRAME_HEADER_SIZE, log->next_sequence, sizeof(uint64_t)),
                synced_size, sizeof(uint64_t));
    if (UNLIKELY(log->record_end.size > 0)) {
        TRY(append_in_pieces(log, record));
    } else {
        siftkv_frame_seal(bytes, FRAME_LOG_RECORD, record->size - FRAME_HEADER_SIZE,
                          log->disk.bytes.identity, log->sound_size);
        TRY(siftkv_file_append(&log->disk, bytes, record->size + FRAME_CHECKSUM_SIZE));
    }
    log->sound_size = log->disk.bytes.size;
    log->next_sequence++;
    log_publish(log);
    return SIFTKV_OK;
}
