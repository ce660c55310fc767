#include "output_file.h"

#include "formats/reader.h"
#include "store.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static outcome fail_with_errno(const char *verb, const char *path)
{
    return FAIL("cannot %s %s: %s", verb, path, strerror(errno));
}

static bool write_all(int descriptor, siftkv_slice bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        const ssize_t size = write(descriptor, (const char *)bytes.data + done, bytes.size - done);
        if (size < 0 && errno != EINTR) {
            return false;
        }
        done += size > 0 ? (size_t)size : 0;
    }
    return true;
}

/* How many bytes the file has from `offset` on, up to the size of `text`, if they are the start of
 * `text`. -1 if they differ, or cannot be read. */
static ssize_t matching_size(int descriptor, uint64_t offset, siftkv_slice text)
{
    char held[16 * 1024];
    size_t done = 0;
    for (ssize_t size = 1; size > 0 && done < text.size; done += (size_t)size) {
        const size_t wanted = text.size - done < sizeof held ? text.size - done : sizeof held;
        size = pread(descriptor, held, wanted, (off_t)(offset + done));
        if (size < 0 || memcmp(held, (const char *)text.data + done, (size_t)size) != 0) {
            return -1;
        }
    }
    return (ssize_t)done;
}

/* ---- The journal ----
 * A number is a little-endian u64, and a string is its size and its bytes. The journal holds the
 * batch's offset in the file, its expiry, the file's path with a NUL, the text, each key and its
 * value, and the CRC-32 of all that. */

typedef struct {
    uint64_t offset, expires_at_ms;
    siftkv_slice path, text;
    siftkv_slice entries; /* still encoded */
} journal_record;

static outcome put_number(siftkv_buffer *bytes, uint64_t number)
{
    number = htole64(number);
    return buffer_append(bytes, (const char *)&number, sizeof number);
}

static outcome put_string(siftkv_buffer *bytes, siftkv_slice string)
{
    RETURN_IF_FAILED(put_number(bytes, string.size));
    return buffer_append(bytes, string.data, string.size);
}

static bool take_bytes_off(siftkv_slice *rest, uint64_t size, siftkv_slice *taken)
{
    if (size > rest->size) {
        return false;
    }
    *taken = (siftkv_slice){rest->data, size};
    *rest = (siftkv_slice){(const char *)rest->data + size, rest->size - size};
    return true;
}

static bool take_number(siftkv_slice *rest, uint64_t *number)
{
    siftkv_slice bytes;
    if (!take_bytes_off(rest, sizeof *number, &bytes)) {
        return false;
    }
    memcpy(number, bytes.data, sizeof *number);
    *number = le64toh(*number);
    return true;
}

static bool take_string(siftkv_slice *rest, siftkv_slice *string)
{
    uint64_t size;
    return take_number(rest, &size) && take_bytes_off(rest, size, string);
}

static outcome write_journal(output_file *file, uint64_t offset, const output_batch *batch)
{
    siftkv_buffer *bytes = &file->journal_bytes;
    bytes->size = 0;
    RETURN_IF_FAILED(put_number(bytes, offset));
    RETURN_IF_FAILED(put_number(bytes, batch->expires_at_ms));
    RETURN_IF_FAILED(
        put_string(bytes, (siftkv_slice){file->real_path, strlen(file->real_path) + 1}));
    RETURN_IF_FAILED(put_string(bytes, batch->text));
    for (size_t i = 0; i < batch->count; i++) {
        RETURN_IF_FAILED(put_string(bytes, batch->keys[i]));
        RETURN_IF_FAILED(put_string(bytes, batch->values[i]));
    }
    RETURN_IF_FAILED(put_number(bytes, crc32_z(0, (const Bytef *)bytes->data, bytes->size)));
    if (!write_all(file->journal, buffer_slice(bytes))) {
        return fail_with_errno("write to", file->journal_path);
    }
    file->journal_is_empty = false;
    return DONE;
}

