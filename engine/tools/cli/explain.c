#include "commands.h"
#include "io/output.h"
#include "spelled.h"

#include <inttypes.h>

static void print_step(void *context, const siftkv_step *step)
{
    static const struct {
        const char *verdict, *reason;
        style look;
    } words[] = {
        [SIFTKV_STEP_OUT_OF_RANGE] = {"out of range", ": no file covers the key", STYLE_DIM},
        [SIFTKV_STEP_REJECTED] = {"rejected by the filter", ": nothing was read", STYLE_GREEN},
        [SIFTKV_STEP_FALSE_POSITIVE] = {"false positive", ": searched in vain", STYLE_YELLOW},
        [SIFTKV_STEP_ABSENT] = {"absent", ": searched without a filter", STYLE_YELLOW},
        [SIFTKV_STEP_DELETED] = {"deleted", "", STYLE_RED},
        [SIFTKV_STEP_FOUND] = {"found", "", STYLE_BOLD},
    };
    (void)context;
    if (step->in_memtable) {
        print("%-9s", "memtable");
    } else {
        print("run %-5" PRIu64, step->run);
    }
    print(" %-13s ", step->file != NULL ? step->file : "-");
    print_style(words[step->outcome].look);
    print_text(words[step->outcome].verdict);
    print_style(STYLE_PLAIN);
    print("%s\n", words[step->outcome].reason);
}

static outcome explain(siftkv *db, const arguments *given)
{
    siftkv_slice key;
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, given->operands[1], &key));
    outcome result = check(siftkv_explain(db, key, print_step, NULL));
    RETURN_IF_FAILED(result);
    print_spelled(is_spelled_in_hex(given, AS_KEY), key);
    print_text(result == DONE ? " is in the store\n" : " is not in the store\n");
    return result;
}

const command explain_command = {
    .name = "explain",
    .operands = {"STORE", "KEY"},
    .summary = "Show how a lookup goes, run by run",
    .description = "Lists each place that is asked, newest first, up to the one that settles the "
                   "answer. The exit status is 1 if the key is not there.\n",
    .options = {HEX_KEY_OPTIONS},
    .examples = {"siftkv explain blocked.db example.com"},
    .use = STORE_READ,
    .work = explain,
};
