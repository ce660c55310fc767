#include "engine/os/file.h"

/* ---- Directories ---- */

siftkv_status siftkv_describe_os_error(int64_t error, const char *action, const char *path,
                                       const char *name)
{
    errno = (int)-error;
    const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    const siftkv_status status =
        is_full ? SIFTKV_NO_SPACE : (errno == ENOMEM ? SIFTKV_NO_MEMORY : SIFTKV_IO_ERROR);
    return FAIL(status, "%s%s%s: cannot %s: %s", path, name ? "/" : "", name ? name : "", action,
                strerror(errno));
}

static siftkv_status name_directory(const struct directory *within, const char *path,
                                    siftkv_buffer *full)
{
    if (within) {
        TRY(buffer_append(full, within->path.data, within->path.size));
        TRY(buffer_append(full, "/", 1));
    }
    TRY(buffer_append(full, path, strlen(path)));
    full->data[full->size] = '\0';
    return SIFTKV_OK;
}

siftkv_status siftkv_directory_open(struct file_system *fs, const struct directory *within,
                                    const char *path, bool create, struct directory *directory)
{
    TRY(name_directory(within, path, &directory->path));
    const char *const full = directory->path.data;
    const int base = within ? within->descriptor : WORKING_DIRECTORY;
    int result = open_retrying(fs, base, path, OPEN_DIRECTORY);
    if (result == -ENOENT && create) {
        result = fs->make_directory(fs, base, path, 0777);
        if (result == -ENOENT) {
            return FAIL(SIFTKV_NO_STORE, "%s: cannot create it: its parent does not exist", full);
        }
        TRY(check_os(result == -EEXIST ? 0 : result, "create the directory", full, NULL));
        result = open_retrying(fs, base, path, OPEN_DIRECTORY);
    }
    if (result == -ENOENT || result == -ENOTDIR) {
        return FAIL(SIFTKV_NO_STORE, "%s: not a store: %s", full,
                    result == -ENOENT ? "there is no such directory" : "it is not a directory");
    }
    TRY(check_os(result, "open the directory", full, NULL));
    directory->fs = fs;
    directory->descriptor = result;
    return SIFTKV_OK;
}

void siftkv_directory_close(struct directory *directory)
{
    if (directory->fs && directory->descriptor >= 0) {
        directory->fs->close(directory->fs, directory->descriptor);
    }
    directory->fs = NULL;
    siftkv_buffer_free(&directory->path);
}

static int sync_descriptor(struct directory *directory, int descriptor)
{
    const int result = directory->fs->sync(directory->fs, descriptor);
    if (result < 0) {
        directory->has_failed_sync = true;
    }
    return result;
}

siftkv_status siftkv_directory_sync(struct directory *directory)
{
    return check_os(sync_descriptor(directory, directory->descriptor), "sync the directory",
                    directory->path.data, NULL);
}

siftkv_status siftkv_directory_sync_parent(const struct directory *child)
{
    struct file_system *const fs = child->fs;
    int result = open_retrying(fs, child->descriptor, "..", OPEN_DIRECTORY);
    if (result >= 0) {
        const int parent = result;
        result = fs->sync(fs, parent);
        fs->close(fs, parent);
    } else if (result == -EACCES) {
        /* Only those who may list a directory can open it to sync it. */
        result = fs->sync_all(fs, child->descriptor);
    }
    return check_os(result, "sync the directory", child->path.data, "..");
}

siftkv_status siftkv_directory_list(const struct directory *listed, name_fn callback, void *context)
{
    return check_os(listed->fs->list(listed->fs, listed->descriptor, callback, context),
                    "list the directory", listed->path.data, NULL);
}

siftkv_status siftkv_directory_rename(const struct directory *directory, const char *from,
                                      const char *to)
{
    return check_os(directory->fs->rename(directory->fs, directory->descriptor, from, to),
                    "put it in place", directory->path.data, to);
}

void siftkv_directory_unlink(const struct directory *directory, const char *name)
{
    (void)directory->fs->unlink(directory->fs, directory->descriptor, name);
}

/* ---- Files ---- */

/* Writing back as we go keeps the final sync short. */
enum { WRITEBACK_SIZE = 2 << 20, COPY_SIZE = 1 << 20 };

