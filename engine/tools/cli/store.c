#include "store.h"

#include "io/progress.h"
#include "io/signals.h"
#include "io/stream.h"

#include <dirent.h>
#include <fnmatch.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_CACHE_MIB = 32, MAX_MEMORY_MIB = 1 << 20 };

const char *const compression_names[] = {"none", "lz4", NULL};
const char *const filter_names[] = {"bloom", "fuse", NULL};

static outcome read_filter_options(const arguments *given, siftkv_options *options)
{
    static const siftkv_filtering kinds[] = {SIFTKV_FILTER_BLOOM, SIFTKV_FILTER_FUSE};
    if (option_given(given, "filter")) {
        options->filtering = kinds[option_choice(given, "filter")];
    }
    uint64_t prefix_size = 0;
    RETURN_IF_FAILED(option_integer(given, "prefix-size", 0, SIFTKV_MAX_KEY_SIZE, &prefix_size));
    if (option_given(given, "prefix-size")) {
        options->prefix_size = prefix_size > 0 ? prefix_size : SIFTKV_PREFIX_NONE;
    }
    double bits = 0;
    RETURN_IF_FAILED(option_real(given, "bits-per-key", &bits));
    if (bits != 0 && (bits < 1 || bits > 64)) {
        return FAIL("--bits-per-key takes 1 to 64, or 0 for no filters, not %g", bits);
    }
    /* Bits alone turn filters on, and keep the kind that the store remembers. */
    options->filter_bits_per_key = bits;
    if (bits == 0 && option_given(given, "bits-per-key")) {
        if (option_given(given, "filter") || prefix_size > 0) {
            return FAIL("--bits-per-key 0 turns filters off, so it cannot go with --%s",
                        prefix_size > 0 ? "prefix-size" : "filter");
        }
        options->filtering = SIFTKV_FILTER_NONE;
    }
    return DONE;
}

static outcome read_store_options(const arguments *given, siftkv_options *options)
{
    static const siftkv_compression codecs[] = {SIFTKV_COMPRESSION_NONE, SIFTKV_COMPRESSION_LZ4};
    if (option_given(given, "compression")) {
        options->compression = codecs[option_choice(given, "compression")];
    }
    uint64_t cache_mib = DEFAULT_CACHE_MIB;
    RETURN_IF_FAILED(option_integer(given, "cache-mib", 0, MAX_MEMORY_MIB, &cache_mib));
    options->cache_bytes = cache_mib << 20;
    uint64_t budget_mib = 0;
    RETURN_IF_FAILED(option_integer(given, "filter-budget-mib", 0, MAX_MEMORY_MIB, &budget_mib));
    options->filter_budget_bytes = budget_mib << 20;
    RETURN_IF_FAILED(option_duration(given, "ttl", &options->ttl_ms));
    return read_filter_options(given, options);
}

outcome check_adding(siftkv_status status)
{
    return status == SIFTKV_NO_SPACE ? FAIL("%s; " NO_SPACE_ADVICE, siftkv_last_error())
                                     : check(status);
}

bool store_is_empty(siftkv *db)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    return siftkv_read_stats(db, &stats) == SIFTKV_OK && stats.entry_count == 0;
}

outcome lock_wait_start(lock_wait *wait, const arguments *given)
{
    uint64_t duration_ms = 0;
    RETURN_IF_FAILED(option_duration(given, "wait", &duration_ms));
    wait->deadline_ms = monotonic_ms() + duration_ms;
    return DONE;
}

bool lock_wait_again(const lock_wait *wait, siftkv_status status)
{
    const int pause_ms = 10;
    if (status != SIFTKV_LOCKED || monotonic_ms() >= wait->deadline_ms) {
        return false;
    }
    poll(NULL, 0, pause_ms);
    return !stop_requested();
}

outcome refuse_locked(const arguments *given)
{
    const bool may_share = given->command->use == STORE_OWN && !option_given(given, "output");
    /* After its last semicolon the library's message has advice, which is for programs. */
    const char *cause = siftkv_last_error(), *advice = strrchr(cause, ';');
    const size_t cause_size = advice != NULL ? (size_t)(advice - cause) : strlen(cause);
    return FAIL("%.*s; %s%s", (int)cause_size, cause,
                option_given(given, "wait") ? "give --wait a longer time"
                                            : "pass --wait 5m to wait for it",
                option_given(given, "shared") ? ", or start that writer with --shared too"
                : may_share                   ? ", or start both with --shared"
                                              : "");
}

static void remove_matching(DIR *directory, const char *pattern)
{
    rewinddir(directory);
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        if (fnmatch(pattern, entry->d_name, FNM_EXTMATCH) == 0) {
            unlinkat(dirfd(directory), entry->d_name, 0);
        }
    }
}

/* Call it before closing, while the handle keeps other writers out. The manifest outlasts the data,
 * so that another writer finds a locked store and not a damaged one. The lock file goes last, since
 * a writer that heeds only that file may start a new store the moment it is gone. After that we
 * remove at most the directory, which fails unless it is empty. */
