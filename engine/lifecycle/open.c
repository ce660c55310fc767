/* Opening a store: to read it, to create it, or to recover it and write on. */
#include "engine/catalog/listing.h"
#include "engine/lifecycle/background.h"
#include "engine/seams.h"
#include "engine/state/options.h"
#include "engine/state/process.h"
#include "engine/state/scheduler.h"
#include "engine/tuning.h"
#include "engine/write/flush.h"
#include "engine/write/recovery.h"

const char *siftkv_version(void)
{
    return SIFTKV_VERSION;
}

struct creation {
    struct settings remembered;
    struct log_file *first_log;
};

static siftkv_status apply_creation(struct view *draft, const void *context)
{
    const struct creation *const creation = context;
    draft->remembered = creation->remembered;
    siftkv_view_add_log(draft, creation->first_log, LOG_HEADER_SIZE);
    return SIFTKV_OK;
}

static siftkv_status create(struct store *store, const struct listing *leftovers)
{
    struct creation creation = {0};
    TRY(siftkv_settings_new(&store->options, &creation.remembered));
    /* First, so that a store which has a manifest is known to have a durable name. */
    TRY(siftkv_directory_sync_parent(&store->home));
    siftkv_listing_unlink_unlisted(leftovers, &store->home, NULL);
    store->control->is_committing = false; /* if an earlier creation was, it never got that far */
    siftkv_status status =
        siftkv_create_log(store, &creation.remembered, 1, 0, false, &creation.first_log);
    if (status == SIFTKV_OK) {
        status = siftkv_commit(store, apply_creation, &creation);
    }
    TRY(siftkv_finish_with_log(store, creation.first_log, status));
    store->control->recovered_epoch = store->epoch;
    return SIFTKV_OK;
}

/* Lists the directory. It fails unless that holds a store, or one may be created in it. */
static siftkv_status look_for_store(struct store *store, struct listing *listing, bool *exists)
{
    TRY(siftkv_listing_read(&store->home, listing));
    const siftkv_status status = siftkv_listing_check_is_store(listing, &store->home);
    const bool may_create = !store->options.must_exist && !listing->has_foreign_files;
    *exists = status == SIFTKV_OK;
    return status == SIFTKV_NO_STORE && may_create ? SIFTKV_OK : status;
}

/* Needs the write lock, so of several that would create the store, one does. */
static siftkv_status create_or_recover(struct store *store, struct listing *listing)
{
    bool exists = false;
    TRY(look_for_store(store, listing, &exists));
    raise_to(&store->control->next_file_number, siftkv_listing_next_number(listing));
    return exists ? siftkv_recover(store) : create(store, listing);
}

static siftkv_status open_for_writing(struct store *store, struct listing *listing)
{
    /* Look before locking too, so as to leave no lock file in somebody else's directory. */
    TRY(look_for_store(store, listing, &(bool){false}));
    TRY(siftkv_scheduler_new(store->clock, &store->scheduler));
    TRY(siftkv_store_lock(store, listing));
    if (store_is_recovered(store)) { /* others are writing, and need not be waited for */
        return siftkv_catch_up(&store->handle);
    }
    TRY(siftkv_lock(store, WRITE_LOCK));
    const siftkv_status status =
        store_is_recovered(store) ? SIFTKV_OK : create_or_recover(store, listing);
    siftkv_unlock(store, WRITE_LOCK);
    return status;
}

static siftkv_status open_store(struct environment where, const char *path,
                                const siftkv_options *options, struct store **opened)
{
    TRY(siftkv_store_attach(where.fs, path, options, opened));
    struct store *const store = *opened;
    store->smallest_table_limit = where.smallest_table_limit;
    store->block_size = where.block_size;
    store->piece_block_count = where.piece_block_count;
    if (where.clock) {
        store->clock = store->handle.time.clock = where.clock;
    }
    if (options->read_only) {
        return siftkv_read_files(store);
    }
    struct listing listing = {0};
    const siftkv_status status = open_for_writing(store, &listing);
    siftkv_listing_free(&listing);
    if (status == SIFTKV_OK && where.background_threads) {
        siftkv_start_background(store);
    }
    return status;
}

siftkv_status siftkv_open_in(struct environment where, const char *path,
                             const siftkv_options *options, siftkv **db)
{
    REQUIRE(db);
    *db = NULL;
    REQUIRE(path);
    siftkv_options resolved;
    TRY(siftkv_options_resolve(options, &resolved));
    struct store *store = NULL;
    const siftkv_status status = open_store(where, path, &resolved, &store);
    if (status == SIFTKV_OK) {
        store->is_open = true;
        *db = &store->handle;
    } else {
        siftkv_store_detach(store);
    }
    return status;
}

siftkv_status siftkv_open(const char *path, const siftkv_options *options, siftkv **db)
{
    const struct environment real = {.fs = siftkv_posix_file_system(),
                                     .background_threads = true,
                                     .smallest_table_limit = SMALLEST_TABLE_LIMIT};
    return siftkv_open_in(real, path, options, db);
}
