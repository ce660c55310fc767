#include "engine/state/commit.h"

#include "engine/catalog/listing.h"
#include "engine/catalog/manifest.h"
#include "engine/state/sharing.h"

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
    INVARIANT(2, (*draft)->synced_sizes[0] >= LOG_HEADER_SIZE);
    INVARIANT(14, store->seen_commit_count == store->control->commit_count);
    for (struct walk at = {.view = *draft}; next_table(&at);) {
        INVARIANT(2, !at.table->is_scratch);
        INVARIANT(6, at.table->contents.info.number < (*draft)->next_file_number);
    }
    bool may_be_replaced = false;
    store->control->is_committing = true;
    const siftkv_status status =
        siftkv_manifest_write(&store->home, MANIFEST_NAME, *draft, &may_be_replaced);
    if (status != SIFTKV_OK && may_be_replaced) {
        store->is_manifest_unsure = true;
        return siftkv_end_writing(store, status);
    }
    store->control->is_committing = status == SIFTKV_OK;
    return store->home.has_failed_sync ? siftkv_end_writing(store, status) : status;
}

/* Shows a committed view to this handle's readers, and announces it to the other members. */
static void publish(struct store *store, struct view *committed)
{
    for (struct walk at = {.view = committed}; next_table(&at);) {
        at.table->was_committed = true;
    }
    add_reference(&committed->references);
    pthread_mutex_lock(&store->view_mutex);
    store->has_new_settings = false;
    siftkv_publish_view(store, committed);
    store->seen_commit_count = ++store->control->commit_count;
    siftkv_announce_change(store);
    pthread_mutex_unlock(&store->view_mutex);
    store->control->is_committing = false;
}

siftkv_status siftkv_commit(struct store *store, edit_fn edit, const void *context)
{
    TRY(siftkv_lock(store, COMMIT_LOCK));
    struct view *const before = siftkv_hold_view(store);
    struct view *after = NULL;
    const siftkv_status status = write_edited(store, before, edit, context, &after);
    if (status == SIFTKV_OK) {
        publish(store, after);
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
    siftkv_drop_claim(store, number);
}

void siftkv_finish_with_run(struct store *store, struct run *made)
{
    for (size_t i = 0; i < made->count; i++) {
        const struct table_file *const table = made->parts[i].file;
        if (table->was_committed) {
            siftkv_drop_claim(store, table->contents.info.number);
        } else {
            siftkv_discard_file(store, TABLE_FILE, table->contents.info.number);
        }
    }
    siftkv_run_free(made);
}

/* ---- Leftovers ---- */

/* Tells whether there are any, and removes them if `unlinks`. */
static bool find_leftovers(struct store *store, const struct directory *other,
                           const struct listing *listing, bool unlinks)
{
    bool has_found = false;
    struct view *const view = siftkv_hold_view(store);
    for (size_t i = 0; i < listing->count; i++) {
        const struct numbered_file *const file = &listing->files[i];
        if (!view_lists(view, file->kind, file->number) &&
            !siftkv_file_is_claimed(store, other, file->number)) {
            has_found = true;
            if (unlinks) {
                siftkv_directory_unlink(other, siftkv_name_of(file->kind, file->number).text);
            }
        }
    }
    siftkv_view_release(view);
    return has_found;
}

static siftkv_status remove_leftovers(struct store *store, struct directory *other,
                                      struct listing *listing)
{
    TRY(siftkv_directory_open(store->home.fs, &store->home, ".", false, other));
    TRY(siftkv_listing_read(&store->home, listing));
    if (!find_leftovers(store, other, listing, false)) {
        return SIFTKV_OK;
    }
    /* Only under the lock is the view sure to be the durable manifest, and to stay so. */
    TRY(siftkv_lock(store, COMMIT_LOCK));
    const bool has_removed = find_leftovers(store, other, listing, true);
    siftkv_unlock(store, COMMIT_LOCK);
    /* If they came back, a repair without the manifest would take them for live files. */
    return has_removed ? siftkv_directory_sync(&store->home) : SIFTKV_OK;
}

siftkv_status siftkv_remove_leftovers(struct store *store)
{
    struct directory other = {0};
    struct listing listing = {0};
    const siftkv_status status = remove_leftovers(store, &other, &listing);
    siftkv_listing_free(&listing);
    siftkv_directory_close(&other);
    return siftkv_note_failure(store, status);
}