/* Reads at least `needed` of `size` bytes. A direct read of a file's tail is always short. */
static siftkv_status read_at_least(const struct file *file, uint64_t offset, uint8_t *to,
                                   size_t size, size_t needed)
{
    struct file_system *const fs = file->directory->fs;
    for (size_t done = 0; done < needed;) {
        const size_t start = file->is_direct ? done - done % DIRECT_ALIGNMENT : done;
        const int64_t result =
            fs->read(fs, file->descriptor, to + start, size - start, offset + start);
        if (result == -EINTR) {
            continue;
        }
        TRY(check_os(result, "read", file->bytes.name, NULL));
        if (start + (size_t)result <= done) {
            return FAIL_DAMAGED(&file->bytes, offset + done, "the file ends too soon");
        }
        done = start + (size_t)result;
    }
    return SIFTKV_OK;
}

/* Widens a range to what direct I/O accepts, in aligned memory within `space`. */
static siftkv_status align_request(const struct file *file, uint64_t offset, size_t size,
                                   siftkv_buffer *space, struct read_request *request)
{
    const uint64_t start = offset - offset % DIRECT_ALIGNMENT;
    const size_t aligned_size = round_up(offset + size, DIRECT_ALIGNMENT) - start;
    TRY(buffer_reserve(space, aligned_size + DIRECT_ALIGNMENT));
    const uintptr_t address = (uintptr_t)space->data;
    *request =
        (struct read_request){.file = file->descriptor,
                              .data = space->data + (round_up(address, DIRECT_ALIGNMENT) - address),
                              .size = aligned_size,
                              .offset = start};
    return SIFTKV_OK;
}

static siftkv_status read_direct(const struct file *file, uint64_t offset, size_t size, void *to,
                                 siftkv_buffer *space)
{
    struct read_request request;
    TRY(align_request(file, offset, size, space, &request));
    const size_t skipped = offset - request.offset;
    TRY(read_at_least(file, request.offset, request.data, request.size, skipped + size));
    copy_bytes(to, (uint8_t *)request.data + skipped, size);
    return SIFTKV_OK;
}

static siftkv_status read_source(const struct source *bytes, uint64_t offset, size_t size, void *to)
{
    const struct file *const file = bytes->context;
    if (!file->is_direct) {
        return read_at_least(file, offset, to, size, size);
    }
    siftkv_buffer space = {0};
    const siftkv_status status = read_direct(file, offset, size, to, &space);
    siftkv_buffer_free(&space);
    return status;
}

void siftkv_file_fetch(const struct fetch *fetches, size_t count)
{
    struct read_request requests[MAX_FETCH_COUNT];
    for (size_t i = 0; i < count; i++) {
        const struct fetch *const one = &fetches[i];
        if (align_request(one->file, one->offset, one->size, &one->window->bytes, &requests[i]) <
            0) {
            return;
        }
    }
    if (count > 0) {
        fetches->file->directory->fs->read_many(fetches->file->directory->fs, requests, count);
    }
    for (size_t i = 0; i < count; i++) {
        const struct fetch *const one = &fetches[i];
        const size_t skipped = one->offset - requests[i].offset;
        if (requests[i].done >= skipped + one->size) {
            memmove(one->window->bytes.data, (uint8_t *)requests[i].data + skipped, one->size);
            one->window->bytes.size = one->size;
            one->window->offset = one->offset;
        }
    }
}

siftkv_status siftkv_file_append(struct file *file, const void *data, size_t size)
{
    struct file_system *const fs = file->directory->fs;
    for (size_t done = 0; done < size;) {
        const int64_t result = fs->write(fs, file->descriptor, (const char *)data + done,
                                         size - done, file->bytes.size);
        if (result == -EINTR) {
            continue;
        }
        TRY(check_os(result == 0 ? -ENOSPC : result, "write", file->bytes.name, NULL));
        done += (size_t)result;
        file->bytes.size += (uint64_t)result;
    }
    atomic_fetch_add_explicit(&file->directory->bytes_written, size, memory_order_relaxed);

    const uint64_t whole = file->bytes.size - file->bytes.size % WRITEBACK_SIZE;
    if (whole > file->writeback_start) {
        fs->start_writeback(fs, file->descriptor, file->writeback_start,
                            whole - file->writeback_start);
        file->writeback_start = whole;
    }
    return SIFTKV_OK;
}

static siftkv_status append_to_sink(struct sink *end, const void *data, size_t size)
{
    return siftkv_file_append((struct file *)((char *)end - offsetof(struct file, end)), data,
                              size);
}

