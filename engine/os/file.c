#include "engine/os/file.h"

#include <errno.h>

/* Writing back as we go keeps the final sync short. */
enum { WRITEBACK_SIZE = 2 << 20, COPY_SIZE = 1 << 20 };

/* Reads at least `needed` of `size` bytes. A direct read of a file's tail is always short. */
static siftkv_status read_at_least(const file *from, uint64_t offset, uint8_t *to, size_t size,
                                   size_t needed)
{
    file_system *const fs = from->in->fs;
    for (size_t done = 0; done < needed;) {
        const size_t start = from->is_direct ? done - done % DIRECT_ALIGNMENT : done;
        const int64_t result =
            fs->read(fs, from->descriptor, to + start, size - start, offset + start);
        if (result == -EINTR) {
            continue;
        }
        TRY(check_os(result, "read", from->bytes.name, NULL));
        if (start + (size_t)result <= done) {
            return FAIL_DAMAGED(&from->bytes, offset + done, "the file ends too soon");
        }
        done = start + (size_t)result;
    }
    return SIFTKV_OK;
}

/* Widens a range to what direct I/O accepts, in aligned memory within `space`. */
static siftkv_status align_request(const file *from, uint64_t offset, size_t size,
                                   siftkv_buffer *space, read_request *request)
{
    const uint64_t start = offset - offset % DIRECT_ALIGNMENT;
    const size_t aligned_size = round_up(offset + size, DIRECT_ALIGNMENT) - start;
    TRY(buffer_reserve(space, aligned_size + DIRECT_ALIGNMENT));
    const uintptr_t address = (uintptr_t)space->data;
    *request = (read_request){.file = from->descriptor,
                              .data = space->data + (round_up(address, DIRECT_ALIGNMENT) - address),
                              .size = aligned_size,
                              .offset = start};
    return SIFTKV_OK;
}

static siftkv_status read_direct(const file *from, uint64_t offset, size_t size, void *to,
                                 siftkv_buffer *space)
{
    read_request request;
    TRY(align_request(from, offset, size, space, &request));
    const size_t skipped = offset - request.offset;
    TRY(read_at_least(from, request.offset, request.data, request.size, skipped + size));
    copy_bytes(to, (uint8_t *)request.data + skipped, size);
    return SIFTKV_OK;
}

static siftkv_status read_source(const source *bytes, uint64_t offset, size_t size, void *to)
{
    const file *const from = bytes->context;
    if (!from->is_direct) {
        return read_at_least(from, offset, to, size, size);
    }
    siftkv_buffer space = {0};
    const siftkv_status status = read_direct(from, offset, size, to, &space);
    siftkv_buffer_free(&space);
    return status;
}

void siftkv_file_fetch(const fetch *fetches, size_t count)
{
    read_request requests[MAX_FETCH_COUNT];
    for (size_t i = 0; i < count; i++) {
        const fetch *const one = &fetches[i];
        if (align_request(one->from, one->offset, one->size, &one->into->bytes, &requests[i]) < 0) {
            return;
        }
    }
    if (count > 0) {
        fetches->from->in->fs->read_many(fetches->from->in->fs, requests, count);
    }
    for (size_t i = 0; i < count; i++) {
        const fetch *const one = &fetches[i];
        const size_t skipped = one->offset - requests[i].offset;
        if (requests[i].done >= skipped + one->size) {
            memmove(one->into->bytes.data, (uint8_t *)requests[i].data + skipped, one->size);
            one->into->bytes.size = one->size;
            one->into->offset = one->offset;
        }
    }
}

siftkv_status siftkv_file_append(file *to, const void *data, size_t size)
{
    file_system *const fs = to->in->fs;
    for (size_t done = 0; done < size;) {
        const int64_t result =
            fs->write(fs, to->descriptor, (const char *)data + done, size - done, to->bytes.size);
        if (result == -EINTR) {
            continue;
        }
        TRY(check_os(result == 0 ? -ENOSPC : result, "write", to->bytes.name, NULL));
        done += (size_t)result;
        to->bytes.size += (uint64_t)result;
    }
    atomic_fetch_add_explicit(&to->in->bytes_written, size, memory_order_relaxed);

    const uint64_t whole = to->bytes.size - to->bytes.size % WRITEBACK_SIZE;
    if (whole > to->writeback_start) {
        fs->start_writeback(fs, to->descriptor, to->writeback_start, whole - to->writeback_start);
        to->writeback_start = whole;
    }
    return SIFTKV_OK;
}

