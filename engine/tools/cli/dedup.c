#include "commands.h"
#include "io/output.h"
#include "lists.h"
#include "lookup.h"
#include "store.h"

#include <string.h>

typedef struct {
    lookup store;
    siftkv_batch *fresh;
    record_printer printer;
    bool keeps_values;
} sieve;

/* The new keys of one batch, which the store has not been told yet. */
typedef struct {
    const siftkv_slice *slots[2 * RECORD_BATCH_MAX_COUNT];
    size_t slot_count;
} key_set;

/* FNV-1a. A weak hash will do, because a set is never larger than a batch. */
static uint32_t hash_of(siftkv_slice key)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < key.size; i++) {
        hash = (hash ^ ((const uint8_t *)key.data)[i]) * 16777619U;
    }
    return hash;
}

/* False if an equal key is there already. */
static bool key_set_add(key_set *set, const siftkv_slice *key)
{
    size_t slot = (size_t)((uint64_t)hash_of(*key) * set->slot_count >> 32);
    for (const siftkv_slice *held; (held = set->slots[slot]) != NULL;) {
        if (held->size == key->size && memcmp(held->data, key->data, key->size) == 0) {
            return false;
        }
        slot = (slot + 1) % set->slot_count;
    }
    set->slots[slot] = key;
    return true;
}

/* Not siftkv_put_many_if_absent: it would remember records before they are written out, and a
 * failed write would then lose them for good. */
static outcome pass_new_records(void *context, const record_batch *batch)
{
    sieve *state = context;
    bool seen[RECORD_BATCH_MAX_COUNT];
    RETURN_IF_FAILED(look_up(&state->store, batch->keys, batch->count, seen));

    key_set fresh_keys = {.slot_count = 2 * batch->count};
    size_t fresh_count = 0;
    siftkv_batch_clear(state->fresh);
    for (size_t i = 0; i < batch->count; i++) {
        seen[i] = seen[i] || !key_set_add(&fresh_keys, &batch->keys[i]);
        if (!seen[i]) {
            const siftkv_slice value = state->keeps_values ? batch->values[i] : (siftkv_slice){0};
            RETURN_IF_FAILED(check(siftkv_batch_put(state->fresh, batch->keys[i], value)));
            fresh_count++;
        }
    }
    if (fresh_count == 0) {
        return DONE;
    }
    RETURN_IF_FAILED(print_records_where(&state->printer, batch, seen, false));
    RETURN_IF_FAILED(output_flush());
    return check_adding(siftkv_write(state->store.db, state->fresh));
}

static outcome dedup(siftkv *db, const arguments *given)
{
    sieve state = {.store = {.db = db}, .keeps_values = option_given(given, "value-column")};
    RETURN_IF_FAILED(check(siftkv_batch_new(&state.fresh)));
    list file = {
        .path = given->operands[1],
        .sink = {.take = pass_new_records, .take_header = print_header, .context = &state}};
    const outcome result = read_list(&file, given);
    siftkv_batch_free(state.fresh);
    return result == FAILED ? FAILED : printing_outcome(&state.printer);
}

const command dedup_command = {
    .name = "dedup",
    .operands = {"STORE", "[FILE]"},
    .summary = "Print the records never seen before, and remember them",
    .description =
        "Creates the store if need be. Each record whose key is new is printed whole, after any "
        "header. The exit status is 1 if none was new. With --ttl a key counts as new again that "
        "long after it was printed, whatever repeats came between.\n"
        "A key is remembered only after its record is written out, so after a failure or a stop "
        "some may come again. But a record in a pipe counts as written, even if its reader dies. "
        "To handle each at least once, list the new ones with has --absent, consume them, "
        "and only then load them, as in the last example, whose first line creates the store.\n",
    .options = {FORMAT_OPTION, HEX_KEY_OPTIONS, RECORD_OPTIONS, TTL_OPTION, CACHE_OPTION,
                WAIT_OPTION},
    .examples =
        {
            "siftkv dedup seen.db today.txt > new.txt",
            "tail -f events.jsonl | siftkv dedup seen.db --format jsonl --key-field id --ttl 24h",
            "siftkv load seen.db /dev/null &&\n"
            "    siftkv has seen.db urls.txt --absent > new.txt &&\n"
            "    wget -i new.txt && siftkv load seen.db new.txt",
        },
    .use = STORE_CREATE,
    .work = dedup,
};
