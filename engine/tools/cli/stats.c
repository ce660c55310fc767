#include "commands.h"
#include "io/output.h"
#include "io/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With the usual lines around them, this many rows fit a screen of 24. */
enum { BAR_WIDTH = 24, MAX_ROW_COUNT = 7 };

/* The fields after these count a handle's work, and so are zero for this command. */
enum { SIZE_FIELD_COUNT = 9 };

/* clang-format off */
#define FIELD(name) {#name, offsetof(siftkv_stats, name)}

static const struct {
    const char *name;
    size_t offset;
} fields[] = {
    FIELD(entry_count), FIELD(file_count), FIELD(run_count), FIELD(disk_bytes), FIELD(filter_bytes),
    FIELD(index_bytes), FIELD(memtable_bytes), FIELD(compaction_due_bytes), FIELD(room_bytes),
    FIELD(lookups), FIELD(filter_probes), FIELD(filter_rejections), FIELD(false_positives),
    FIELD(block_reads), FIELD(bytes_written), FIELD(cache_bytes), FIELD(cache_hits), FIELD(writes),
    FIELD(syncs), FIELD(flushes), FIELD(compaction_steps), FIELD(stalls), FIELD(stall_ns),
    FIELD(loaded_bytes),
};
/* clang-format on */

_Static_assert(sizeof(siftkv_stats) ==
                   offsetof(siftkv_stats, lookups) + COUNT_OF(fields) * sizeof(uint64_t),
               "every field is listed");

static uint64_t field_value(const siftkv_stats *stats, size_t index)
{
    uint64_t value;
    memcpy(&value, (const char *)stats + fields[index].offset, sizeof value);
    return value;
}

/* ---- For programs ---- */

static void print_file_json(void *context, const siftkv_file_info *file)
{
    bool *first = context;
    print("%s\n    {\"name\": \"%s\", \"run\": %" PRIu64, *first ? "" : ",", file->name, file->run);
    print(", \"entry_count\": %" PRIu64 ", \"deletion_count\": %" PRIu64, file->entry_count,
          file->deletion_count);
    print(", \"disk_bytes\": %" PRIu64 ", \"filter_bytes\": %" PRIu64 ", \"index_bytes\": %" PRIu64,
          file->disk_bytes, file->filter_bytes, file->index_bytes);
    print(", \"probe_count\": %" PRIu64 ", \"filter_bits_per_key\": %.6g, \"expected_rate\": %.6g",
          file->probe_count, file->filter_bits_per_key, file->expected_rate);
    const char *kind = file->filtering == SIFTKV_FILTER_FUSE    ? "fuse"
                       : file->filtering == SIFTKV_FILTER_BLOOM ? "bloom"
                                                                : "none";
    print(", \"filtering\": \"%s\", \"prefix_size\": %" PRIu64 ", \"expiring_count\": %" PRIu64,
          kind, file->prefix_size, file->expiring_count);
    print_text(", \"smallest_key_hex\": \"");
    print_hex(file->smallest_key, false);
    print_text("\", \"largest_key_hex\": \"");
    print_hex(file->largest_key, false);
    print_text("\"}");
    *first = false;
}

static outcome print_json(siftkv *db, const siftkv_stats *stats)
{
    print_text("{\n");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        print("  \"%s\": %" PRIu64 ",\n", fields[i].name, field_value(stats, i));
    }
    bool first = true;
    print_text("  \"files\": [");
    RETURN_IF_FAILED(check(siftkv_list_files(db, print_file_json, &first)));
    print_text(first ? "]\n}\n" : "\n  ]\n}\n");
    return DONE;
}

/* ---- For people ---- */

/* A file, or several. Bits and rates are weighted by entries. */
typedef struct {
    double entries, disk_bytes, filter_bits, wasted_reads;
} totals;

typedef struct {
    totals *runs;
    uint64_t next_run;
    double largest_run;                   /* its entries fill the bar */
    double drawn;                         /* entries of the present run's files so far */
    uint64_t filed_count, expiring_count; /* entries in all files */
    uint64_t fuse_file_count;
    uint64_t prefix_size, prefix_file_count; /* the newest size, and the files that have it */
    bool unicode;
} drawing;

