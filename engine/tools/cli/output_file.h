/* dedup --output: appends records to a file and remembers their keys, as one step.
 *
 * A kill can come between any two system calls, or in the middle of a write. So each batch goes
 * first to a journal in the store's directory, then to the file and then to the store, and after
 * that the journal is emptied. The next run finishes a batch of which the file has any part, and
 * forgets any other. The file only grows, so whoever follows it also sees each record once.
 *
 * Only the end of a run is synced, so this holds when the process dies and not in a power cut. */
#ifndef SIFTKV_CLI_OUTPUT_FILE_H
#define SIFTKV_CLI_OUTPUT_FILE_H

#include "io/messages.h"

#include <siftkv/siftkv.h>

/* Records as they are to stand in the file, and the entries by which the store will know them. */
typedef struct {
    siftkv_slice text;
    const siftkv_slice *keys, *values;
    size_t count;
    uint64_t expires_at_ms;
} output_batch;

/* All private. */
typedef struct {
    siftkv *db;
    const char *name;
    char *real_path, *journal_path;
    int descriptor, journal;
    bool journal_is_empty; /* or holds nothing that is needed */
    siftkv_buffer header, journal_bytes, text;
} output_file;

/* Creates the file if need be, and finishes what an earlier run left. `db` is an exclusive handle
 * of the store at `store_path`. Close the file even if this fails. */
outcome output_file_open(output_file *file, const char *path, siftkv *db, const char *store_path,
                         const char *input_path);

/* Adds a line to the header, which is written with the first batch, and only to an empty file. */
outcome output_file_add_header(output_file *file, siftkv_slice line);

/* Appends the text and writes `entries`, which holds the keys and values of `batch`. After a
 * failure the file must be closed. */
outcome output_file_commit(output_file *file, output_batch batch, const siftkv_batch *entries);

/* Syncs the file, so call it before the store is closed and synced. */
outcome output_file_close(output_file *file);

#endif