static siftkv_status append_to_sink(sink *end, const void *data, size_t size)
{
    return siftkv_file_append((file *)((char *)end - offsetof(file, end)), data, size);
}

siftkv_status siftkv_file_open(directory *in, const char *name, open_mode mode, file *opened)
{
    *opened = (file){.bytes = {.context = opened, .read = read_source},
                     .end.append = append_to_sink,
                     .is_direct = mode == OPEN_DIRECT};
    TRY(buffer_append(&opened->path, in->path.data, in->path.size));
    TRY(buffer_append(&opened->path, "/", 1));
    TRY(buffer_append(&opened->path, name, strlen(name) + 1));
    const char *const path = opened->bytes.name = opened->path.data;

    const bool creates = mode == OPEN_CREATE || mode == OPEN_LOCK;
    const int result = open_retrying(in->fs, in->descriptor, name, mode);
    if (result == -ENOENT && !creates) {
        return FAIL(SIFTKV_CORRUPT, "%s: the file is missing", path);
    }
    TRY(check_os(result, opened->is_direct ? "open for direct I/O" : "open", path, NULL));
    opened->in = in;
    opened->descriptor = result;
    return creates ? SIFTKV_OK : siftkv_file_measure(opened);
}

void siftkv_file_close(file *closed)
{
    if (closed->in) {
        file_system *const fs = closed->in->fs;
        if (closed->bytes.mapped) {
            fs->unmap(fs, closed->bytes.mapped, closed->bytes.size);
        }
        fs->close(fs, closed->descriptor);
    }
    siftkv_buffer_free(&closed->path);
    *closed = (file){0};
}

siftkv_status siftkv_file_measure(file *measured)
{
    const int64_t size = measured->in->fs->size(measured->in->fs, measured->descriptor);
    TRY(check_os(size, "get the size", measured->bytes.name, NULL));
    measured->bytes.size = (uint64_t)size;
    return SIFTKV_OK;
}

siftkv_status siftkv_file_map(file *mapped)
{
    file_system *const fs = mapped->in->fs;
    const void *bytes = NULL;
    TRY(check_os(fs->map(fs, mapped->descriptor, mapped->bytes.size, &bytes), "map",
                 mapped->bytes.name, NULL));
    mapped->bytes.mapped = bytes;
    return SIFTKV_OK;
}

siftkv_status siftkv_file_sync(const file *synced)
{
    return check_os(synced->in->fs->sync(synced->in->fs, synced->descriptor), "sync",
                    synced->bytes.name, NULL);
}

static siftkv_status copy_and_sync(const file *from, uint64_t size, file *to, siftkv_buffer *piece)
{
    TRY(buffer_reserve(piece, MIN(size, COPY_SIZE)));
    for (uint64_t done = 0; done < size; done += COPY_SIZE) {
        const size_t piece_size = MIN(size - done, COPY_SIZE);
        TRY(read_source(&from->bytes, done, piece_size, piece->data));
        TRY(siftkv_file_append(to, piece->data, piece_size));
    }
    return siftkv_file_sync(to);
}

siftkv_status siftkv_file_copy(const file *from, uint64_t size, directory *to, const char *name)
{
    file copy;
    siftkv_buffer piece = {0};
    siftkv_status status = siftkv_file_open(to, name, OPEN_CREATE, &copy);
    if (status == SIFTKV_OK) {
        status = copy_and_sync(from, size, &copy, &piece);
    }
    siftkv_buffer_free(&piece);
    siftkv_file_close(&copy);
    return status;
}

siftkv_status siftkv_file_link(const file *from, const char *name, directory *to,
                               const char *new_name)
{
    const bool linked =
        to->fs->link(to->fs, from->in->descriptor, name, to->descriptor, new_name) == 0;
    return linked ? SIFTKV_OK : siftkv_file_copy(from, from->bytes.size, to, new_name);
}