static void add_file(totals *sum, const siftkv_file_info *file)
{
    double entries = (double)file->entry_count;
    sum->entries += entries;
    sum->disk_bytes += (double)file->disk_bytes;
    sum->filter_bits += entries * file->filter_bits_per_key;
    sum->wasted_reads += entries * file->expected_rate;
}

static double rate_of(const totals *sum)
{
    return sum->entries > 0 ? sum->wasted_reads / sum->entries : 0;
}

static void measure_file(void *context, const siftkv_file_info *file)
{
    drawing *picture = context;
    add_file(&picture->runs[file->run], file);
    picture->filed_count += file->entry_count;
    picture->expiring_count += file->expiring_count;
    picture->fuse_file_count += file->filtering == SIFTKV_FILTER_FUSE;
    picture->prefix_size = picture->prefix_size > 0 ? picture->prefix_size : file->prefix_size;
    picture->prefix_file_count +=
        file->prefix_size > 0 && file->prefix_size == picture->prefix_size;
    picture->largest_run = fmax(picture->largest_run, picture->runs[file->run].entries);
}

static void print_bar(const drawing *picture, double start, double size, const char *cell)
{
    double scale = BAR_WIDTH / fmax(picture->largest_run, 1);
    long first = lround(fmin(start * scale, BAR_WIDTH - 1));
    long end = lround((start + size) * scale);
    for (long i = 0; i < BAR_WIDTH; i++) {
        print_text(i == first || (i > first && i < end) ? cell : " ");
    }
}

static void print_row(const drawing *picture, const totals *sum, const char *cell)
{
    double rate = rate_of(sum);
    print_style(rate < 0.02 ? STYLE_GREEN : rate < 0.2 ? STYLE_YELLOW : STYLE_RED);
    print_bar(picture, picture->drawn, sum->entries, cell);
    print_style(STYLE_PLAIN);
    print(" %13s %10s", grouped((uint64_t)sum->entries).text,
          in_units((uint64_t)sum->disk_bytes).text);
    if (sum->filter_bits > 0) {
        print(" %6.1f %8.3f%%\n", sum->filter_bits / sum->entries, 100 * rate);
    } else {
        print(" %16s\n", "no filter");
    }
}

static void draw_run(drawing *picture, const char *label, const totals *sum)
{
    picture->drawn = 0;
    print_style(STYLE_BOLD);
    print("%-14s", label);
    print_style(STYLE_PLAIN);
    print_row(picture, sum, picture->unicode ? "\u2588" : "#");
}

static phrase run_label(uint64_t first, uint64_t last)
{
    phrase label;
    const int size =
        snprintf(label.text, sizeof label.text, "run%s %" PRIu64, first < last ? "s" : "", first);
    if (first < last) {
        snprintf(label.text + size, sizeof label.text - (size_t)size, "-%" PRIu64, last);
    }
    return label;
}

static void draw_file(void *context, const siftkv_file_info *file)
{
    drawing *picture = context;
    if (file->run >= picture->next_run) {
        picture->next_run = file->run + 1;
        draw_run(picture, run_label(file->run, file->run).text, &picture->runs[file->run]);
    }
    totals own = {0};
    add_file(&own, file);
    print(" %-13s", file->name);
    print_row(picture, &own, picture->unicode ? "\u2500" : "-");
    picture->drawn += own.entries;
}

/* If even the runs are too many, the newest, which are the smallest, share the first row. */
static void draw_runs_alone(drawing *picture, uint64_t run_count)
{
    const uint64_t shared_count = run_count > MAX_ROW_COUNT ? run_count - MAX_ROW_COUNT + 1 : 1;
    totals newest = {0};
    for (const totals *run = picture->runs; run < picture->runs + shared_count; run++) {
        newest.entries += run->entries;
        newest.disk_bytes += run->disk_bytes;
        newest.filter_bits += run->filter_bits;
        newest.wasted_reads += run->wasted_reads;
    }
    draw_run(picture, run_label(0, shared_count - 1).text, &newest);
    for (uint64_t run = shared_count; run < run_count; run++) {
        draw_run(picture, run_label(run, run).text, &picture->runs[run]);
    }
}

