/* import-lmdb and export-lmdb. */
#include "commands.h"
#include "io/progress.h"
#include "store.h"

#include <siftkv/lmdb.h>

typedef siftkv_status (*copy_fn)(siftkv *db, const char *path, const siftkv_lmdb_options *options,
                                 uint64_t *count);

static outcome copy(siftkv *db, const arguments *given, copy_fn run, const char *verb)
{
    siftkv_lmdb_options options = SIFTKV_LMDB_OPTIONS_INIT;
    options.database = option_text(given, "database");
    options.mode = option_given(given, "replace") ? SIFTKV_LOAD_REPLACE : SIFTKV_LOAD_MERGE;
    options.progress = progress_report;
    progress_start("Copying");
    uint64_t count = 0, dropped_expiry_count = 0;
    options.dropped_expiry_count = &dropped_expiry_count;
    const siftkv_status status = run(db, given->operands[1], &options, &count);
    if (status < 0) {
        const bool store_is_full = status == SIFTKV_NO_SPACE && run == siftkv_lmdb_import;
        return FAIL("%s%s", siftkv_lmdb_last_error(), store_is_full ? "; " NO_SPACE_ADVICE : "");
    }
    note("%s %s", verb, counted(count, "key").text);
    if (dropped_expiry_count > 0) {
        note("warning: LMDB cannot hold an expiry, and it was dropped from %s",
             counted(dropped_expiry_count, "key").text);
    }
    return DONE;
}

static outcome import_into(siftkv *db, const arguments *given)
{
    return copy(db, given, siftkv_lmdb_import, "imported");
}

static outcome export_from(siftkv *db, const arguments *given)
{
    return copy(db, given, siftkv_lmdb_export, "exported");
}

const command import_lmdb_command = {
    .name = "import-lmdb",
    .operands = {"STORE", "ENV"},
    .summary = "Copy an LMDB database into the store",
    .description = "ENV is an environment's directory or its data file, and may be in use. The "
                   "import is all or nothing. A key with several values is refused.\n",
    .options =
        {
            {.name = "database",
             .value = "NAME",
             .help = "The named database to copy. It is needed if ENV has any; '' takes the "
                     "ordinary keys beside them."},
            {.name = "replace", .help = "Drop the keys that the store had."},
            FILE_OPTIONS,
            WRITER_OPTIONS,
        },
    .examples = {"siftkv import-lmdb seen.db /var/lib/app/lmdb",
                 "siftkv import-lmdb users.db /var/lib/app/lmdb --database users"},
    .use = STORE_CREATE,
    .work = import_into,
};

const command export_lmdb_command = {
    .name = "export-lmdb",
    .operands = {"STORE", "ENV"},
    .summary = "Copy the store into an LMDB database",
    .description = "A missing ENV is created as a directory, and its map grows as needed. The "
                   "export is one transaction. A key that is empty or longer than 511 bytes is "
                   "refused, because LMDB cannot hold it.\n",
    .options =
        {
            {.name = "database",
             .value = "NAME",
             .help = "The named database to write, which is created if need be."},
            {.name = "replace", .help = "Drop the keys that the database had."},
        },
    .examples = {"siftkv export-lmdb seen.db seen.lmdb",
                 "siftkv export-lmdb users.db app.lmdb --database users --replace"},
    .use = STORE_READ,
    .work = export_from,
};
