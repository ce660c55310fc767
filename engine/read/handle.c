/* What a handle sees: fixing it in a snapshot, catching it up, and loading it ahead of use. */
#include "engine/catalog/load_view.h"
#include "engine/read/moment.h"
#include "sst/base/memory.h"

siftkv_status siftkv_snapshot(siftkv *db, siftkv **snapshot)
{
    REQUIRE(snapshot);
    *snapshot = NULL;
    moment now;
    TRY(siftkv_moment_hold(db, &now));
    siftkv *const made = siftkv_allocate(1, sizeof *made);
    if (!made) {
        siftkv_view_release(now.files);
        return FAIL_NO_MEMORY();
    }
    *made = (siftkv){.current = now.files, .ceiling = now.mark, .shared = db->shared, .parent = db};
    db->open_children++;
    *snapshot = made;
    return SIFTKV_OK;
}

siftkv_status siftkv_refresh(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    if (db->parent) {
        return FAIL(SIFTKV_INVALID, "a snapshot is fixed at its moment and cannot be refreshed");
    }
    store *const shared = db->shared;
    if (!shared->options.read_only) {
        return SIFTKV_OK;
    }
    pthread_mutex_lock(&shared->commit_mutex);
    view *loaded = NULL;
    const siftkv_status status =
        siftkv_load_view(&shared->home, shared->options.access, OPEN_READ, db->current, &loaded);
    if (status == SIFTKV_OK) {
        siftkv_publish_view(shared, loaded);
    }
    pthread_mutex_unlock(&shared->commit_mutex);
    return status;
}

static siftkv_status preload_table(void *context, table_file *loaded, size_t run_index)
{
    (void)context;
    (void)run_index;
    const uint8_t *blocks = NULL;
    const table_index *index = NULL;
    TRY(siftkv_table_filter(&loaded->contents, &blocks));
    return siftkv_table_index(&loaded->contents, &index);
}

siftkv_status siftkv_preload(siftkv *db)
{
    moment now;
    TRY(siftkv_moment_hold(db, &now));
    const siftkv_status status = siftkv_view_each_table(now.files, preload_table, NULL);
    siftkv_view_release(now.files);
    return status;
}
