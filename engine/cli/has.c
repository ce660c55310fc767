/* has and dedup: sifting lines through a store. */
#include "commands.h"
#include "formats/keys.h"
#include "io/output.h"
#include "io/progress.h"
#include "store.h"

typedef struct {
    siftkv *db;
    bool wanted;
} query;

static outcome print_matches(void *context, const key_batch *batch)
{
    const query *asked = context;
    bool found[KEY_BATCH_MAX_COUNT];
    TRY(check(siftkv_has_many(asked->db, batch->keys, batch->count, found)));
    return print_lines_where(batch, found, asked->wanted);
}

static outcome has(siftkv *db, const arguments *given)
{
    query asked = {db, !option_given(given, "absent")};
    progress_start("Reading");
    return read_keys_from(given->operands[1], option_given(given, "hex"), print_matches, &asked);
}

static outcome run_has(const arguments *given)
{
    return with_store(given, STORE_READ, has);
}

const command has_command = {
    .name = "has",
    .operands = {"STORE", "[FILE]"},
    .summary = "Print the lines that are keys of the store",
    .description = "The answers are exact, and come in the order of the input.\n",
    .options =
        {
            {.name = "absent", .help = "Print the lines that are not keys instead."},
            {.name = "hex", .help = "Each line spells its key in hex digits."},
        },
    .examples = {"siftkv has blocked.db visits.txt"},
    .run = run_has,
};
