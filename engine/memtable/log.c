#include "engine/memtable/log.h"

#include "engine/os/names.h"
#include "filter/hash.h"
#include "sst/base/memory.h"

siftkv_status siftkv_log_new(const log_info *info, log_file **made)
{
    log_file *const log = siftkv_allocate_pages(sizeof *log, PAGES_SPARSE);
    if (!log) {
        return FAIL_NO_MEMORY();
    }
    log->references = 1;
    log->info = *info;
    log->next_sequence = info->first_sequence;
    *made = log;
    return SIFTKV_OK;
}

void siftkv_log_release(log_file *released)
{
    if (released && drop_reference(&released->references)) {
        siftkv_memtable_free(&released->entries);
        siftkv_file_close(&released->disk);
        siftkv_release_pages(released, sizeof *released);
    }
}

static siftkv_status write_header(log_file *of, siftkv_buffer *header)
{
    TRY(siftkv_log_encode_header(header, &of->info));
    TRY(siftkv_file_append(&of->disk, header->data, header->size));
    TRY(siftkv_file_sync(&of->disk));
    of->synced_size = of->sound_size = LOG_HEADER_SIZE;
    log_publish(of);
    return SIFTKV_OK;
}

siftkv_status siftkv_log_open(log_file *opened, directory *in, open_mode mode)
{
    TRY(siftkv_memtable_init(&opened->entries, opened->info.capacity));
    TRY(siftkv_file_open(in, siftkv_name_of(LOG_FILE, opened->info.number).text, mode,
                         &opened->disk));
    opened->disk.bytes.identity = siftkv_file_identity(opened->info.store_id, opened->info.number);
    siftkv_buffer header = {0};
    const siftkv_status status = mode == OPEN_CREATE ? write_header(opened, &header) : SIFTKV_OK;
    siftkv_buffer_free(&header);
    return status;
}

siftkv_status siftkv_log_start_record(siftkv_buffer *record, size_t charge)
{
    TRY(buffer_reserve(record, RECORD_OVERHEAD + charge));
    record->size = FRAME_HEADER_SIZE + RECORD_PREFIX_SIZE;
    return SIFTKV_OK;
}

void siftkv_log_stage(log_file *to, siftkv_buffer *record, const entry *staged)
{
    siftkv_entry_encode(record, staged);
    siftkv_memtable_add(&to->entries, staged,
                        hash_key(staged->key.data, staged->key.size, to->info.hash_seed));
}

void siftkv_log_apply(log_file *to, decoder entries)
{
    /* A few at a time, so that their cache misses in the hash table overlap. */
    enum { GROUP_SIZE = 32 };
    while (entries.left > 0) {
        entry group[GROUP_SIZE];
        uint64_t hashes[GROUP_SIZE];
        size_t count = 0;
        for (; count < GROUP_SIZE && entries.left > 0; count++) {
            group[count] = siftkv_entry_decode(&entries);
            hashes[count] =
                hash_key(group[count].key.data, group[count].key.size, to->info.hash_seed);
            __builtin_prefetch(memtable_bucket(&to->entries, hashes[count]));
            __builtin_prefetch(memtable_filter_word(&to->entries, hashes[count]));
        }
        for (size_t i = 0; i < count; i++) {
            siftkv_memtable_add(&to->entries, &group[i], hashes[i]);
        }
    }
}

siftkv_status siftkv_log_stage_batch(log_file *to, siftkv_buffer *record, siftkv_slice entries)
{
    TRY(buffer_append(record, entries.data, entries.size));
    siftkv_log_apply(to, decoder_of(entries));
    return SIFTKV_OK;
}

siftkv_status siftkv_log_commit(log_file *to, siftkv_buffer *record)
{
    uint8_t *const bytes = (uint8_t *)record->data;
    store_fixed(store_fixed(bytes + FRAME_HEADER_SIZE, to->next_sequence, sizeof(uint64_t)),
                to->synced_size, sizeof(uint64_t));
    siftkv_frame_seal(bytes, FRAME_LOG_RECORD, record->size - FRAME_HEADER_SIZE,
                      to->disk.bytes.identity, to->sound_size);
    TRY(siftkv_file_append(&to->disk, bytes, record->size + FRAME_CHECKSUM_SIZE));
    to->sound_size = to->disk.bytes.size;
    to->next_sequence++;
    log_publish(to);
    return SIFTKV_OK;
}
