#include "bench/data/user_keys.h"

#include "bench/harness/support.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* A key in hex, with a byte-order mark, a CR and one byte too many */
    LINE_BYTES = 2 * SIFTKV_MAX_KEY_SIZE + 6,
    TAIL_BYTES = 4,
    MAX_LOOKALIKES = 2 * 1000 * 1000,
    LOOKALIKES_A_KEY = 8
};

static siftkv_slice without_mark(siftkv_slice line, const char *path)
{
    if (starts_with(line, siftkv_text("\xFF\xFE")) || starts_with(line, siftkv_text("\xFE\xFF"))) {
        die("%s is UTF-16; convert it with iconv -f UTF-16 -t UTF-8", path);
    }
    static const struct {
        const char *magic, *unpacker;
    } archives[] = {{"\x1F\x8B", "zcat"},  {"(\xB5/\xFD", "zstdcat"}, {"P*M\x18", "zstdcat"},
                    {"\3757zXZ", "xzcat"}, {"\x04\"M\x18", "lz4cat"}, {"PK\x03\x04", "funzip"},
                    {"BZh", "bzcat"}};
    for (size_t i = 0; i < COUNT_OF(archives); i++) {
        /* bzip2's first three bytes could be a word, but its first block has a mark too. */
        if (starts_with(line, siftkv_text(archives[i].magic)) &&
            (archives[i].magic[0] != 'B' || memmem(line.data, line.size, "1AY&SY", 6) != NULL)) {
            die("%s is compressed; pipe it through %s, and give - as its name", path,
                archives[i].unpacker);
        }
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

/* Writes the key to `bytes`, which may be where the line is. False unless it is pairs of digits. */
static bool decode_hex(siftkv_slice *line, char *bytes)
{
    const unsigned char *const digits = line->data;
    for (size_t i = 0; i < line->size; i += 2) {
        if (i + 1 == line->size || !isxdigit(digits[i]) || !isxdigit(digits[i + 1])) {
            return false;
        }
        const char pair[] = {(char)digits[i], (char)digits[i + 1], '\0'};
        bytes[i / 2] = (char)strtoul(pair, NULL, 16);
    }
    *line = (siftkv_slice){bytes, line->size / 2};
    return true;
}

key_list read_lines(const char *path, bool hex, size_t max_count)
{
    FILE *const file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (file == NULL) {
        die("%s: %s", path, strerror(errno));
    }
    key_list lines = {0};
    char *const bytes = allocate(LINE_BYTES, 1);
    for (size_t number = 1; !feof(file) && lines.count < max_count; number++) {
        siftkv_slice line = read_line(file, bytes);
        if (ferror(file)) {
            die("%s: %s", path, strerror(errno));
        }
        line = number == 1 ? without_mark(line, path) : line;
        if (number == 1 && (feof(file) || line.size > SIFTKV_MAX_KEY_SIZE) &&
            memchr(line.data, '\r', line.size) != NULL) {
            die("%s has lines that end in CR alone; convert it with tr '\\r' '\\n'", path);
        }
        if (line.size > (hex ? 2 : 1) * SIFTKV_MAX_KEY_SIZE) {
            die("%s: line %zu is longer than a key's %zu bytes", path, number, SIFTKV_MAX_KEY_SIZE);
        }
        if (hex && !decode_hex(&line, bytes)) {
            die("%s: line %zu is not pairs of hex digits, which --hex-keys asks for", path, number);
        }
        if (line.size > 0) {
            key_list_add(&lines, line);
        }
    }
    free(bytes);
    fclose(file);
    if (lines.count == 0) {
        die("%s has no keys in it", path);
    }
    return lines;
}

key_set *keys_from_lines(const char *path, const key_list *lines, uint64_t max_count)
{
    key_list stored = {0}, absent = {0};
    for (size_t i = 0; i < lines->count; i++) {
        key_list_add(i < max_count ? &stored : &absent, lines->keys[i]);
    }
    return key_set_listed(text_of("lines of %s", path), stored, absent);
}

/* The oldest run comes last. */
static void note_bits(void *context, const siftkv_file_info *file)
{
    store_facts *const facts = context;
    facts->bits_per_key = file->filter_bits_per_key;
    facts->unfiltered_file_count += file->filtering == SIFTKV_FILTER_NONE;
}

static key_list sample_store(siftkv *db, uint64_t max_count, const key_list *queries,
                             store_facts *facts)
{
    key_list asked = {0}, sample = {0};
    for (size_t i = 0; i < queries->count; i++) {
        key_list_add(&asked, queries->keys[i]);
    }
    key_list_sort(&asked);
    siftkv_stats stats = SIFTKV_STATS_INIT;
    must(siftkv_read_stats(db, &stats));
    const uint64_t stride = larger((stats.entry_count + max_count - 1) / max_count, 1);
    siftkv_cursor *cursor;
    must(siftkv_cursor_open(db, NULL, NULL, &cursor));
    uint64_t count = 0, value_bytes = 0;
    for (siftkv_slice key, value; must(siftkv_cursor_next(cursor, &key, &value)) == SIFTKV_OK;
         count++) {
        value_bytes += value.size;
        if (key.size > 0 && (count % stride == 0 || key_list_has(&asked, key))) {
            key_list_add(&sample, key);
        }
        if (count % (1 << 20) == 0) {
            show_progress("Reading the store's keys: %.0f%%",
                          100 * share(count, larger(stats.entry_count, 1)));
        }
    }
    siftkv_cursor_close(cursor);
    key_list_free(&asked);
    *facts = (store_facts){.key_count = count, .mean_value_size = value_bytes / larger(count, 1)};
    must(siftkv_list_files(db, note_bits, facts));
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

static key_list make_absent(siftkv *db, const key_list *sample)
{
    show_progress("Making absent keys");
    const size_t wanted = smaller(LOOKALIKES_A_KEY * sample->count, MAX_LOOKALIKES);
    key_list absent = make_lookalikes(sample, wanted, false);
    keep_absent(db, &absent);
    if (absent.count < wanted / LOOKALIKES_A_KEY) { /* counters, say, leave no gaps */
        key_list_free(&absent);
        absent = make_lookalikes(sample, wanted, true);
        keep_absent(db, &absent);
    }
    key_list_shuffle(&absent);
    return absent;
}

key_set *keys_from_store(const char *path, uint64_t max_count, const key_list *queries,
                         store_facts *facts)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = true;
    siftkv *db;
    must(siftkv_open(path, &options, &db));
    key_list sample = sample_store(db, max_count, queries, facts);
    if (sample.count < MIN_KEYS) {
        die("%s gave %zu keys, and %d are needed", path, sample.count, MIN_KEYS);
    }
    const key_list absent = queries->count == 0 ? make_absent(db, &sample) : (key_list){0};
    must(siftkv_close(db));
    key_list_shuffle(&sample);
    return key_set_listed(text_of("keys copied from %s", path), sample, absent);
}

bool *answers_to(const key_list *queries, key_set *set)
{
    bool *const stored = allocate(queries->count, sizeof *stored);
    for (size_t i = 0; i < queries->count; i++) {
        stored[i] = key_list_has(key_set_sorted(set), queries->keys[i]);
        set->longest_size = larger(set->longest_size, queries->keys[i].size);
    }
    return stored;
}
