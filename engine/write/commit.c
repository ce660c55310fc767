#include "engine/write/commit.h"

#include "engine/catalog/manifest.h"
#include "engine/read/moment.h"

typedef struct {
    const directory *in;
    const view *kept;
} retirement;

static siftkv_status unlink_if_dropped(void *context, table_file *listed, size_t run_index)
{
    (void)run_index;
    const retirement *const of = context;
    if (!view_lists(of->kept, TABLE_FILE, listed->contents.info.number)) {
        siftkv_directory_unlink(of->in, table_file_name(listed).text);
    }
    return SIFTKV_OK;
}

static void unlink_dropped_files(const directory *in, const view *before, const view *after)
{
    for (size_t i = 0; i < before->log_count; i++) {
        const uint64_t number = before->logs[i]->info.number;
        if (!view_lists(after, LOG_FILE, number)) {
            siftkv_directory_unlink(in, siftkv_name_of(LOG_FILE, number).text);
        }
    }
    (void)siftkv_view_each_table(before, unlink_if_dropped, &(retirement){in, after});
}

static siftkv_status write_draft(store *to, edit_fn edit, const void *context, view **draft)
{
    TRY(siftkv_store_failure(to));
    TRY(siftkv_view_draft(to->handle.current, draft));
    TRY(edit(*draft, context));
    TRY(siftkv_view_finish(*draft));
    (*draft)->next_file_number = to->next_file_number;
    bool may_be_replaced = false;
    const siftkv_status status =
        siftkv_manifest_write(&to->home, MANIFEST_NAME, *draft, &may_be_replaced);
    to->has_new_settings = false;
    to->is_manifest_unsure = status != SIFTKV_OK && may_be_replaced;
    return status;
}

siftkv_status siftkv_commit(store *to, edit_fn edit, const void *context)
{
    pthread_mutex_lock(&to->commit_mutex);
    view *const before = to->handle.current;
    view *after = NULL;
    const siftkv_status status =
        siftkv_store_stop_on_failure(to, write_draft(to, edit, context, &after));
    const bool retires_files = status == SIFTKV_OK && before;
    if (retires_files) {
        add_reference(&before->references);
    }
    if (status == SIFTKV_OK) {
        add_reference(&after->references);
        siftkv_publish_view(to, after);
    }
    pthread_mutex_unlock(&to->commit_mutex);

    /* Freeing large files is slow, and the next commit need not wait for it. */
    if (retires_files) {
        unlink_dropped_files(&to->home, before, after);
    }
    siftkv_view_release(after);
    siftkv_view_release(retires_files ? before : NULL);
    return status;
}

void siftkv_discard_file(store *in, file_kind kind, uint64_t number)
{
    if (!in->is_manifest_unsure) {
        siftkv_directory_unlink(&in->home, siftkv_name_of(kind, number).text);
    }
}

void siftkv_finish_with_run(store *in, run *made, siftkv_status status)
{
    for (size_t i = 0; i < made->count && status != SIFTKV_OK; i++) {
        siftkv_discard_file(in, TABLE_FILE, made->parts[i].file->contents.info.number);
    }
    siftkv_run_free(made);
}
