#include "commands.h"
#include "lists.h"
#include "range.h"
#include "store.h"

static outcome delete_key(siftkv *db, const arguments *given)
{
    siftkv_slice key;
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, given->operands[1], &key));
    return check(siftkv_delete(db, key));
}

typedef struct {
    siftkv *db;
    siftkv_batch *deletions;
} eraser;

static outcome delete_batch(void *context, const record_batch *batch)
{
    const eraser *state = context;
    siftkv_batch_clear(state->deletions);
    for (size_t i = 0; i < batch->count; i++) {
        RETURN_IF_FAILED(check(siftkv_batch_delete(state->deletions, batch->keys[i])));
    }
    return check(siftkv_write(state->db, state->deletions));
}

static outcome delete_listed_keys(siftkv *db, const arguments *given)
{
    eraser state = {.db = db};
    RETURN_IF_FAILED(check(siftkv_batch_new(&state.deletions)));
    list file = {.path = option_text(given, "keys-from"),
                 .sink = {.take = delete_batch, .context = &state}};
    const outcome result = read_list(&file, given);
    siftkv_batch_free(state.deletions);
    warn_of_likelier_format(&file);
    return result;
}

static outcome delete_range(siftkv *db, const arguments *given)
{
    key_range range = {0};
    outcome result = read_range(given, &range);
    if (result == DONE) {
        result = refuse_if_swapped(&range);
    }
    if (result == DONE) {
        result = check(siftkv_delete_range(db, &range.from, range_end(&range)));
    }
    range_free(&range);
    return result;
}

static outcome run_delete(const arguments *given)
{
    static const char *const bounds[] = {"prefix", "from", "to"};
    bool ranged = false;
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        const char *bound = option_text(given, bounds[i]);
        if (bound != NULL && *bound == '\0') {
            return FAIL("--%s is empty, as from a variable that is not set, so nothing is deleted",
                        bounds[i]);
        }
        ranged |= bound != NULL;
    }
    const bool single = given->operands[1] != NULL, listed = option_given(given, "keys-from");
    if (single + listed + ranged != 1) {
        return FAIL("delete needs KEY, or a range (--prefix, --from, --to), or --keys-from, and "
                    "only one of the three");
    }
    RETURN_IF_FAILED(listed ? DONE : refuse_list_options(given, "--keys-from"));
    return with_store(given, STORE_WRITE,
                      single   ? delete_key
                      : listed ? delete_listed_keys
                               : delete_range);
}

const command delete_command = {
    .name = "delete",
    .operands = {"STORE", "[KEY]"},
    .summary = "Remove one key, a range, or the keys of a list",
    .description =
        "Deleting a key that is not there succeeds. A range goes all at once, and quickly however "
        "large it is; its bounds may not be empty. A list is deleted as it is read, so "
        "after a bad record the keys above it are gone.\n",
    .options =
        {
            RANGE_OPTIONS,
            {.name = "keys-from",
             .value = "FILE",
             .help = "The keys of this list; - is standard input."},
            FORMAT_OPTION,
            HEX_KEY_OPTIONS,
            RECORD_OPTIONS,
            WRITER_OPTIONS,
        },
    .examples =
        {
            "siftkv delete notes.db greeting",
            "siftkv delete events.db --to 2024-01",
            "siftkv delete users.db --prefix session/",
            "siftkv delete blocked.db --keys-from allowed.txt --format hosts",
        },
    .run = run_delete,
};