static void remove_new_store(const char *path, bool with_directory)
{
    DIR *directory = opendir(path);
    if (directory == NULL) {
        return;
    }
    if (faccessat(dirfd(directory), OUTPUT_JOURNAL_NAME, F_OK, 0) == 0) {
        closedir(directory); /* the next run needs the store, to finish that batch */
        return;
    }
    remove_matching(directory, "@(siftkv.receipt*|+([0-9]).@(wal|table))");
    remove_matching(directory, "siftkv.manifest*");
    unlinkat(dirfd(directory), "siftkv.lock", 0);
    closedir(directory);
    if (with_directory) {
        rmdir(path);
    }
}

typedef struct {
    siftkv *db;
    bool removable, created_directory; /* removable: we made it, and nobody else can be in it */
} opened_store;

static siftkv_status open_exclusive(const char *path, siftkv_options options, opened_store *store)
{
    const bool may_create = !options.must_exist;
    store->created_directory = access(path, F_OK) != 0;
    options.must_exist = true;
    const siftkv_status status = siftkv_open(path, &options, &store->db);
    store->removable = status == SIFTKV_NO_STORE && may_create;
    options.must_exist = false;
    return store->removable ? siftkv_open(path, &options, &store->db) : status;
}

/* The open may wait for a process that was stopped in the middle of a write. */
static siftkv_status open_shared(const char *path, siftkv_options options, opened_store *store)
{
    store->removable = false;
    options.flags = SIFTKV_SHARED;
    signals_stop_at_once(true);
    const siftkv_status status = siftkv_open(path, &options, &store->db);
    signals_stop_at_once(false);
    return status;
}

static siftkv_status open_once(const arguments *given, store_use use, siftkv_options options,
                               opened_store *store)
{
    const char *path = given->operands[0];
    if (option_given(given, "shared")) {
        return open_shared(path, options, store);
    }
    const siftkv_status status = open_exclusive(path, options, store);
    return status == SIFTKV_LOCKED && use != STORE_OWN ? open_shared(path, options, store) : status;
}

/* A hit through a mapping needs no system call. But a cold one reads far more than its block, which
 * is wasted unless most of the store will be read anyway, and can stay in memory. */
static bool is_worth_mapping(siftkv *db, const arguments *given)
{
    const char *path = given->operands[1];
    const uint64_t memory_bytes =
        (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    siftkv_stats stats = SIFTKV_STATS_INIT;
    struct stat file;
    return !option_given(given, "cache-mib") && !option_given(given, "filter-budget-mib") &&
           (is_standard_input(path) ? fstat(STDIN_FILENO, &file) : stat(path, &file)) == 0 &&
           siftkv_read_stats(db, &stats) == SIFTKV_OK &&
           stats.disk_bytes > DEFAULT_CACHE_MIB << 20 && stats.disk_bytes <= memory_bytes / 4 &&
           (uint64_t)file.st_size >= stats.disk_bytes / 2;
}

static outcome open_store(const arguments *given, store_use use, opened_store *store)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = use == STORE_READ || use == STORE_SIFT;
    options.must_exist = use != STORE_CREATE && use != STORE_OWN;
    RETURN_IF_FAILED(read_store_options(given, &options));
    lock_wait wait;
    RETURN_IF_FAILED(lock_wait_start(&wait, given));
    /* Another command's failed first load may take the directory away while we open it. That is an
     * IO_ERROR, and unlike the lasting ones it is gone at the next try. */
    int spare_try_count = options.must_exist ? 0 : 8;
    siftkv_status status;
    do {
        status = open_once(given, use, options, store);
    } while ((status == SIFTKV_IO_ERROR && spare_try_count-- > 0) ||
             lock_wait_again(&wait, status));
    if (status == SIFTKV_OK && use == STORE_SIFT && is_worth_mapping(store->db, given)) {
        siftkv_close(store->db);
        signals_report_bus_error();
        options.access = SIFTKV_ACCESS_MMAP;
        status = open_once(given, use, options, store);
    }
    return status == SIFTKV_LOCKED ? refuse_locked(given) : check(status);
}

outcome with_store(const arguments *given, store_use use, store_work_fn work)
{
    opened_store store;
    RETURN_IF_FAILED(open_store(given, use, &store));
    siftkv *db = store.db;
    outcome result = check(siftkv_set_progress(db, progress_report, NULL));
    if (result == DONE) {
        result = work(db, given);
    }
    if (result == FAILED && store.removable && store_is_empty(db)) {
        remove_new_store(given->operands[0], store.created_directory);
    }
    siftkv_status closed = stop_requested() ? siftkv_close_quickly(db) : siftkv_close(db);
    if (result != FAILED && closed != SIFTKV_OK) {
        return FAIL("the work was done, but closing the store failed: %s", siftkv_last_error());
    }
    return result;
}