static outcome draw_runs(siftkv *db, drawing *picture, const siftkv_stats *stats)
{
    print_style(STYLE_DIM);
    print("%-*s %13s %10s %6s %9s\n", 14 + BAR_WIDTH, "newest first", "entries", "on disk",
          "filter", "false");
    print("%*s %6s %9s\n", 14 + BAR_WIDTH + 25, "", "bits", "positives");
    print_style(STYLE_PLAIN);
    if (stats->run_count + stats->file_count <= MAX_ROW_COUNT) {
        RETURN_IF_FAILED(check(siftkv_list_files(db, draw_file, picture)));
    } else {
        draw_runs_alone(picture, stats->run_count);
    }
    double reads = 0;
    for (uint64_t run = 0; run < stats->run_count; run++) {
        reads += rate_of(&picture->runs[run]);
    }
    print("A miss within the range of every run is expected to read %.4f blocks.\n", reads);
    return DONE;
}

static void print_features(const drawing *picture, uint64_t file_count)
{
    const phrase files = counted(file_count, "file");
    if (picture->fuse_file_count > 0) {
        print("The filter is a fuse in %s of %s.\n", grouped(picture->fuse_file_count).text,
              files.text);
    }
    if (picture->prefix_file_count > 0) {
        print("The filter holds prefixes of %s in %s of %s.\n",
              counted(picture->prefix_size, "byte").text, grouped(picture->prefix_file_count).text,
              files.text);
    }
    if (picture->expiring_count > 0) {
        print("Entries with an expiry in the runs: %s.\n", grouped(picture->expiring_count).text);
    }
}

static void print_sizes(const siftkv_stats *stats)
{
    for (size_t i = 0; i < SIZE_FIELD_COUNT; i++) {
        uint64_t value = field_value(stats, i);
        print("%-20s %14" PRIu64, fields[i].name, value);
        if (strstr(fields[i].name, "bytes") != NULL && value >= 1024) {
            print("  %s", in_units(value).text);
        }
        print_text("\n");
    }
}

static outcome draw_store(siftkv *db, drawing *picture, const siftkv_stats *stats)
{
    RETURN_IF_FAILED(check(siftkv_list_files(db, measure_file, picture)));
    if (stats->run_count > 0) {
        RETURN_IF_FAILED(draw_runs(db, picture, stats));
        print_features(picture, stats->file_count);
    }
    if (stats->entry_count > picture->filed_count) {
        const uint64_t count = stats->entry_count - picture->filed_count;
        print("%s %s still in the log, and so in no run.\n", grouped(count).text,
              count == 1 ? "entry is" : "entries are");
    }
    print_text(stats->entry_count > 0 ? "\n" : "");
    print_sizes(stats);
    return DONE;
}

static outcome print_picture(siftkv *db, const siftkv_stats *stats)
{
    /* A read-only handle does not change, so the runs are the ones that were counted. */
    drawing picture = {.runs = calloc(stats->run_count + 1, sizeof(totals)),
                       .unicode = terminal_has_unicode()};
    outcome result = picture.runs != NULL ? draw_store(db, &picture, stats) : FAIL("out of memory");
    free(picture.runs);
    return result;
}

static outcome show_stats(siftkv *db, const arguments *given)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    RETURN_IF_FAILED(check(siftkv_read_stats(db, &stats)));
    return option_given(given, "json") ? print_json(db, &stats) : print_picture(db, &stats);
}

const command stats_command = {
    .name = "stats",
    .operands = {"STORE"},
    .summary = "Draw the runs and their filters, and list the sizes",
    .description =
        "Shows each sorted run, and its files if they fit the screen, with the filter's bits a key "
        "and its expected rate of false positives. Entries include old versions and deletions "
        "until they are compacted. compaction_due_bytes is about what compaction has yet to read, "
        "and room_bytes about what puts may still add before the disk counts as full. --json has "
        "every file, and also the counters, which start at "
        "zero in each process; has --stats shows them for real work.\n",
    .options = {{.name = "json", .help = "Print one JSON object, for programs."}},
    .examples = {"siftkv stats seen.db", "siftkv stats seen.db --json | jq .disk_bytes"},
    .use = STORE_READ,
    .work = show_stats,
};
