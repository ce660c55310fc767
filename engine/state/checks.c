#include "engine/state/checks.h"

siftkv_status siftkv_check_readable(const siftkv *db)
{
    if (!db) {
        return FAIL(SIFTKV_INVALID, "the handle is NULL");
    }
    if (!db->parent && store_is_inherited_writer(db->store)) {
        return FAIL(SIFTKV_INVALID, "%s: a writer cannot be used after fork; open the store again",
                    db->store->home.path.data);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_check_writable(siftkv *db)
{
    TRY(siftkv_check_readable(db));
    if (db->parent || db->store->options.read_only) {
        return FAIL(SIFTKV_READ_ONLY, "%s: the handle is %s", db->store->home.path.data,
                    db->parent ? "a snapshot, which is read-only" : "read-only");
    }
    return siftkv_store_failure(db->store);
}

siftkv_status siftkv_store_failure(struct store *store)
{
    const siftkv_status failure = store->failure;
    return failure == SIFTKV_OK
               ? SIFTKV_OK
               : FAIL(failure, "%s; writes are refused until the store is opened again",
                      store->failure_message);
}

siftkv_status siftkv_store_stop_on_failure(struct store *store, siftkv_status status)
{
    if (status < 0 && status != SIFTKV_CANCELLED) {
        pthread_mutex_lock(&store->mutex);
        if (store->failure == SIFTKV_OK) {
            memcpy(store->failure_message, siftkv_last_error(), sizeof store->failure_message);
            store->failure = status;
        }
        pthread_mutex_unlock(&store->mutex);
    }
    return status;
}
