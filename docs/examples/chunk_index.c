/* The index of a backup tool that stores equal chunks of files only once.
 *
 *     chunk_index STORE USER add FILE < CHUNKS    prints the chunks that must be uploaded
 *     chunk_index STORE USER remove FILE          prints those that nothing uses any more
 *     chunk_index STORE USER count                prints how many chunks the user has
 *     chunk_index STORE USER drop                 forgets the user
 *
 * Each user has two tables, and a table is just a prefix of keys. Every part of a key ends with a
 * NUL, which no name can hold, so that "ann" is no prefix of "anna":
 *
 *     USER "chunks" CHUNK         the number of files that use the chunk
 *     USER "files" FILE CHUNK     nothing; the key says it all
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <siftkv/siftkv.h>

typedef struct {
    char bytes[8192];
    size_t size;
} key;

typedef struct {
    siftkv_slice from, to;
    siftkv_buffer end; /* the bytes of `to` */
} range;

static siftkv_status require(siftkv_status status)
{
    if (status < 0) {
        fprintf(stderr, "chunk_index: %s\n", siftkv_last_error());
        exit(EXIT_FAILURE);
    }
    return status;
}

static key within(key prefix, const char *part)
{
    const size_t size = strlen(part) + 1;
    if (size > sizeof prefix.bytes - prefix.size) {
        fputs("chunk_index: a name is too long\n", stderr);
        exit(EXIT_FAILURE);
    }
    memcpy(prefix.bytes + prefix.size, part, size);
    prefix.size += size;
    return prefix;
}

/* Makes a file use a chunk, or stop using it, and tells whether it is the first or the last to.
 *
 * The file's row and the chunk's count change in one batch, so after a crash the command can simply
 * be run again. And the batch applies only if both are still as they were read, so any number of
 * threads could do this at once, with no lock, and lose no count. */
static bool set_use(siftkv *db, const key *row, const key *counter, bool uses)
{
    const siftkv_slice row_key = {row->bytes, row->size};
    const siftkv_slice count_key = {counter->bytes, counter->size};
    const siftkv_slice nothing = {0};
    siftkv_buffer stored = {0};
    siftkv_batch *batch = NULL;
    require(siftkv_batch_new(&batch));
    bool is_first_or_last = false;
    while ((require(siftkv_get(db, row_key, &stored)) == SIFTKV_OK) != uses) {
        const bool is_counted = require(siftkv_get(db, count_key, &stored)) == SIFTKV_OK;
        const siftkv_slice old_count = {stored.data, stored.size};
        const long count = (is_counted ? strtol(stored.data, NULL, 10) : 0) + (uses ? 1 : -1);
        char digits[24];
        snprintf(digits, sizeof digits, "%ld", count);

        siftkv_batch_clear(batch);
        require(siftkv_batch_expect(batch, row_key, uses ? NULL : &nothing));
        require(siftkv_batch_expect(batch, count_key, is_counted ? &old_count : NULL));
        require(uses ? siftkv_batch_put(batch, row_key, nothing)
                     : siftkv_batch_delete(batch, row_key));
        require(count > 0 ? siftkv_batch_put(batch, count_key, siftkv_text(digits))
                          : siftkv_batch_delete(batch, count_key));
        const siftkv_status status = siftkv_write(db, batch);
        if (status != SIFTKV_CONFLICT) { /* otherwise another thread came between: read again */
            require(status);
            is_first_or_last = !is_counted || count == 0;
            break;
        }
    }
    siftkv_batch_free(batch);
    siftkv_buffer_free(&stored);
    return is_first_or_last;
}

static void change(siftkv *db, const key *file, const key *chunks, const char *chunk, bool uses)
{
    const key row = within(*file, chunk);
    const key counter = within(*chunks, chunk);
    if (set_use(db, &row, &counter, uses)) {
        puts(chunk);
    }
}

static void add_file(siftkv *db, const key *file, const key *chunks)
{
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) >= 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line) {
            change(db, file, chunks, line, true);
        }
    }
    free(line);
}

/* The keys with a prefix are the range from it to its end. Only a prefix of nothing but 0xFF bytes
 * has no end, and these have a NUL. */
static range range_of(const key *prefix)
{
    range keys = {.from = {prefix->bytes, prefix->size}};
    require(siftkv_prefix_end(keys.from, &keys.end));
    keys.to = (siftkv_slice){keys.end.data, keys.end.size};
    return keys;
}

/* A cursor sees the moment at which it was opened, so its rows can be deleted under it. */
static void remove_file(siftkv *db, const key *file, const key *chunks)
{
    range keys = range_of(file);
    siftkv_cursor *cursor = NULL;
    require(siftkv_cursor_open(db, &keys.from, &keys.to, &cursor));
    for (siftkv_slice row; require(siftkv_cursor_next(cursor, &row, NULL)) == SIFTKV_OK;) {
        change(db, file, chunks, (const char *)row.data + file->size, false);
    }
    siftkv_cursor_close(cursor);
    siftkv_buffer_free(&keys.end);
}

int main(int argument_count, char **arguments)
{
    const char *const command = argument_count > 3 ? arguments[3] : "";
    const bool adds = strcmp(command, "add") == 0;
    const bool takes_file = adds || strcmp(command, "remove") == 0;
    const bool counts = strcmp(command, "count") == 0;
    if (argument_count != 4 + takes_file ||
        !(takes_file || counts || strcmp(command, "drop") == 0)) {
        fputs("usage: chunk_index STORE USER add FILE|remove FILE|count|drop\n", stderr);
        return EXIT_FAILURE;
    }
    const key user = within((key){0}, arguments[2]);
    const key chunks = within(user, "chunks");
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = counts;
    options.must_exist = !adds;
    siftkv *db = NULL;
    require(siftkv_open(arguments[1], &options, &db));

    if (takes_file) {
        const key file = within(within(user, "files"), arguments[4]);
        (adds ? add_file : remove_file)(db, &file, &chunks);
    } else if (counts) {
        range keys = range_of(&chunks);
        uint64_t count = 0;
        require(siftkv_count(db, &keys.from, &keys.to, &count));
        printf("%llu\n", (unsigned long long)count);
        siftkv_buffer_free(&keys.end);
    } else {
        /* Both tables go at once, and none of their keys is read. */
        range keys = range_of(&user);
        require(siftkv_delete_range(db, &keys.from, &keys.to));
        siftkv_buffer_free(&keys.end);
    }
    require(siftkv_close(db));
    if (fflush(stdout) != 0 || ferror(stdout) || ferror(stdin)) {
        fputs("chunk_index: cannot read the input or write the output\n", stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
