#include "store.h"

#include "io/progress.h"

#include <dirent.h>
#include <fnmatch.h>
#include <unistd.h>

const char *const compression_names[] = {"none", "lz4", NULL};

static outcome read_file_options(const arguments *given, siftkv_options *options)
{
    static const siftkv_compression codecs[] = {SIFTKV_COMPRESSION_NONE, SIFTKV_COMPRESSION_LZ4};
    if (option_given(given, "compression")) {
        options->compression = codecs[option_choice(given, "compression")];
    }
    if (option_given(given, "bits-per-key")) {
        double bits = 0;
        RETURN_IF_FAILED(option_real(given, "bits-per-key", &bits));
        if (bits != 0 && (bits < 1 || bits > 64)) {
            return FAIL("--bits-per-key takes 1 to 64, or 0 for no filters, not %g", bits);
        }
        options->filtering = bits == 0 ? SIFTKV_FILTER_NONE : SIFTKV_FILTER_BLOOM;
        options->filter_bits_per_key = bits;
    }
    return DONE;
}

static bool is_empty(siftkv *db)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    return siftkv_read_stats(db, &stats) == SIFTKV_OK && stats.entry_count == 0;
}

static void remove_store_files(const char *path)
{
    static const char ours[] = "@(siftkv.@(manifest*|lock|receipt*)|+([0-9]).@(wal|table))";
    DIR *directory = opendir(path);
    if (directory == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        if (fnmatch(ours, entry->d_name, FNM_EXTMATCH) == 0) {
            unlinkat(dirfd(directory), entry->d_name, 0);
        }
    }
    closedir(directory);
}

outcome with_store(const arguments *given, store_use use, store_work_fn work)
{
    const char *path = given->operands[0];
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = use == STORE_READ;
    options.must_exist = true;
    RETURN_IF_FAILED(read_file_options(given, &options));

    siftkv *db;
    bool path_existed = access(path, F_OK) == 0;
    siftkv_status opened = siftkv_open(path, &options, &db);
    bool created = opened == SIFTKV_NO_STORE && use == STORE_CREATE;
    if (created) {
        options.must_exist = false;
        opened = siftkv_open(path, &options, &db);
    }
    RETURN_IF_FAILED(check(opened));

    outcome result = check(siftkv_set_progress(db, progress_report, NULL));
    if (result == DONE) {
        result = work(db, given);
    }
    if (result == FAILED && created && is_empty(db)) {
        /* Before closing, while our lock keeps other writers out. */
        remove_store_files(path);
        if (!path_existed) {
            rmdir(path);
        }
    }
    siftkv_status closed = siftkv_close(db);
    if (result != FAILED && closed != SIFTKV_OK) {
        return FAIL("the work was done, but closing the store failed: %s", siftkv_last_error());
    }
    return result;
}