/* False for a journal that was not written to its end, and so before the file was touched. */
static bool decode_journal(siftkv_slice bytes, journal_record *last)
{
    siftkv_slice body;
    uint64_t checksum;
    if (!take_bytes_off(&bytes, bytes.size - sizeof checksum, &body) ||
        !take_number(&bytes, &checksum) || checksum != crc32_z(0, body.data, body.size) ||
        !take_number(&body, &last->offset) || !take_number(&body, &last->expires_at_ms) ||
        !take_string(&body, &last->path) || !take_string(&body, &last->text)) {
        return false;
    }
    last->entries = body;
    return memchr(last->path.data, '\0', last->path.size) != NULL;
}

static outcome read_journal(output_file *file)
{
    char bytes[16 * 1024];
    for (ssize_t size; (size = read(file->journal, bytes, sizeof bytes)) != 0;) {
        RETURN_IF_FAILED(size < 0 ? fail_with_errno("read", file->journal_path)
                                  : buffer_append(&file->journal_bytes, bytes, (size_t)size));
    }
    return DONE;
}

static outcome empty_journal(output_file *file)
{
    file->journal_is_empty = ftruncate(file->journal, 0) == 0;
    return file->journal_is_empty ? DONE : fail_with_errno("empty", file->journal_path);
}

/* ---- After a kill ---- */

/* NOTHING if the file at `descriptor` holds no part of the batch. */
static outcome finish_batch(siftkv *db, const journal_record *last, int descriptor,
                            const char *path)
{
    const ssize_t size = matching_size(descriptor, last->offset, last->text);
    if (size <= 0) {
        return NOTHING;
    }
    const siftkv_slice rest = {(const char *)last->text.data + size,
                               last->text.size - (size_t)size};
    if (!write_all(descriptor, rest) || fdatasync(descriptor) != 0) {
        return fail_with_errno("write to", path);
    }
    siftkv_slice entries = last->entries;
    for (siftkv_slice key, value; take_string(&entries, &key) && take_string(&entries, &value);) {
        RETURN_IF_FAILED(
            check_adding(siftkv_get_or_put(db, key, value, last->expires_at_ms, NULL)));
    }
    return DONE;
}

static bool ends_at(int descriptor, uint64_t offset)
{
    return lseek(descriptor, 0, SEEK_END) == (off_t)offset;
}

/* The earlier run may have had another file, such as yesterday's. */
static outcome finish_in_earlier_file(const output_file *file, const journal_record *last)
{
    const char *path = last->path.data;
    const int descriptor = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (descriptor < 0 && errno != ENOENT) {
        return fail_with_errno("finish the last records of an earlier run in", path);
    }
    const outcome result =
        descriptor < 0 ? NOTHING : finish_batch(file->db, last, descriptor, path);
    if (result == NOTHING &&
        !ends_at(descriptor < 0 ? file->descriptor : descriptor, last->offset)) {
        note(
            "warning: an earlier run ended while it appended to %s, which has since been moved or "
            "changed; the last line that it wrote may be torn, and its last records may come again",
            path);
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    return result;
}

static outcome recover(output_file *file)
{
    RETURN_IF_FAILED(read_journal(file));
    journal_record last;
    if (decode_journal(buffer_slice(&file->journal_bytes), &last)) {
        const outcome finished = finish_batch(file->db, &last, file->descriptor, file->name);
        RETURN_IF_FAILED(finished == NOTHING ? finish_in_earlier_file(file, &last) : finished);
    }
    return empty_journal(file);
}

/* ---- Opening, appending and closing ---- */

static outcome check_usable(const output_file *file, const char *input_path)
{
    struct stat target, source;
    if (fstat(file->descriptor, &target) != 0 || !S_ISREG(target.st_mode)) {
        return FAIL("--output needs a regular file, and %s is none; leave it out to print the "
                    "records",
                    file->name);
    }
    const int found =
        is_standard_input(input_path) ? fstat(STDIN_FILENO, &source) : stat(input_path, &source);
    if (found == 0 && source.st_dev == target.st_dev && source.st_ino == target.st_ino) {
        return FAIL("%s is the input too", file->name);
    }
    char start[16];
    const ssize_t size = pread(file->descriptor, start, sizeof start, 0);
    const codec *packing =
        size == sizeof start ? codec_for((siftkv_slice){start, sizeof start}) : NULL;
    if (packing != NULL) {
        return FAIL("%s is a %s archive, and --output appends plain text; name another file",
                    file->name, packing->name);
    }
    if (flock(file->descriptor, LOCK_EX | LOCK_NB) != 0) {
        return errno == EWOULDBLOCK
                   ? FAIL("another process has locked %s; give each store a file of its own",
                          file->name)
                   : fail_with_errno("lock", file->name);
    }
    return DONE;
}

outcome output_file_open(output_file *file, const char *path, siftkv *db, const char *store_path,
                         const char *input_path)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC;
    *file = (output_file){.db = db, .name = path, .descriptor = -1, .journal = -1};
    if (is_standard_input(path)) {
        return FAIL("--output needs a regular file; leave it out to print the records");
    }
    file->descriptor = open(path, flags, 0666);
    if (file->descriptor < 0) {
        return fail_with_errno("open", path);
    }
    RETURN_IF_FAILED(check_usable(file, input_path));
    file->real_path = realpath(path, NULL);
    if (file->real_path == NULL) {
        return fail_with_errno("find", path);
    }
    char *journal_path;
    if (asprintf(&journal_path, "%s/" OUTPUT_JOURNAL_NAME, store_path) < 0) {
        return FAIL("out of memory");
    }
    file->journal_path = journal_path;
    /* It holds the records, so it is no more open to others than their file is. */
    struct stat target;
    if (fstat(file->descriptor, &target) == 0) {
        file->journal = open(journal_path, flags, (target.st_mode & 0666) | 0600);
    }
    return file->journal >= 0 ? recover(file) : fail_with_errno("open", journal_path);
}