static siftkv_status open_file(struct directory *directory, const char *name, open_mode mode,
                               bool may_exist, struct file *file)
{
    *file = (struct file){.bytes = {.context = file, .read = read_source},
                          .end.append = append_to_sink,
                          .is_direct = mode == OPEN_DIRECT};
    TRY(buffer_append(&file->path, directory->path.data, directory->path.size));
    TRY(buffer_append(&file->path, "/", 1));
    TRY(buffer_append(&file->path, name, strlen(name) + 1));
    const char *const path = file->bytes.name = file->path.data;

    const bool creates = mode == OPEN_CREATE;
    int result = creates ? siftkv_create_descriptor(directory, name) : -EEXIST;
    if (result == -EEXIST && may_exist) {
        result =
            open_retrying(directory->fs, directory->descriptor, name, creates ? OPEN_UPDATE : mode);
    }
    if (result == -ENOENT && !creates) {
        return FAIL(SIFTKV_CORRUPT, "%s: the file is missing", path);
    }
    TRY(check_os(result, file->is_direct ? "open for direct I/O" : "open", path, NULL));
    file->directory = directory;
    file->descriptor = result;
    return creates ? SIFTKV_OK : siftkv_file_measure(file);
}

siftkv_status siftkv_file_open(struct directory *directory, const char *name, open_mode mode,
                               struct file *file)
{
    return open_file(directory, name, mode, mode != OPEN_CREATE, file);
}

siftkv_status siftkv_file_open_lock(struct directory *directory, const char *name,
                                    struct file *file)
{
    return open_file(directory, name, OPEN_CREATE, true, file);
}

void siftkv_file_close(struct file *file)
{
    if (file->directory) {
        struct file_system *const fs = file->directory->fs;
        if (file->bytes.mapped) {
            fs->unmap(fs, file->bytes.mapped, file->bytes.size);
        }
        fs->close(fs, file->descriptor);
    }
    siftkv_buffer_free(&file->path);
    *file = (struct file){0};
}

siftkv_status siftkv_file_measure(struct file *file)
{
    const int64_t size = file->directory->fs->size(file->directory->fs, file->descriptor);
    TRY(check_os(size, "get the size", file->bytes.name, NULL));
    file->bytes.size = (uint64_t)size;
    return SIFTKV_OK;
}

siftkv_status siftkv_file_map(struct file *file)
{
    struct file_system *const fs = file->directory->fs;
    const void *bytes = NULL;
    TRY(check_os(fs->map(fs, file->descriptor, file->bytes.size, &bytes), "map", file->bytes.name,
                 NULL));
    file->bytes.mapped = bytes;
    return SIFTKV_OK;
}

siftkv_status siftkv_file_sync(const struct file *file)
{
    return check_os(sync_descriptor(file->directory, file->descriptor), "sync", file->bytes.name,
                    NULL);
}

static siftkv_status copy_and_sync(const struct file *from, uint64_t size, struct file *to,
                                   siftkv_buffer *piece)
{
    TRY(buffer_reserve(piece, MIN(size, COPY_SIZE)));
    for (uint64_t done = 0; done < size; done += COPY_SIZE) {
        const size_t piece_size = MIN(size - done, COPY_SIZE);
        TRY(read_source(&from->bytes, done, piece_size, piece->data));
        TRY(siftkv_file_append(to, piece->data, piece_size));
    }
    return siftkv_file_sync(to);
}

siftkv_status siftkv_file_copy(const struct file *file, uint64_t size, struct directory *directory,
                               const char *name)
{
    struct file copy;
    siftkv_buffer piece = {0};
    siftkv_status status = siftkv_file_open(directory, name, OPEN_CREATE, &copy);
    if (status == SIFTKV_OK) {
        status = copy_and_sync(file, size, &copy, &piece);
    }
    siftkv_buffer_free(&piece);
    siftkv_file_close(&copy);
    return status;
}

siftkv_status siftkv_file_link(const struct file *file, const char *name,
                               struct directory *directory, const char *new_name)
{
    struct file_system *const fs = directory->fs;
    if (!directory->refuses_links &&
        fs->link(fs, file->directory->descriptor, name, directory->descriptor, new_name) == 0) {
        /* A link goes by name, and since the file was opened another may have taken that. */
        struct file_status opened;
        struct file_status linked;
        if (fs->examine(fs, file->descriptor, NULL, &opened) == 0 &&
            fs->examine(fs, directory->descriptor, new_name, &linked) == 0 &&
            is_same_file(&opened, &linked)) {
            return SIFTKV_OK;
        }
        siftkv_directory_unlink(directory, new_name);
    }
    return siftkv_file_copy(file, file->bytes.size, directory, new_name);
}
