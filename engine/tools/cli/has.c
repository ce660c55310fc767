#include "commands.h"
#include "formats/domains.h"
#include "io/output.h"
#include "io/progress.h"
#include "lists.h"
#include "lookup.h"
#include "store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    lookup store;
    bool wanted, refresh, domains, with_values, hex_values;
    record_printer printer;
    siftkv_buffer first_key, value, folded;
    bool found[RECORD_BATCH_MAX_COUNT];
    siftkv_slice matches[RECORD_BATCH_MAX_COUNT]; /* with --domains, the stored names */
} query;

/* ---- --domains ---- */

/* What follows the first dot. Empty if there is none. */
static siftkv_slice parent_domain(siftkv_slice name)
{
    const char *dot = memchr(name.data, '.', name.size);
    const size_t skipped = dot != NULL ? (size_t)(dot + 1 - (const char *)name.data) : name.size;
    return (siftkv_slice){(const char *)name.data + skipped, name.size - skipped};
}

static bool are_equal(siftkv_slice a, siftkv_slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Sets each of `names` to the first one to try after the key as it is written: the key in its usual
 * spelling if that differs, or else its parent. */
static outcome fold_names(query *asked, const record_batch *batch, siftkv_slice *names)
{
    size_t offsets[RECORD_BATCH_MAX_COUNT];
    asked->folded.size = 0;
    for (size_t i = 0; i < batch->count; i++) {
        siftkv_slice name = without_final_dot(without_spaces(batch->keys[i]));
        while (name.size > MAX_DOMAIN_SIZE) {
            name = parent_domain(name);
        }
        offsets[i] = asked->folded.size;
        names[i].size = name.size;
        RETURN_IF_FAILED(buffer_append(&asked->folded, name.data, name.size));
    }
    fold_domain(buffer_slice(&asked->folded), asked->folded.data);
    for (size_t i = 0; i < batch->count; i++) {
        names[i].data = asked->folded.data + offsets[i];
        names[i] = are_equal(names[i], batch->keys[i]) ? parent_domain(names[i]) : names[i];
    }
    return DONE;
}

/* Goes on from the answers for the keys as they are written. Each round asks, in one batch, for the
 * next parent of every name that is not yet found, so the longest stored name is the match. */
static outcome look_up_parents(query *asked, const record_batch *batch)
{
    siftkv_slice names[RECORD_BATCH_MAX_COUNT];
    size_t owners[RECORD_BATCH_MAX_COUNT];
    bool found[RECORD_BATCH_MAX_COUNT];
    RETURN_IF_FAILED(fold_names(asked, batch, names));
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        asked->matches[i] = batch->keys[i];
        if (!asked->found[i] && names[i].size > 0) {
            names[count] = names[i];
            owners[count++] = i;
        }
    }
    while (count > 0) {
        RETURN_IF_FAILED(look_up(&asked->store, names, count, found));
        size_t left_count = 0;
        for (size_t i = 0; i < count; i++) {
            asked->found[owners[i]] = found[i];
            asked->matches[owners[i]] = names[i];
            const siftkv_slice parent = parent_domain(names[i]);
            if (!found[i] && parent.size > 0) {
                names[left_count] = parent;
                owners[left_count++] = owners[i];
            }
        }
        count = left_count;
    }
    return DONE;
}

/* ---- Answering ---- */

/* One value at a time, since a batch of large ones could fill the memory. */
static outcome print_with_values(query *asked, const record_batch *batch)
{
    const siftkv_slice *keys = asked->domains ? asked->matches : batch->keys;
    for (size_t i = 0; i < batch->count; i++) {
        const outcome got =
            asked->found[i] ? check(siftkv_get(asked->store.db, keys[i], &asked->value)) : NOTHING;
        RETURN_IF_FAILED(got);
        asked->store.found_count += got == DONE;
        if (got == DONE && printer_claims(&asked->printer, batch, i)) {
            print_bytes(batch->texts[i]);
            print_text("\t");
            print_spelled(asked->hex_values, buffer_slice(&asked->value));
            print_text("\n");
        }
    }
    return output_state();
}

static void print_query_header(void *context, siftkv_slice text)
{
    const query *asked = context;
    print_bytes(text);
    print_text(asked->with_values ? "\tvalue\n" : "\n");
}

