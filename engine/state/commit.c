#include "engine/state/commit.h"

#include "engine/catalog/manifest.h"
#include "engine/state/readers.h"

struct retirement {
    const struct directory *directory;
    const struct view *kept;
};

static siftkv_status unlink_if_dropped(void *context, struct table_file *listed, size_t run_index)
{
    (void)run_index;
    const struct retirement *const retirement = context;
    if (!view_lists(retirement->kept, TABLE_FILE, listed->contents.info.number)) {
        siftkv_directory_unlink(retirement->directory, table_file_name(listed).text);
    }
    return SIFTKV_OK;
}

static void unlink_dropped_files(const struct directory *directory, const struct view *before,
                                 const struct view *after)
{
    for (size_t i = 0; i < before->log_count; i++) {
        const uint64_t number = before->logs[i]->info.number;
        if (!view_lists(after, LOG_FILE, number)) {
            siftkv_directory_unlink(directory, siftkv_name_of(LOG_FILE, number).text);
        }
    }
    (void)siftkv_view_each_table(before, unlink_if_dropped, &(struct retirement){directory, after});
}

static siftkv_status check_table_is_durable(void *context, struct table_file *table,
                                            size_t run_index)
{
    (void)run_index;
    const struct view *const draft = context;
    INVARIANT(2, !table->is_scratch);
    INVARIANT(6, table->contents.info.number < draft->next_file_number);
    return SIFTKV_OK;
}

static siftkv_status write_draft(struct store *store, edit_fn edit, const void *context,
                                 struct view **draft)
{
    TRY(siftkv_store_failure(store));
    TRY(siftkv_view_draft(store->handle.current, draft));
    TRY(edit(*draft, context));
    (*draft)->next_file_number = store->next_file_number;
    TRY(siftkv_view_finish(*draft));
    INVARIANT(2, (*draft)->logs[0]->synced_size >= LOG_HEADER_SIZE);
    TRY(siftkv_view_each_table(*draft, check_table_is_durable, *draft));
    bool may_be_replaced = false;
    const siftkv_status status =
        siftkv_manifest_write(&store->home, MANIFEST_NAME, *draft, &may_be_replaced);
    store->has_new_settings = false;
    store->is_manifest_unsure = status != SIFTKV_OK && may_be_replaced;
    return status;
}

siftkv_status siftkv_commit(struct store *store, edit_fn edit, const void *context)
{
    pthread_mutex_lock(&store->commit_mutex);
    struct view *const before = store->handle.current;
    struct view *after = NULL;
    const siftkv_status status =
        siftkv_store_stop_on_failure(store, write_draft(store, edit, context, &after));
    const bool retires_files = status == SIFTKV_OK && before;
    if (retires_files) {
        add_reference(&before->references);
    }
    if (status == SIFTKV_OK) {
        add_reference(&after->references);
        siftkv_publish_view(store, after);
    }
    pthread_mutex_unlock(&store->commit_mutex);

    /* Freeing large files is slow, and the next commit need not wait for it. */
    if (retires_files) {
        unlink_dropped_files(&store->home, before, after);
    }
    siftkv_view_release(after);
    siftkv_view_release(retires_files ? before : NULL);
    return status;
}

bool siftkv_is_listed(struct store *store, file_kind kind, uint64_t number)
{
    pthread_mutex_lock(&store->commit_mutex);
    const struct view *const view = store->handle.current;
    const bool is_found = view && view_lists(view, kind, number);
    pthread_mutex_unlock(&store->commit_mutex);
    return is_found;
}

void siftkv_discard_file(struct store *store, file_kind kind, uint64_t number)
{
    INVARIANT(1, !siftkv_is_listed(store, kind, number));
    if (!store->is_manifest_unsure) {
        siftkv_directory_unlink(&store->home, siftkv_name_of(kind, number).text);
    }
}

void siftkv_finish_with_run(struct store *store, struct run *made, siftkv_status status)
{
    for (size_t i = 0; i < made->count && status != SIFTKV_OK; i++) {
        siftkv_discard_file(store, TABLE_FILE, made->parts[i].file->contents.info.number);
    }
    siftkv_run_free(made);
}

siftkv_status siftkv_write_receipt(struct store *store)
{
    pthread_mutex_lock(&store->commit_mutex);
    const siftkv_status status = siftkv_store_stop_on_failure(
        store,
        siftkv_manifest_write(&store->home, RECEIPT_NAME, store->handle.current, &(bool){false}));
    pthread_mutex_unlock(&store->commit_mutex);
    return status;
}
