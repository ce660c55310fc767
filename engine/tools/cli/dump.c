#include "commands.h"
#include "io/output.h"
#include "io/progress.h"

#include <inttypes.h>

typedef enum { FORMAT_MDB, FORMAT_LDB } format;
static const char *const format_names[] = {"mdb", "ldb", NULL};

enum { ENTRIES_PER_REPORT = 1024, LMDB_MAX_KEY_SIZE = 511, LMDB_ENTRY_OVERHEAD = 16 };

typedef struct {
    uint64_t count, bytes, unfit_count, expiring_count;
} tally;

typedef void (*entry_fn)(siftkv_slice key, siftkv_slice value);

static void print_nothing(siftkv_slice key, siftkv_slice value)
{
    (void)key, (void)value;
}

static void print_mdb_entry(siftkv_slice key, siftkv_slice value)
{
    print_text(" ");
    print_hex(key, false);
    print_text("\n ");
    print_hex(value, false);
    print_text("\n");
}

static void print_ldb_entry(siftkv_slice key, siftkv_slice value)
{
    print_text("0x");
    print_hex(key, true);
    print_text(" ==> 0x");
    print_hex(value, true);
    print_text("\n");
}

static outcome walk(siftkv_cursor *cursor, uint64_t expected_count, entry_fn print_entry,
                    tally *seen)
{
    outcome more;
    for (siftkv_slice key, value;
         (more = check(siftkv_cursor_next(cursor, &key, &value))) == DONE;) {
        print_entry(key, value);
        seen->bytes += key.size + value.size;
        seen->unfit_count += key.size == 0 || key.size > LMDB_MAX_KEY_SIZE;
        seen->expiring_count += siftkv_cursor_expiry(cursor) != SIFTKV_NEVER;
        if (++seen->count % ENTRIES_PER_REPORT == 0) {
            progress_report(NULL, seen->count, expected_count);
        }
        RETURN_IF_FAILED(output_state());
    }
    return more;
}

static outcome print_all(siftkv *db, const char *label, entry_fn print_entry, tally *seen)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    siftkv_cursor *cursor;
    RETURN_IF_FAILED(check(siftkv_read_stats(db, &stats)));
    RETURN_IF_FAILED(check(siftkv_cursor_open(db, NULL, NULL, &cursor)));
    *seen = (tally){0};
    progress_start(label);
    outcome result = walk(cursor, stats.entry_count, print_entry, seen);
    siftkv_cursor_close(cursor);
    return result;
}

/* mdb_load cannot grow its map, and LMDB's pages may be as little as a quarter full. */
static uint64_t generous_map_size(const tally *seen)
{
    const uint64_t step = (uint64_t)64 << 20;
    uint64_t needed = 4 * (seen->bytes + LMDB_ENTRY_OVERHEAD * seen->count);
    return (needed / step + 2) * step;
}

static outcome dump_mdb(siftkv *db, tally *seen)
{
    /* The size on disk says too little, since files are compressed. */
    RETURN_IF_FAILED(print_all(db, "Measuring", print_nothing, seen));
    if (seen->unfit_count > 0) {
        note("mdb_load will not take this dump, because of %s outside LMDB's 1 to %d bytes; "
             "siftkv load will",
             counted(seen->unfit_count, "key").text, LMDB_MAX_KEY_SIZE);
    }
    print("VERSION=3\nformat=bytevalue\ntype=btree\nmapsize=%" PRIu64 "\nHEADER=END\n",
          generous_map_size(seen));
    RETURN_IF_FAILED(print_all(db, "Dumping", print_mdb_entry, seen));
    print_text("DATA=END\n");
    return DONE;
}

static outcome dump_ldb(siftkv *db, tally *seen)
{
    RETURN_IF_FAILED(print_all(db, "Dumping", print_ldb_entry, seen));
    print("Keys in range: %" PRIu64 "\n", seen->count);
    return DONE;
}

static outcome dump(siftkv *db, const arguments *given)
{
    tally seen;
    RETURN_IF_FAILED(
        (option_choice(given, "format") == FORMAT_MDB ? dump_mdb : dump_ldb)(db, &seen));
    RETURN_IF_FAILED(output_flush());
    if (seen.expiring_count > 0) {
        note("warning: a dump cannot hold an expiry, and it was dropped from %s; siftkv backup "
             "keeps it",
             counted(seen.expiring_count, "key").text);
    }
    return DONE;
}

const command dump_command = {
    .name = "dump",
    .operands = {"STORE"},
    .summary = "Print the whole store for load, mdb_load or ldb",
    .description = "Both formats hold any bytes, but no expiry. The dump shows one moment, even "
                   "beside a writer, "
                   "and its last line is written only if all the rest was.\n",
    .options =
        {
            {.name = "format",
             .value = "F",
             .choices = format_names,
             .help = "mdb, the default, is LMDB's format, and ldb is RocksDB's."},
        },
    .examples =
        {
            "siftkv dump seen.db | gzip > seen.dump.gz",
            "siftkv dump seen.db | mdb_load -n seen.mdb",
            "siftkv dump seen.db --format ldb | ldb --db=rocks --create_if_missing load --hex",
        },
    .use = STORE_READ,
    .work = dump,
};
