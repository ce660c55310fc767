#include "engine/write/new_log.h"

#include "engine/state/commit.h"
#include "engine/write/group_commit.h"

siftkv_status siftkv_create_log(struct store *store, const struct settings *settings,
                                uint64_t first_sequence, struct write_needs needs,
                                struct log_file **created)
{
    const size_t capacity = memtable_capacity_within(store->options.write_buffer_bytes);
    const struct log_info info = {settings->store_id,          settings->hash_seed,
                                  store->next_file_number++,   first_sequence,
                                  MAX(capacity, needs.charge), needs.has_expiry};
    TRY(siftkv_log_new(&info, created));
    siftkv_memtable_filter_prefixes(&(*created)->entries, settings->prefix_size);
    return siftkv_open_log_in(&store->home, *created, OPEN_CREATE);
}

void siftkv_write_to_log(struct store *store, struct log_file *log)
{
    store->writer->log = log;
    /* A replay knows nothing of the options, and may have made more room than they allow. */
    const size_t wanted = memtable_capacity_within(store->options.write_buffer_bytes);
    log->entries.capacity = MIN(log->entries.capacity, MAX(wanted, log->entries.charged));
    siftkv_note_written(store->syncer, last_sequence(store->writer));
    siftkv_note_synced(store->syncer, last_sequence(store->writer));
}

siftkv_status siftkv_finish_with_log(struct store *store, struct log_file *log,
                                     siftkv_status status)
{
    if (status == SIFTKV_OK) {
        siftkv_write_to_log(store, log);
    } else if (log) {
        siftkv_discard_file(store, LOG_FILE, log->info.number);
    }
    siftkv_log_release(log);
    return siftkv_store_stop_on_failure(store, status);
}
