#include "engine/lifecycle/assembly.h"

#include "engine/compaction/compact.h"
#include "engine/state/process.h"
#include "engine/state/scheduler.h"
#include "engine/write/group_commit.h"
#include "engine/write/writer.h"
#include "sst/base/memory.h"

siftkv_status siftkv_add_writer_parts(struct store *store)
{
    store->writer = siftkv_allocate(1, sizeof *store->writer);
    if (!store->writer) {
        return FAIL_NO_MEMORY();
    }
    *store->writer =
        (struct writer){.mutex = PTHREAD_MUTEX_INITIALIZER, .flush_lock = FAIR_MUTEX_INITIALIZER};
    store->compactor = siftkv_allocate(1, sizeof *store->compactor);
    if (!store->compactor) {
        return FAIL_NO_MEMORY();
    }
    *store->compactor = (struct compactor){.lock = FAIR_MUTEX_INITIALIZER};
    TRY(siftkv_syncer_new(&store->syncer));
    return siftkv_scheduler_new(store->clock, &store->scheduler);
}

void siftkv_dismantle(struct store *store)
{
    if (!store) {
        return;
    }
    /* At a fork, another thread may have been halfway through growing the record. */
    if (store->writer &&
        (!store_is_inherited_writer(store) || pthread_mutex_trylock(&store->writer->mutex) == 0)) {
        siftkv_buffer_free(&store->writer->record);
    }
    siftkv_release(store->writer);
    siftkv_release(store->compactor);
    siftkv_release(store->syncer);
    siftkv_release(store->scheduler);
    siftkv_store_detach(store);
}
