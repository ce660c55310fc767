#include "commands.h"
#include "io/output.h"
#include "spelled.h"

#include <inttypes.h>

enum { BLOCK_BITS = 512, ROW_BITS = 64 };

static bool is_set(const siftkv_step *step, unsigned bit)
{
    return step->filter_block[bit / 8] >> bit % 8 & 1;
}

static void draw_bit(const siftkv_step *step, unsigned bit)
{
    bool tested = false;
    for (uint64_t i = 0; i < step->probe_count; i++) {
        tested |= step->probe_bits[i] == bit;
    }
    const bool set = is_set(step, bit);
    print_style(!tested ? STYLE_DIM : set ? STYLE_YELLOW : STYLE_GREEN);
    print_text(!tested ? (set ? "+" : ".") : (set ? "Y" : "N"));
    print_style(STYLE_PLAIN);
}

static void draw_block(const siftkv_step *step)
{
    print_text("\n     The key's block of the filter: + set, . clear; tested: Y set, N clear\n");
    for (unsigned row = 0; row < BLOCK_BITS; row += ROW_BITS) {
        print("%4u", row);
        for (unsigned bit = row; bit < row + ROW_BITS; bit++) {
            print_text(bit % 8 == 0 ? " " : "");
            draw_bit(step, bit);
        }
        print_text("\n");
    }
    const uint16_t *clear = NULL;
    print_text("     Bits tested:");
    for (const uint16_t *bit = step->probe_bits; bit < step->probe_bits + step->probe_count;
         bit++) {
        print(" %u", *bit);
        clear = clear == NULL && !is_set(step, *bit) ? bit : clear;
    }
    if (clear != NULL) {
        print("\n     Bit %u says no: had the key been added, it would be set.\n\n", *clear);
    } else {
        print("\n     All are set, %s the filter says maybe.\n\n",
              step->outcome == SIFTKV_STEP_FALSE_POSITIVE ? "by other keys, and" : "so");
    }
}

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
    const bool *with_bits = context;
    if (step->in_memtable) {
        print("%-9s", "memtable");
    } else {
        print("run %-5" PRIu64, step->run);
    }
    print(" %-13s ", step->file != NULL ? step->file : "-");
    print_style(words[step->outcome].look);
    print_text(words[step->outcome].verdict);
    print_style(STYLE_PLAIN);
    const bool fuse = step->filtering == SIFTKV_FILTER_FUSE;
    print("%s%s\n", words[step->outcome].reason, fuse ? " (fuse filter)" : "");
    if (*with_bits && step->filter_block != NULL) {
        draw_block(step);
    } else if (*with_bits && fuse) {
        print_text("     A fuse filter has no block of bits. It says maybe only if the XOR of the\n"
                   "     key's four slots equals the key's fingerprint.\n");
    }
}

static outcome explain(siftkv *db, const arguments *given)
{
    siftkv_slice key;
    RETURN_IF_FAILED(take_bytes(given, AS_KEY, given->operands[1], &key));
    bool with_bits = option_given(given, "bits");
    outcome result = check(siftkv_explain(db, key, print_step, &with_bits));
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
                   "answer. An expired key shows as deleted. Each filter is loaded and asked, "
                   "although the first few lookups in a large file go without theirs. The exit "
                   "status is 1 if the key is not there.\n",
    .options =
        {{.name = "bits",
          .help = "Draw the 64 bytes of each Bloom filter that were asked, and the bits tested."},
         HEX_KEY_OPTIONS},
    .examples = {"siftkv explain blocked.db example.com",
                 "siftkv explain blocked.db example.org --bits"},
    .use = STORE_READ,
    .work = explain,
};
