#include "engine/write/recovery.h"

#include "engine/compaction/compact.h"
#include "engine/state/receipt.h"
#include "engine/write/flush.h"

/* A whole record counts even if its writer died before announcing it, because read-only handles
 * replay to the end of the file and may have seen it. Needs the commit lock. */
static siftkv_status adopt_what_is_on_disk(struct store *store)
{
    struct control *const control = store->control;
    TRY(siftkv_read_files(store));
    /* The last writer may have died just after it renamed the manifest. */
    TRY(siftkv_note_failure(store, siftkv_directory_sync(&store->home)));

    pthread_mutex_lock(&store->view_mutex);
    const struct view *const view = store->handle.current;
    struct log_file *const log = store->log = view->logs[0];
    raise_to(&control->next_file_number, view->next_file_number);
    control->log_end = position_in(log, log->sound_size);
    control->written_sequence = log->next_sequence - 1;
    siftkv_announce_change(store);
    pthread_mutex_unlock(&store->view_mutex);
    return SIFTKV_OK;
}

/* Only a log that the manifest knows to be synced to its last byte is written on. Any other may end
 * in a torn record, or hold pages that a failed sync dropped, so its entries go to a table. */
static bool is_log_sealed(struct store *store)
{
    struct view *const view = siftkv_hold_view(store);
    const bool is_sealed =
        view->log_count == 1 && view->logs[0]->disk.bytes.size == view->synced_sizes[0];
    siftkv_view_release(view);
    return is_sealed;
}

siftkv_status siftkv_recover(struct store *store)
{
    const uint64_t start_ns = siftkv_steady_ns();
    siftkv_status status = siftkv_lock(store, COMMIT_LOCK);
    if (status == SIFTKV_CORRUPT) {
        /* Records that were announced may have gone with a failed sync. Those who wrote them must
         * learn of it, and the next to open the store goes by the files alone. */
        store->control->log_end = 0;
        return siftkv_end_writing(store, status);
    }
    TRY(status);
    status = adopt_what_is_on_disk(store);
    siftkv_unlock(store, COMMIT_LOCK);
    TRY(status);
    TRY(siftkv_remove_leftovers(store));
    TRY(siftkv_mend_receipt(store));

    /* A handle whose append failed still has those entries in its memtable for this log. */
    const bool follows_failure = store->epoch > 1;
    if (is_log_sealed(store) && !follows_failure) {
        siftkv_write_to_log(store, store->log);
    } else {
        const struct file_name name = siftkv_name_of(LOG_FILE, store->log->info.number);
        const uint64_t torn_bytes = store->log->disk.bytes.size - store->log->sound_size;
        TRY(siftkv_compact_until_not_behind(store));
        TRY(siftkv_checkpoint(store, NULL));
        siftkv_record_event(store, SIFTKV_EVENT_RECOVERY, start_ns,
                            "a writer died or failed: kept the whole records of %s, and dropped "
                            "%" PRIu64 " bytes after them",
                            name.text, torn_bytes);
    }
    INVARIANT(4, is_log_sealed(store));
    store->control->recovered_epoch = store->epoch;
    return SIFTKV_OK;
}