static outcome print_matches(void *context, const record_batch *batch)
{
    query *asked = context;
    if (asked->refresh) {
        RETURN_IF_FAILED(check(siftkv_refresh(asked->store.db)));
    }
    if (asked->first_key.data == NULL) {
        RETURN_IF_FAILED(
            buffer_append(&asked->first_key, batch->keys[0].data, batch->keys[0].size));
    }
    RETURN_IF_FAILED(look_up(&asked->store, batch->keys, batch->count, asked->found));
    if (asked->domains) {
        RETURN_IF_FAILED(look_up_parents(asked, batch));
    }
    return asked->with_values
               ? print_with_values(asked, batch)
               : print_records_where(&asked->printer, batch, asked->found, asked->wanted);
}

static outcome report_counters(const lookup *asked, uint64_t elapsed_ns)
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
    note("%.3f s in all, and %.3f s in lookups: %s ns each, with %s", (double)elapsed_ns / 1e9,
         (double)asked->elapsed_ns / 1e9,
         grouped(stats.lookups > 0 ? asked->elapsed_ns / stats.lookups : 0).text,
         counted(stats.cache_hits, "cache hit").text);
    note("%s of filters and indexes in memory, of the store's %s",
         in_units(stats.loaded_bytes).text, in_units(stats.filter_bytes + stats.index_bytes).text);
    return DONE;
}

static outcome answer(query *asked, const arguments *given)
{
    const uint64_t started_ns = monotonic_ns();
    siftkv *db = asked->store.db;
    RETURN_IF_FAILED(check(siftkv_use_filters(db, !option_given(given, "no-filters"))));
    list file = {.path = given->operands[1],
                 .sink = {print_matches, print_query_header, asked, .takes_long_keys = true}};
    RETURN_IF_FAILED(read_list(&file, given));
    if (option_given(given, "stats")) {
        RETURN_IF_FAILED(report_counters(&asked->store, monotonic_ns() - started_ns));
    }
    if (asked->store.found_count == 0 && file.key_count > 0) {
        RETURN_IF_FAILED(output_flush());
        warn_of_likelier_format(&file);
        if (!asked->domains) {
            warn_of_other_spelling(db, given, buffer_slice(&asked->first_key));
        }
    }
    return printing_outcome(&asked->printer);
}

static outcome has(siftkv *db, const arguments *given)
{
    const char *path = given->operands[1];
    if (!is_standard_input(path) && access(path, F_OK) != 0 && errno == ENOENT) {
        return FAIL(
            "%s: %s; has reads its keys from a file, and 'siftkv get STORE KEY' looks up one", path,
            strerror(ENOENT));
    }
    query asked = {.store = {.db = db},
                   .wanted = !option_given(given, "absent"),
                   .refresh = option_given(given, "refresh"),
                   .domains = option_given(given, "domains"),
                   .with_values = option_given(given, "values"),
                   .hex_values = is_spelled_in_hex(given, AS_VALUE)};
    if (asked.with_values && !asked.wanted) {
        return FAIL("--values cannot go with --absent, since an absent key has none");
    }
    if (asked.domains && is_spelled_in_hex(given, AS_KEY)) {
        return FAIL("--domains cannot go with --hex, since a domain is text");
    }
    const outcome result = answer(&asked, given);
    free(asked.first_key.data);
    free(asked.folded.data);
    siftkv_buffer_free(&asked.value);
    return result;
}

const command has_command = {
    .name = "has",
    .operands = {"STORE", "[FILE]"},
    .summary = "Print the records whose keys are in the store",
    .description = "Each is printed whole, after any header. The answers are exact, come in the "
                   "order of the input, and are not held back on a slow pipe. The exit status is 1 "
                   "if no record was printed.\n",
    .options =
        {
            {.name = "absent", .help = "Print those whose keys are not there instead."},
            {.name = "values", .help = "Follow each with a tab and its value, as scan shows it."},
            {.name = "domains",
             .help = "Keys are domain names: ignore letter case and a final dot, and match one "
                     "also if a parent domain is stored."},
            {.name = "refresh",
             .help = "Keep up with a writer, instead of seeing the store as it was at the start."},
            {.name = "no-filters", .help = "Leave the filters out: the same answers, more slowly."},
            {.name = "stats",
             .help = "Report lookups, false positives, block reads, the time and the memory for "
                     "filters at the end."},
            MEMORY_OPTIONS,
            FORMAT_OPTION,
            HEX_OPTIONS,
            RECORD_OPTIONS,
        },
    .examples =
        {
            "siftkv has words.db essay.txt --absent",
            "siftkv has users.db orders.csv.gz --format csv --key-column email",
            "printf %s hunter2 | sha1sum | cut -c-40 | siftkv has pwned.db --hex-keys --values",
            "tail -f queries.log | siftkv has blocked.db --domains --refresh",
        },
    .use = STORE_SIFT,
    .work = has,
};
