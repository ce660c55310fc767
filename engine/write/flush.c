#include "engine/write/flush.h"

#include "engine/compaction/background.h"
#include "engine/compaction/compact.h"
#include "engine/read/moment.h"
#include "engine/write/commit.h"
#include "engine/write/run_builder.h"
#include "engine/write/sync.h"
#include "sst/merge.h"

siftkv_status siftkv_create_log(store *in, const settings *set, uint64_t first_sequence,
                                size_t charge, log_file **created)
{
    const size_t capacity = siftkv_memtable_capacity_within(in->options.write_buffer_bytes);
    const log_info info = {set->store_id, set->hash_seed, in->next_file_number++, first_sequence,
                           MAX(capacity, charge)};
    TRY(siftkv_log_new(&info, created));
    return siftkv_log_open(*created, &in->home, OPEN_CREATE);
}

siftkv_status siftkv_finish_with_log(store *in, log_file *created, siftkv_status status)
{
    if (status == SIFTKV_OK) {
        in->active_log = created;
        in->written_sequence = created->info.first_sequence - 1;
        siftkv_note_synced(in, in->written_sequence);
    } else if (created) {
        siftkv_discard_file(in, LOG_FILE, created->info.number);
    }
    siftkv_log_release(created);
    return siftkv_store_stop_on_failure(in, status);
}

typedef struct {
    run flushed;
    const run *loaded; /* or NULL */
    bool replaces;
    log_file *next_log; /* or NULL */
} flush_edit;

static siftkv_status apply_flush(view *draft, const void *context)
{
    const flush_edit *const edit = context;
    siftkv_view_drop_oldest_log(draft);
    if (edit->next_log) {
        siftkv_view_add_log(draft, edit->next_log, LOG_HEADER_SIZE);
    }
    while (edit->replaces && draft->run_count > 0) {
        siftkv_run_free(&draft->runs[--draft->run_count]);
    }
    TRY(siftkv_view_add_run(draft, &edit->flushed));
    return edit->loaded ? siftkv_view_add_run(draft, edit->loaded) : SIFTKV_OK;
}

/* The caller has the flush turn, so the log stays in every view until the caller retires it. */
static siftkv_status write_memtable(store *of, log_file *log, run *flushed, iterator **merge)
{
    const log_mark mark = log_published(log);
    const totals coming = {.bytes = mark_size(mark),
                           .entry_count = siftkv_memtable_count(&log->entries, mark_limit(mark)),
                           .sequence = log->next_sequence - 1};
    moment now;
    TRY(siftkv_moment_hold(&of->handle, &now));
    const recipe how =
        siftkv_recipe(of, now.files, now.files->run_count, now.files->run_count, coming);
    siftkv_view_release(now.files);

    TRY(siftkv_merge_open(merge));
    TRY(siftkv_memtable_iterate(&log->entries, &of->sorting_mutex, mark_limit(mark), (key_range){0},
                                *merge));
    return siftkv_build_run(of, &how, *merge, flushed);
}

static siftkv_status flush_oldest_log(store *of, log_file *log, flush_edit *edit)
{
    iterator *merge = NULL;
    siftkv_status status =
        edit->replaces ? SIFTKV_OK : write_memtable(of, log, &edit->flushed, &merge);
    iterator_close(merge);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(of, apply_flush, edit);
    }
    if (status == SIFTKV_OK && (edit->flushed.count > 0 || edit->loaded)) {
        of->has_added_runs = true;
        siftkv_request_compaction(of);
    }
    siftkv_finish_with_run(of, &edit->flushed, status);
    return siftkv_store_stop_on_failure(of, status);
}

static siftkv_status flush_waiting_log(store *of)
{
    TRY(siftkv_store_failure(of));
    moment now;
    TRY(siftkv_moment_hold(&of->handle, &now));
    log_file *const waiting = now.files->logs[1];
    siftkv_view_release(now.files);
    return waiting ? flush_oldest_log(of, waiting, &(flush_edit){0}) : SIFTKV_END;
}

siftkv_status siftkv_flush_step(store *of)
{
    take_turn(&of->flush_turn);
    const siftkv_status status = flush_waiting_log(of);
    end_turn(&of->flush_turn);
    return status;
}

static siftkv_status create_next_log(store *of, uint64_t first_sequence, size_t charge,
                                     log_file **created)
{
    const log_info *const last = &of->active_log->info;
    const settings set = {.store_id = last->store_id, .hash_seed = last->hash_seed};
    return siftkv_create_log(of, &set, first_sequence, charge, created);
}

static siftkv_status apply_rotation(view *draft, const void *context)
{
    draft->synced_sizes[0] = draft->logs[0]->sound_size;
    siftkv_view_add_log(draft, *(log_file *const *)context, LOG_HEADER_SIZE);
    return SIFTKV_OK;
}

siftkv_status siftkv_rotate_log(store *of, size_t charge)
{
    /* Otherwise a power cut could keep the new log's writes and lose earlier ones. */
    TRY(siftkv_sync_through(of, of->written_sequence));
    TRY(end_is_ok(siftkv_flush_step(of)));
    TRY(siftkv_compact_down_to(of, STALL_RUN_COUNT));

    log_file *next = NULL;
    siftkv_status status = create_next_log(of, of->written_sequence + 1, charge, &next);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(of, apply_rotation, &next);
    }
    TRY(siftkv_finish_with_log(of, next, status));
    siftkv_request_flush(of);
    return SIFTKV_OK;
}

static siftkv_status replace_logs(store *of, flush_edit *edit)
{
    TRY(end_is_ok(flush_waiting_log(of)));
    uint64_t next_sequence = of->written_sequence + 1;
    if (edit->loaded) {
        for (size_t i = 0; i < edit->loaded->count; i++) {
            edit->loaded->parts[i].file->contents.info.sequence = next_sequence;
        }
        next_sequence++;
    }
    siftkv_status status = create_next_log(of, next_sequence, 0, &edit->next_log);
    if (status == SIFTKV_OK) {
        status = flush_oldest_log(of, of->active_log, edit);
    }
    return siftkv_finish_with_log(of, edit->next_log, status);
}

siftkv_status siftkv_replace_logs(store *of, const run *loaded, bool replaces)
{
    take_turn(&of->flush_turn);
    const siftkv_status status =
        replace_logs(of, &(flush_edit){.loaded = loaded, .replaces = replaces});
    end_turn(&of->flush_turn);
    return status;
}

siftkv_status siftkv_flush(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    store *const shared = db->shared;
    pthread_mutex_lock(&shared->write_mutex);
    const siftkv_status status =
        shared->active_log->entries.used > 0 ? siftkv_rotate_log(shared, 0) : SIFTKV_OK;
    pthread_mutex_unlock(&shared->write_mutex);
    TRY(status);
    return end_is_ok(siftkv_flush_step(shared));
}

siftkv_status siftkv_run_flush_step(siftkv *db)
{
    TRY(siftkv_check_writable(db));
    return siftkv_flush_step(db->shared);
}
