/* put and get. */
#include "commands.h"
#include "io/output.h"
#include "spelled.h"
#include "store.h"

static outcome put(siftkv *db, const arguments *given)
{
    siftkv_slice key, value;
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, given->operands[1], &key));
    RETURN_IF_FAILED(take_bytes(given, AS_VALUE, given->operands[2], &value));
    return check_adding(option_given(given, "if-absent") ? siftkv_put_if_absent(db, key, value)
                                                         : siftkv_put(db, key, value));
}

static outcome get(siftkv *db, const arguments *given)
{
    siftkv_slice key;
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, given->operands[1], &key));
    siftkv_buffer buffer = {0};
    outcome result = check(siftkv_get(db, key, &buffer));
    if (result == DONE) {
        siftkv_slice value = {buffer.data, buffer.size};
        if (is_spelled_in_hex(given, AS_VALUE)) {
            print_hex(value, false);
        } else {
            print_bytes(value);
        }
        print_text(option_given(given, "no-newline") ? "" : "\n");
    } else if (result == NOTHING) {
        warn_of_other_spelling(db, given, key);
    }
    siftkv_buffer_free(&buffer);
    return result;
}

const command put_command = {
    .name = "put",
    .operands = {"STORE", "KEY", "VALUE"},
    .summary = "Store one value",
    .description = "Creates the store if need be. The write is synced before the command ends.\n",
    .options =
        {
            {.name = "if-absent", .help = "If the key is there, leave it and exit with status 1."},
            HEX_OPTIONS,
            TTL_OPTION,
            WRITER_OPTIONS,
        },
    .examples = {"siftkv put notes.db greeting hello", "siftkv put notes.db --hex 00ff 0a0b",
                 "siftkv put locks.db nightly me --if-absent --ttl 15m",
                 "siftkv put notes.db -- -40 cold"},
    .use = STORE_CREATE,
    .work = put,
};

const command get_command = {
    .name = "get",
    .operands = {"STORE", "KEY"},
    .summary = "Print one value",
    .description = "Prints the value's bytes as they are, and a line end. If the key is not there, "
                   "prints nothing and exits with status 1.\n",
    .options =
        {
            {.name = "no-newline", .help = "Leave out the line end."},
            HEX_OPTIONS,
        },
    .examples = {"siftkv get notes.db greeting", "siftkv get notes.db --hex 00ff"},
    .use = STORE_READ,
    .work = get,
};
