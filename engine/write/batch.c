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

siftkv_status siftkv_check_expiry(uint64_t expires_at_ms)
{
    return expires_at_ms > 0
               ? SIFTKV_OK
               : FAIL(SIFTKV_INVALID, "an expiry of 0 is not a time; for none, give SIFTKV_NEVER");
}

siftkv_status siftkv_entry_until(siftkv_slice key, siftkv_slice value, uint64_t expires_at_ms,
                                 struct entry *entry)
{
    *entry = (struct entry){.key = key, .value = value, .expiry_ms = expires_at_ms};
    return siftkv_check_expiry(expires_at_ms);
}

siftkv_status siftkv_batch_new(siftkv_batch **batch)
{
    REQUIRE(batch);
    *batch = siftkv_allocate(1, sizeof **batch);
    return *batch ? SIFTKV_OK : FAIL_NO_MEMORY();
}

static siftkv_status append(const siftkv_batch *batch, const struct entry *entry,
                            siftkv_buffer *encoded)
{
    TRY(siftkv_admit_entry(entry, &(size_t){batch->charge + batch->expectations_charge}));
    TRY(buffer_reserve(encoded, encoded->size + entry_charge(entry)));
    encode_entry(encoded, entry);
    return SIFTKV_OK;
}

static siftkv_status add_entry(siftkv_batch *batch, const struct entry *entry)
{
    TRY(append(batch, entry, &batch->entries));
    batch->charge += entry_charge(entry);
    batch->longest_key_size = MAX(batch->longest_key_size, entry->key.size);
    batch->has_puts |= !entry->is_tombstone;
    batch->names_expiry |= entry->expiry_ms != NO_EXPIRY;
    return SIFTKV_OK;
}

siftkv_status siftkv_batch_put(siftkv_batch *batch, siftkv_slice key, siftkv_slice value)
{
    REQUIRE(batch);
    return add_entry(batch, &(struct entry){.key = key, .value = value});
}

siftkv_status siftkv_batch_put_until(siftkv_batch *batch, siftkv_slice key, siftkv_slice value,
                                     uint64_t expires_at_ms)
{
    REQUIRE(batch);
    struct entry entry;
    TRY(siftkv_entry_until(key, value, expires_at_ms, &entry));
    return add_entry(batch, &entry);
}

siftkv_status siftkv_batch_delete(siftkv_batch *batch, siftkv_slice key)
{
    REQUIRE(batch);
    return add_entry(batch, &(struct entry){.key = key, .is_tombstone = true});
}

siftkv_status siftkv_batch_expect(siftkv_batch *batch, siftkv_slice key, const siftkv_slice *value)
{
    REQUIRE(batch);
    const struct entry expected = {
        .key = key, .value = value ? *value : (siftkv_slice){0}, .is_tombstone = !value};
    TRY(append(batch, &expected, &batch->expectations));
    batch->expectations_charge += entry_charge(&expected);
    batch->expectation_count++;
    return SIFTKV_OK;
}

void siftkv_batch_clear(siftkv_batch *batch)
{
    if (batch) {
        *batch = (siftkv_batch){.entries = batch->entries, .expectations = batch->expectations};
        batch->entries.size = batch->expectations.size = 0;
    }
}

void siftkv_batch_free(siftkv_batch *batch)
{
    if (batch) {
        siftkv_buffer_free(&batch->entries);
        siftkv_buffer_free(&batch->expectations);
        siftkv_release(batch);
    }
}
