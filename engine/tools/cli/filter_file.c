#include "filter_file.h"

#include "io/output.h"
#include "io/signals.h"
#include "io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PIPED_FILTER_SIZE = 256 << 20 };

static outcome map_descriptor(mapped_filter *mapped, int descriptor, const char *path)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0) {
        return FAIL("%s: %s", path, strerror(errno));
    }
    if (!S_ISREG(file.st_mode)) {
        return FAIL("%s is %s, and a filter must be a regular file", path,
                    S_ISDIR(file.st_mode) ? "a directory" : "a pipe or a device");
    }
    if (file.st_size > 0) {
        void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (bytes == MAP_FAILED) {
            return FAIL("cannot map %s: %s", path, strerror(errno));
        }
        *mapped = (mapped_filter){.bytes = bytes, .size = (size_t)file.st_size};
        mapped->mapped_size = mapped->size;
    }
    return DONE;
}

/* The foreign forms have no magic number, so this is only ever a hint. */
static const char *foreign_kind_that_fits(const mapped_filter *mapped)
{
    static const siftkv_filter_kind foreign[] = {SIFTKV_FILTER_GUAVA, SIFTKV_FILTER_BIP37};
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        const siftkv_filter *view = NULL;
        if (siftkv_filter_view(foreign[i], mapped->bytes, mapped->size, &view) ==
            SIFTKV_FILTER_OK) {
            siftkv_filter_free(view);
            return siftkv_filter_kind_name(foreign[i]);
        }
    }
    return NULL;
}

static outcome map_file(mapped_filter *mapped, const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return FAIL("cannot open %s: %s", path, strerror(errno));
    }
    const outcome result = map_descriptor(mapped, descriptor, path);
    close(descriptor);
    return result;
}

/* Into a mapping of the greatest size, which takes memory only as it is filled. */
static outcome read_piped_filter(mapped_filter *mapped, stream *source)
{
    const size_t capacity = MAX_PIPED_FILTER_SIZE + 1;
    char *bytes = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) {
        return FAIL("out of memory");
    }
    *mapped = (mapped_filter){.bytes = bytes, .mapped_size = capacity};
    for (size_t size = 1; size > 0; mapped->size += size) {
        if (mapped->size == capacity) {
            return FAIL("a filter on standard input may have up to %s; name its file instead",
                        in_units(MAX_PIPED_FILTER_SIZE).text);
        }
        RETURN_IF_FAILED(stream_read(source, bytes + mapped->size, capacity - mapped->size, &size));
    }
    return DONE;
}

static outcome map_standard_input(mapped_filter *mapped)
{
    stream source;
    outcome result = stream_open(&source, NULL);
    if (result == DONE) {
        result = read_piped_filter(mapped, &source);
    }
    stream_close(&source);
    return result;
}

outcome map_filter(mapped_filter *mapped, const char *path, siftkv_filter_kind kind)
{
    *mapped = (mapped_filter){0};
    const bool piped = is_standard_input(path);
    RETURN_IF_FAILED(piped ? map_standard_input(mapped) : map_file(mapped, path));
    if (siftkv_filter_view(kind, mapped->bytes, mapped->size, &mapped->filter) < 0) {
        complain("%s: %s", piped ? "standard input" : path, siftkv_filter_last_error());
        const char *const hint = foreign_kind_that_fits(mapped);
        return hint != NULL ? FAIL("it looks like a %s filter; try --kind %s", hint, hint) : FAILED;
    }
    return DONE;
}

void unmap_filter(mapped_filter *mapped)
{
    siftkv_filter_free(mapped->filter);
    if (mapped->bytes != NULL) {
        munmap(mapped->bytes, mapped->mapped_size);
    }
}

static outcome refuse_write(const filter_output *output)
{
    return FAIL("cannot write %s: %s", output->name, strerror(errno));
}

/* `old` is the file to be replaced, if there is one. It keeps its mode, and links to it stay. */
static outcome open_draft(filter_output *output, const struct stat *old)
{
    if (old == NULL) {
        snprintf(output->path, sizeof output->path, "%s", output->name);
    } else if (realpath(output->name, output->path) == NULL || access(output->path, W_OK) != 0) {
        return refuse_write(output);
    }
    char *draft_path = NULL;
    if (asprintf(&draft_path, "%s.%d.new", output->path, (int)getpid()) < 0) {
        return refuse_write(output);
    }
    output->stream = fopen(draft_path, "wxe");
    if (output->stream == NULL) {
        const outcome result = refuse_write(output);
        free(draft_path);
        return result;
    }
    output->draft_path = draft_path;
    return old == NULL || fchmod(fileno(output->stream), old->st_mode & ACCESSPERMS) == 0
               ? DONE
               : refuse_write(output);
}

static outcome check_is_filter(const char *path)
{
    mapped_filter old = {0};
    outcome result = map_file(&old, path);
    if (result == DONE &&
        siftkv_filter_view(SIFTKV_FILTER_ANY, old.bytes, old.size, &old.filter) < 0 &&
        foreign_kind_that_fits(&old) == NULL) {
        result =
            FAIL("%s is not a sound filter, and the new one would replace it; the output comes "
                 "first and the list second, or pass --force if that is meant",
                 path);
    }
    unmap_filter(&old);
    return result;
}

outcome filter_output_open(filter_output *output, const char *path, bool forced)
{
    *output = (filter_output){.name = path};
    if (strcmp(path, "-") == 0) {
        return isatty(STDOUT_FILENO) ? FAIL("a filter is not text; send it to a file or a pipe")
                                     : DONE;
    }
    struct stat old;
    if (stat(path, &old) != 0) {
        return errno == ENOENT ? open_draft(output, NULL) : refuse_write(output);
    }
    if (S_ISREG(old.st_mode)) {
        output->replaces_data = old.st_size > 0;
        RETURN_IF_FAILED(output->replaces_data && !forced ? check_is_filter(path) : DONE);
        return open_draft(output, &old);
    }
    output->stream = fopen(path, "we");
    return output->stream != NULL ? DONE : refuse_write(output);
}

static bool write_piece(void *context, const void *bytes, size_t size)
{
    if (context == NULL) {
        print_bytes((siftkv_slice){bytes, size});
        return true;
    }
    return fwrite(bytes, 1, size, context) == size;
}

outcome filter_output_commit(filter_output *output, const siftkv_filter *filter)
{
    const bool written = siftkv_filter_write(filter, write_piece, output->stream) >= 0;
    if (output->stream == NULL) {
        return output_flush();
    }
    if (!written || fflush(output->stream) != 0) {
        return refuse_write(output);
    }
    if (output->draft_path != NULL) {
        if (fsync(fileno(output->stream)) != 0 || stop_requested() ||
            rename(output->draft_path, output->path) != 0) {
            return refuse_write(output);
        }
        free(output->draft_path);
        output->draft_path = NULL;
    }
    return DONE;
}

void filter_output_close(filter_output *output)
{
    if (output->stream != NULL) {
        fclose(output->stream);
    }
    if (output->draft_path != NULL) {
        unlink(output->draft_path);
        free(output->draft_path);
    }
}
