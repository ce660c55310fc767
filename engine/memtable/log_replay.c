/* Reading a log back into its memtable, and telling a torn tail from damage. */
#include "engine/memtable/log.h"

typedef struct {
    uint64_t sequence, synced_size;
    decoder entries;
} record;

static record decode_record(const frame *stored)
{
    record decoded = {.entries = decoder_of(stored->payload)};
    decoded.sequence = decode_fixed(&decoded.entries, sizeof(uint64_t));
    decoded.synced_size = decode_fixed(&decoded.entries, sizeof(uint64_t));
    decoded.entries.failed |= stored->kind != FRAME_LOG_RECORD || decoded.entries.left == 0;
    return decoded;
}

/* A batch goes in whole or not at all, so it is decoded to its end first. */
static siftkv_status apply_record(log_file *of, const frame *stored, bool may_skip)
{
    const record batch = decode_record(stored);
    decoder in = batch.entries;
    size_t charge = 0;
    while (in.left > 0 && !in.failed) {
        const entry next = siftkv_entry_decode(&in);
        charge += entry_charge(&next);
    }
    if (in.failed || charge > of->entries.capacity - of->entries.charged ||
        stored->end > UINT32_MAX || batch.sequence > MAX_SEQUENCE) {
        return FAIL_DAMAGED(&of->disk.bytes, stored->offset, "the record is malformed");
    }
    if (may_skip ? batch.sequence < of->next_sequence : batch.sequence != of->next_sequence) {
        return FAIL_DAMAGED(&of->disk.bytes, stored->offset, "the record is out of sequence");
    }
    siftkv_log_apply(of, batch.entries);
    of->next_sequence = batch.sequence + 1;
    of->sound_size = stored->end;
    return SIFTKV_OK;
}

/* A power cut may keep any of the unsynced sectors, so sound records after a bad one prove nothing
 * by being there. But one that was written after the bad one had been synced proves damage. */
static siftkv_status check_tail_is_torn(const log_file *of, window *through, uint64_t synced_size)
{
    const source *const from = &of->disk.bytes;
    frame later = {.end = of->sound_size};
    while (synced_size <= of->sound_size) {
        const siftkv_status status = siftkv_frame_find(through, from, later.end, &later);
        if (status != SIFTKV_OK) {
            return end_is_ok(status);
        }
        synced_size = decode_record(&later).synced_size;
    }
    return FAIL_DAMAGED(from, of->sound_size, "a record that was synced is damaged or cut off");
}

static siftkv_status check_header(const log_file *of)
{
    log_info stored;
    TRY(siftkv_log_read_header(&of->disk.bytes, &stored));
    return memcmp(&stored, &of->info, sizeof stored) == 0
               ? SIFTKV_OK
               : FAIL_DAMAGED(&of->disk.bytes, 0, "this is not the log that the manifest lists");
}

static siftkv_status replay_records(log_file *of, window *through, uint64_t synced_size)
{
    TRY(siftkv_file_measure(&of->disk));
    if (of->sound_size == 0) {
        TRY(check_header(of));
        of->sound_size = LOG_HEADER_SIZE;
    }
    while (of->sound_size < of->disk.bytes.size) {
        frame stored;
        const siftkv_status status =
            siftkv_frame_read(through, &of->disk.bytes, of->sound_size, &stored);
        if (status == SIFTKV_CORRUPT) {
            break;
        }
        TRY(status);
        TRY(apply_record(of, &stored, false));
    }
    return check_tail_is_torn(of, through, synced_size);
}

siftkv_status siftkv_log_replay(log_file *of, uint64_t synced_size)
{
    window through = {0};
    const siftkv_status status = replay_records(of, &through, synced_size);
    siftkv_buffer_free(&through.bytes);
    return status;
}

siftkv_status siftkv_log_salvage(log_file *of)
{
    window through = {0};
    frame found = {.end = MAX(of->sound_size, LOG_HEADER_SIZE)};
    siftkv_status status = SIFTKV_OK;
    while ((status = siftkv_frame_find(&through, &of->disk.bytes, found.end, &found)) ==
           SIFTKV_OK) {
        (void)apply_record(of, &found, true); /* one that makes no sense is passed over too */
    }
    siftkv_buffer_free(&through.bytes);
    return end_is_ok(status);
}
