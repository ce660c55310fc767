#include "bench/data/user_keys.h"

#include "bench/harness/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LINE_BYTES = SIFTKV_MAX_KEY_SIZE + 5, /* with a byte-order mark, a CR and one byte too many */
    TAIL_BYTES = 4,
    MAX_LOOKALIKES = 2 * 1000 * 1000,
    LOOKALIKES_A_KEY = 8
};

static siftkv_slice without_mark(siftkv_slice line, const char *path)
{
    if (starts_with(line, siftkv_text("\xFF\xFE")) || starts_with(line, siftkv_text("\xFE\xFF"))) {
        die("%s is UTF-16; convert it with iconv -f UTF-16 -t UTF-8", path);
    }
    if (starts_with(line, siftkv_text("\x1F\x8B"))) {
        die("%s is compressed; pipe it through zcat into --keys-from -", path);
    }
    const size_t skipped = starts_with(line, siftkv_text("\xEF\xBB\xBF")) ? 3 : 0;
    return (siftkv_slice){(const char *)line.data + skipped, line.size - skipped};
}

/* Stops at LINE_BYTES, so that a file without line ends is not read whole. */
static siftkv_slice read_line(FILE *file, char *bytes)
{
    size_t size = 0;
    for (int byte; size < LINE_BYTES && (byte = getc_unlocked(file)) != EOF && byte != '\n';) {
        bytes[size++] = (char)byte;
    }
    const bool has_return = size > 0 && size < LINE_BYTES && bytes[size - 1] == '\r';
    return (siftkv_slice){bytes, size - has_return};
}

key_list read_lines(const char *path)
{
    FILE *const file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (file == NULL) {
        die("%s: %s", path, strerror(errno));
    }
    key_list lines = {0};
    char *const bytes = allocate(LINE_BYTES, 1);
    for (size_t number = 1; !feof(file); number++) {
        siftkv_slice line = read_line(file, bytes);
        if (ferror(file)) {
            die("%s: %s", path, strerror(errno));
        }
        line = number == 1 ? without_mark(line, path) : line;
        if (line.size > SIFTKV_MAX_KEY_SIZE) {
            die("%s: line %zu is longer than a key's %zu bytes", path, number, SIFTKV_MAX_KEY_SIZE);
        }
        if (line.size > 0) {
            key_list_add(&lines, line);
        }
    }
    free(bytes);
    fclose(file);
    key_list_sort(&lines);
    if (lines.count / 2 < MIN_KEYS) {
        die("%s has %zu distinct lines, and %d are needed", path, lines.count, 2 * MIN_KEYS);
    }
    key_list_shuffle(&lines);
    return lines;
}

key_set *keys_from_lines(const key_list *lines, uint64_t max_count)
{
    const uint64_t stored_count = smaller(lines->count / 2, max_count);
    key_list stored = {0}, absent = {0};
    for (size_t i = 0; i < lines->count; i++) {
        key_list_add(i < stored_count ? &stored : &absent, lines->keys[i]);
    }
    return key_set_listed(stored, absent);
}

static key_list sample_store(siftkv *db, uint64_t max_count)
{
    siftkv_stats stats = SIFTKV_STATS_INIT;
    must(siftkv_read_stats(db, &stats));
    const uint64_t stride = larger((stats.entry_count + max_count - 1) / max_count, 1);
    siftkv_cursor *cursor;
    must(siftkv_cursor_open(db, NULL, NULL, &cursor));
    key_list sample = {0};
    siftkv_slice key;
    for (uint64_t i = 0; must(siftkv_cursor_next(cursor, &key, NULL)) == SIFTKV_OK; i++) {
        if (i % stride == 0 && key.size > 0) {
            key_list_add(&sample, key);
        }
        if (i % (1 << 20) == 0) {
            show_progress("Reading the store's keys: %.0f%%",
                          100 * share(i, larger(stats.entry_count, 1)));
        }
    }
    siftkv_cursor_close(cursor);
    return sample;
}

/* Stored keys whose last bytes come from the same places in other stored keys, so that they keep
 * their length and alphabet. With `extend`, those bytes are appended instead. */
static key_list make_lookalikes(const key_list *sample, size_t count, bool extend)
{
    key_list made = {0};
    char *const bytes = allocate(SIFTKV_MAX_KEY_SIZE + TAIL_BYTES, 1);
    for (size_t i = 0; i < count; i++) {
        const siftkv_slice base = sample->keys[scramble(i) % sample->count];
        memcpy(bytes, base.data, base.size);
        const size_t size = smaller(base.size + (extend ? TAIL_BYTES : 0), SIFTKV_MAX_KEY_SIZE);
        for (size_t back = 1; back <= smaller(TAIL_BYTES, size); back++) {
            const siftkv_slice donor = sample->keys[scramble(scramble(i) + back) % sample->count];
            bytes[size - back] = ((const char *)donor.data)[donor.size - smaller(back, donor.size)];
        }
        key_list_add(&made, (siftkv_slice){bytes, size});
    }
    free(bytes);
    key_list_sort(&made);
    return made;
}

/* A cursor decides what is absent, because it shares no filter with the lookups under test. */
static void keep_absent(siftkv *db, key_list *sorted)
{
    siftkv_cursor *cursor;
    must(siftkv_cursor_open(db, NULL, NULL, &cursor));
    siftkv_slice stored;
    bool more = must(siftkv_cursor_next(cursor, &stored, NULL)) == SIFTKV_OK;
    size_t kept = 0;
    for (size_t i = 0; i < sorted->count; i++) {
        while (more && compare_keys(stored, sorted->keys[i]) < 0) {
            more = must(siftkv_cursor_next(cursor, &stored, NULL)) == SIFTKV_OK;
        }
        if (more && compare_keys(stored, sorted->keys[i]) != 0) {
            sorted->keys[kept++] = sorted->keys[i];
        }
    }
    sorted->count = kept;
    siftkv_cursor_close(cursor);
}

key_set *keys_from_store(const char *path, uint64_t max_count)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    siftkv *db;
    must(siftkv_open(path, &options, &db));
    key_list sample = sample_store(db, max_count);
    if (sample.count < MIN_KEYS) {
        die("%s gave %zu keys, and %d are needed", path, sample.count, MIN_KEYS);
    }
    show_progress("Making absent keys");
    const size_t wanted = smaller(LOOKALIKES_A_KEY * sample.count, MAX_LOOKALIKES);
    key_list absent = make_lookalikes(&sample, wanted, false);
    keep_absent(db, &absent);
    if (absent.count < wanted / LOOKALIKES_A_KEY) { /* counters, say, leave no gaps */
        key_list_free(&absent);
        absent = make_lookalikes(&sample, wanted, true);
        keep_absent(db, &absent);
    }
    must(siftkv_close(db));
    key_list_shuffle(&sample);
    key_list_shuffle(&absent);
    return key_set_listed(sample, absent);
}
