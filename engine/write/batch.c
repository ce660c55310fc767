#include "engine/write/batch.h"

#include "sst/base/memory.h"

siftkv_status siftkv_admit_entry(const struct entry *offered, size_t *charge)
{
    TRY(check_slice(offered->key));
    TRY(check_slice(offered->value));
    if (offered->key.size > SIFTKV_MAX_KEY_SIZE) {
        return FAIL(SIFTKV_TOO_BIG, "the key has %zu bytes; the limit is %zu", offered->key.size,
                    SIFTKV_MAX_KEY_SIZE);
    }
    if (offered->value.size > SIFTKV_MAX_VALUE_SIZE) {
        return FAIL(SIFTKV_TOO_BIG, "the value has %zu bytes; the limit is %zu (256 MiB)",
                    offered->value.size, SIFTKV_MAX_VALUE_SIZE);
    }
    if (*charge + entry_charge(offered) > SIFTKV_MAX_BATCH_SIZE) {
        return FAIL(SIFTKV_TOO_BIG, "the batch would pass its limit of %zu bytes (1 GiB)",
                    SIFTKV_MAX_BATCH_SIZE);
    }
    *charge += entry_charge(offered);
    return SIFTKV_OK;
}

siftkv_status siftkv_batch_new(siftkv_batch **batch)
{
    REQUIRE(batch);
    *batch = siftkv_allocate(1, sizeof **batch);
    return *batch ? SIFTKV_OK : FAIL_NO_MEMORY();
}

static siftkv_status add_entry(siftkv_batch *batch, const struct entry *added)
{
    size_t charge = batch->charge;
    TRY(siftkv_admit_entry(added, &charge));
    TRY(buffer_reserve(&batch->entries, batch->entries.size + entry_charge(added)));
    siftkv_entry_encode(&batch->entries, added);
    batch->charge = charge;
    return SIFTKV_OK;
}

siftkv_status siftkv_batch_put(siftkv_batch *batch, siftkv_slice key, siftkv_slice value)
{
    REQUIRE(batch);
    return add_entry(batch, &(struct entry){key, value, false});
}

siftkv_status siftkv_batch_delete(siftkv_batch *batch, siftkv_slice key)
{
    REQUIRE(batch);
    return add_entry(batch, &(struct entry){.key = key, .is_tombstone = true});
}

void siftkv_batch_clear(siftkv_batch *batch)
{
    if (batch) {
        batch->entries.size = 0;
        batch->charge = 0;
    }
}

void siftkv_batch_free(siftkv_batch *batch)
{
    if (batch) {
        siftkv_buffer_free(&batch->entries);
        siftkv_release(batch);
    }
}
