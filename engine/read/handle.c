/* What a handle sees, and how: fixing it in a snapshot, catching it up, loading it ahead of use,
 * and turning the filters off. */
#include "engine/catalog/listing.h"
#include "engine/state/readers.h"

siftkv_status siftkv_snapshot(siftkv *db, siftkv **snapshot)
{
    REQUIRE(snapshot);
    *snapshot = NULL;
    TRY(siftkv_check_readable(db));
    struct call_time time = db->time;
    (void)call_time_ms(&time); /* before the moment: see get.c */
    struct moment moment;
    TRY(siftkv_hold_moment(db, &moment));
    siftkv *const made = siftkv_allocate(1, sizeof *made);
    if (!made) {
        siftkv_view_release(moment.view);
        return FAIL_NO_MEMORY();
    }
    *made = (siftkv){.current = moment.view,
                     .ceiling = moment.mark,
                     .store = db->store,
                     .time = time,
                     .parent = db};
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
    return db->store->options.read_only ? siftkv_read_files(db->store) : siftkv_catch_up(db);
}

static siftkv_status preload_table(struct table *table)
{
    const struct loaded_filter *filter = NULL;
    const struct table_index *index = NULL;
    const struct top_index *top = NULL;
    TRY(siftkv_table_filter(table, LOAD_NOW, &filter));
    TRY(siftkv_table_index(table, LOAD_NOW, &index));
    return index ? SIFTKV_OK : siftkv_table_top_index(table, &top);
}

siftkv_status siftkv_preload(siftkv *db)
{
    struct moment moment;
    TRY(siftkv_hold_moment(db, &moment));
    db->store->is_preloaded = true;
    siftkv_status status = SIFTKV_OK;
    for (struct walk at = {.view = moment.view}; status == SIFTKV_OK && next_table(&at);) {
        status = preload_table(&at.table->contents);
    }
    siftkv_view_release(moment.view);
    return status;
}

siftkv_status siftkv_use_filters(siftkv *db, bool use)
{
    TRY(siftkv_check_readable(db));
    db->store->uses_filters = use;
    return SIFTKV_OK;
}
