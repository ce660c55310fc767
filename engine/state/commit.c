#include "engine/state/commit.h"

#include "engine/catalog/manifest.h"

static void unlink_dropped_files(const struct directory *directory, const struct view *before,
                                 const struct view *after)
{
    for (size_t i = 0; i < before->log_count; i++) {
        const uint64_t number = before->logs[i]->info.number;
        if (!view_lists(after, LOG_FILE, number)) {
            siftkv_directory_unlink(directory, siftkv_name_of(LOG_FILE, number).text);
        }
    }
    for (struct walk at = {.view = before}; next_table(&at);) {
        if (!view_lists(after, TABLE_FILE, at.table->contents.info.number)) {
            siftkv_directory_unlink(directory, table_file_name(at.table).text);
        }
    }
}

static siftkv_status write_edited(struct store *store, const struct view *before, edit_fn edit,
                                  const void *context, struct view **draft)
{
    TRY(siftkv_view_draft(before, draft));
    TRY(edit(*draft, context));
    (*draft)->next_file_number = store->control->next_file_number;
    TRY(siftkv_view_finish(*draft));
    INVARIANT(2, (*draft)->logs[0]->synced_size >= LOG_HEADER_SIZE);
    for (struct walk at = {.view = *draft}; next_table(&at);) {
        INVARIANT(2, !at.table->is_scratch);
        INVARIANT(6, at.table->contents.info.number < (*draft)->next_file_number);
    }
    bool may_be_replaced = false;
    const siftkv_status status =
        siftkv_manifest_write(&store->home, MANIFEST_NAME, *draft, &may_be_replaced);
    store->has_new_settings = false;
    store->is_manifest_unsure = status != SIFTKV_OK && may_be_replaced;
    return status;
}

siftkv_status siftkv_commit(struct store *store, edit_fn edit, const void *context)
{
    TRY(siftkv_lock(store, COMMIT_LOCK));
    struct view *const before = siftkv_hold_view(store);
    struct view *after = NULL;
    const siftkv_status status =
        siftkv_store_stop_on_failure(store, write_edited(store, before, edit, context, &after));
    if (status == SIFTKV_OK) {
        add_reference(&after->references);
        pthread_mutex_lock(&store->view_mutex);
        siftkv_publish_view(store, after);
        pthread_mutex_unlock(&store->view_mutex);
    }
    siftkv_unlock(store, COMMIT_LOCK);

    /* Freeing large files is slow, and the next commit need not wait for it. */
    if (status == SIFTKV_OK && before) {
        unlink_dropped_files(&store->home, before, after);
    }
    siftkv_view_release(after);
    siftkv_view_release(before);
    return status;
}

void siftkv_discard_file(struct store *store, file_kind kind, uint64_t number)
{
    struct view *const view = siftkv_hold_view(store);
    if (!store->is_manifest_unsure && !(view && view_lists(view, kind, number))) {
        siftkv_directory_unlink(&store->home, siftkv_name_of(kind, number).text);
    }
    siftkv_view_release(view);
}

void siftkv_finish_with_run(struct store *store, struct run *made)
{
    for (size_t i = 0; i < made->count; i++) {
        siftkv_discard_file(store, TABLE_FILE, made->parts[i].file->contents.info.number);
    }
    siftkv_run_free(made);
}
