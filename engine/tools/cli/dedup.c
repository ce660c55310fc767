#include "commands.h"
#include "formats/keys.h"
#include "io/output.h"
#include "io/progress.h"
#include "lookup.h"

#include <string.h>

typedef struct {
    lookup store;
    siftkv_batch *fresh;
} sieve;

/* The new keys of one batch, which the store has not been told yet. */
typedef struct {
    const siftkv_slice *slots[2 * KEY_BATCH_MAX_COUNT];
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

/* Not siftkv_put_many_if_absent: it would remember lines before they are written out, and a failed
 * write would then lose them for good. */
static outcome pass_new_lines(void *context, const key_batch *batch)
{
    sieve *state = context;
    bool seen[KEY_BATCH_MAX_COUNT];
    RETURN_IF_FAILED(look_up(&state->store, batch, seen));

    key_set fresh_keys = {.slot_count = 2 * batch->count};
    siftkv_batch_clear(state->fresh);
    for (size_t i = 0; i < batch->count; i++) {
        seen[i] = seen[i] || !key_set_add(&fresh_keys, &batch->keys[i]);
        if (!seen[i]) {
            RETURN_IF_FAILED(
                check(siftkv_batch_put(state->fresh, batch->keys[i], (siftkv_slice){0})));
        }
    }
    outcome printed = print_lines_where(batch, seen, false);
    if (printed != DONE) {
        return printed;
    }
    RETURN_IF_FAILED(output_flush());
    return check(siftkv_write(state->store.db, state->fresh));
}

static outcome dedup(siftkv *db, const arguments *given)
{
    sieve state = {.store = {.db = db}};
    RETURN_IF_FAILED(check(siftkv_batch_new(&state.fresh)));
    progress_start("Reading");
    outcome result =
        read_keys_from(given->operands[1], option_given(given, "hex"), pass_new_lines, &state);
    siftkv_batch_free(state.fresh);
    return result;
}

const command dedup_command = {
    .name = "dedup",
    .operands = {"STORE", "[FILE]"},
    .summary = "Print the lines never seen before, and remember them",
    .description =
        "Creates the store if need be. The exit status is 1 if no line was new.\n"
        "A line is remembered only after it is written out, so after a failure or a stop some "
        "lines may come again. But a line in a pipe counts as written, even if its reader dies. "
        "To handle every line at least once, list the new ones with has --absent, consume them, "
        "and only then load them, as in the last example, whose first line creates the store.\n",
    .options = {{.name = "hex", .help = "Each line spells its key in hex digits."}},
    .examples =
        {
            "siftkv dedup seen.db today.txt > new.txt",
            "tail -f urls.log | siftkv dedup seen.db",
            "siftkv load seen.db /dev/null &&\n"
            "    siftkv has seen.db urls.txt --absent > new.txt &&\n"
            "    wget -i new.txt && siftkv load seen.db new.txt",
        },
    .use = STORE_CREATE,
    .work = dedup,
};
