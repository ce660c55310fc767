#include "commands.h"
#include "formats/keys.h"
#include "io/output.h"
#include "io/progress.h"
#include "lookup.h"

typedef struct {
    lookup store;
    bool wanted, refresh;
} query;

static outcome print_matches(void *context, const key_batch *batch)
{
    query *asked = context;
    bool found[KEY_BATCH_MAX_COUNT];
    if (asked->refresh) {
        RETURN_IF_FAILED(check(siftkv_refresh(asked->store.db)));
    }
    RETURN_IF_FAILED(look_up(&asked->store, batch, found));
    return print_lines_where(batch, found, asked->wanted);
}

static outcome report_counters(const lookup *asked)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    RETURN_IF_FAILED(check(siftkv_read_stats(asked->db, &stats)));
    RETURN_IF_FAILED(output_flush());
    note("%s: %s found, %s absent, %s", counted(stats.lookups, "lookup").text,
         grouped(asked->found_count).text, grouped(stats.lookups - asked->found_count).text,
         counted(stats.block_reads, "block read").text);
    uint64_t absent_count = stats.filter_rejections + stats.false_positives;
    note("%s: %s rejected, %s (%.3f%%)", counted(stats.filter_probes, "filter probe").text,
         grouped(stats.filter_rejections).text,
         counted(stats.false_positives, "false positive").text,
         absent_count > 0 ? 100.0 * (double)stats.false_positives / (double)absent_count : 0.0);
    return DONE;
}

static outcome has(siftkv *db, const arguments *given)
{
    query asked = {.store = {.db = db},
                   .wanted = !option_given(given, "absent"),
                   .refresh = option_given(given, "refresh")};
    RETURN_IF_FAILED(check(siftkv_use_filters(db, !option_given(given, "no-filters"))));
    progress_start("Reading");
    outcome result =
        read_keys_from(given->operands[1], option_given(given, "hex"), print_matches, &asked);
    if (result != FAILED && option_given(given, "stats")) {
        RETURN_IF_FAILED(report_counters(&asked.store));
    }
    return result;
}

const command has_command = {
    .name = "has",
    .operands = {"STORE", "[FILE]"},
    .summary = "Print the lines that are keys of the store",
    .description = "The answers are exact, come in the order of the input, and are not held back "
                   "on a slow pipe. The exit status is 1 if no line was printed.\n",
    .options =
        {
            {.name = "absent", .help = "Print the lines that are not keys instead."},
            {.name = "hex", .help = "Each line spells its key in hex digits."},
            {.name = "refresh",
             .help = "Keep up with a writer, instead of seeing the store as it was at the start."},
            {.name = "no-filters", .help = "Leave the filters out: the same answers, more slowly."},
            {.name = "stats",
             .help = "Report lookups, false positives and block reads at the end."},
        },
    .examples =
        {
            "siftkv has blocked.db visits.txt",
            "siftkv has words.db essay.txt --absent",
            "printf %s hunter2 | sha1sum | cut -c-40 | siftkv has pwned.db --hex",
            "tail -f queries.log | siftkv has blocked.db --refresh",
        },
    .use = STORE_READ,
    .work = has,
};