outcome output_file_add_header(output_file *file, siftkv_slice line)
{
    RETURN_IF_FAILED(buffer_append(&file->header, line.data, line.size));
    return buffer_append(&file->header, "\n", 1);
}

/* Puts in front of `*text` what it needs at `offset`: the header at the start of the file, and a
 * line end after a last line that someone else has left without one. */
static outcome add_lead(output_file *file, uint64_t offset, siftkv_slice *text)
{
    siftkv_slice lead = buffer_slice(&file->header);
    file->header.size = 0;
    if (offset > 0) {
        if (matching_size(file->descriptor, 0, lead) != (ssize_t)lead.size) {
            note("warning: %s does not start with the header of this input, so their columns may "
                 "differ",
                 file->name);
        }
        lead = siftkv_text("\n");
        lead.size = text->size > 0 && matching_size(file->descriptor, offset - 1, lead) != 1;
    }
    if (lead.size > 0) {
        file->text.size = 0;
        RETURN_IF_FAILED(buffer_append(&file->text, lead.data, lead.size));
        RETURN_IF_FAILED(buffer_append(&file->text, text->data, text->size));
        *text = buffer_slice(&file->text);
    }
    return DONE;
}

outcome output_file_commit(output_file *file, output_batch batch, const siftkv_batch *entries)
{
    const off_t offset = lseek(file->descriptor, 0, SEEK_END);
    if (offset < 0) {
        return fail_with_errno("find the end of", file->name);
    }
    RETURN_IF_FAILED(add_lead(file, (uint64_t)offset, &batch.text));
    if (batch.text.size > 0) {
        RETURN_IF_FAILED(write_journal(file, (uint64_t)offset, &batch));
    }
    if (!write_all(file->descriptor, batch.text)) {
        return FAIL("cannot write to %s: %s; the next run with --output finishes its last records",
                    file->name, strerror(errno));
    }
    RETURN_IF_FAILED(check_adding(siftkv_write(file->db, entries)));
    return empty_journal(file);
}

outcome output_file_close(output_file *file)
{
    outcome result = DONE;
    if (file->journal >= 0) {
        result = fdatasync(file->descriptor) == 0 ? DONE : fail_with_errno("sync", file->name);
        close(file->journal);
    }
    if (file->journal_is_empty) {
        unlink(file->journal_path);
    }
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    free(file->real_path);
    free(file->journal_path);
    free(file->header.data);
    free(file->journal_bytes.data);
    free(file->text.data);
    return result;
}
