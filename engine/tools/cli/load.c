#include "commands.h"
#include "io/progress.h"
#include "lists.h"
#include "store.h"

typedef struct {
    siftkv_loader *loader;
    const char *at_stake; /* the store's name, if the load would replace keys */
    uint64_t line_count, entry_count;
} load_job;

static outcome add_batch(void *context, const record_batch *batch)
{
    const load_job *job = context;
    for (size_t i = 0; i < batch->count; i++) {
        RETURN_IF_FAILED(
            check_adding(siftkv_loader_add(job->loader, batch->keys[i], batch->values[i])));
    }
    return DONE;
}

static outcome add_file(load_job *job, const arguments *given, const char *path)
{
    list file = {.path = path,
                 .sink = {.take = add_batch, .context = job},
                 .keeps_values = true,
                 .insists_on_format = true,
                 .at_stake = job->at_stake};
    RETURN_IF_FAILED(read_list(&file, given));
    if (option_given(given, "replace")) {
        RETURN_IF_FAILED(refuse_if_empty(&file, given, given->operands[0]));
    }
    warn_of_likelier_format(&file);
    job->line_count += file.line_count;
    job->entry_count += file.key_count;
    return DONE;
}

static outcome fill_and_commit(load_job *job, siftkv *db, const arguments *given)
{
    const bool replace = option_given(given, "replace");
    job->at_stake = replace && !store_is_empty(db) ? given->operands[0] : NULL;
    RETURN_IF_FAILED(check_adding(
        siftkv_loader_open(db, replace ? SIFTKV_LOAD_REPLACE : SIFTKV_LOAD_MERGE, &job->loader)));
    char *const *path = given->operands + 1;
    do {
        RETURN_IF_FAILED(add_file(job, given, *path));
    } while (*path != NULL && *++path != NULL);
    progress_start("Storing");
    RETURN_IF_FAILED(check_adding(siftkv_loader_commit(job->loader)));
    if (!option_given(given, "quiet")) {
        uint64_t key_count = siftkv_loader_key_count(job->loader);
        note("%s read, %s stored, %s", counted(job->line_count, "line").text,
             counted(key_count, "key").text,
             counted(job->entry_count - key_count, "duplicate").text);
    }
    return DONE;
}

static outcome load(siftkv *db, const arguments *given)
{
    load_job job = {0};
    outcome result = fill_and_commit(&job, db, given);
    siftkv_loader_close(job.loader);
    return result;
}

const command load_command = {
    .name = "load",
    .operands = {"STORE", "[FILE]..."},
    .summary = "Load lists, tables or a dump, all or nothing",
    .description =
        "Creates the store if need be. The input may be compressed, in any order and of any size, "
        "and of equal keys the last wins. Several files make one load, and each has its own "
        "header. A load that fails or is stopped leaves the store as it was.\n",
    .options =
        {
            {.name = "format",
             .value = "F",
             .choices = load_format_names,
             .help = "lines, the default, has a key on each line and stores empty values. jsonl "
                     "stores each line as the value. hosts is a hosts file, a list of domains or "
                     "||domain^ rules. mdb is from mdb_dump, and ldb from ldb dump --hex."},
            {.name = "replace", .help = "Make the input the whole contents, instead of adding it."},
            {.name = "allow-empty", .help = "Let --replace take a file with no keys."},
            {.name = "force", .help = "Let --replace take what looks like HTML or binary data."},
            HEX_KEY_OPTIONS,
            RECORD_OPTIONS,
            {.name = "no-count",
             .help = "ldb: accept input with no closing count, as from ldb scan."},
            FILE_OPTIONS,
            TTL_OPTION,
            WRITER_OPTIONS,
            {.name = "quiet", .help = "Do not report the lines read, keys stored and duplicates."},
        },
    .examples =
        {
            "siftkv load words.db /usr/share/dict/words",
            "siftkv load blocked.db hosts.gz rules.txt --format hosts --replace",
            "siftkv load users.db users.csv --format csv --key-column email",
            "siftkv load events.db events.jsonl.zst --format jsonl --key-field user.id",
            "siftkv load pwned.db pwned.txt --format csv --delimiter : --hex",
            "mdb_dump old.lmdb | siftkv load new.db --format mdb",
        },
    .use = STORE_CREATE,
    .work = load,
};
