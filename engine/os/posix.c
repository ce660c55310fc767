#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "engine/os/file_system.h"

_Static_assert(WORKING_DIRECTORY == AT_FDCWD, "the seam passes it straight through");

static int result_of(int result)
{
    return result < 0 ? -errno : result;
}

static int real_open(struct file_system *fs, int directory, const char *name, open_mode mode)
{
    static const int flags[] = {
        [OPEN_DIRECTORY] = O_RDONLY | O_DIRECTORY, [OPEN_READ] = O_RDONLY,
        [OPEN_DIRECT] = O_RDONLY | O_DIRECT,       [OPEN_UPDATE] = O_RDWR,
        [OPEN_CREATE] = O_RDWR | O_CREAT | O_EXCL, [OPEN_PRIVATE] = O_RDWR | O_CREAT | O_EXCL,
    };
    (void)fs;
    const mode_t permitted = mode == OPEN_PRIVATE ? 0600 : 0666;
    const int file = result_of(openat(directory, name, flags[mode] | O_CLOEXEC, permitted));
    if (file < 0 || file > STDERR_FILENO) {
        return file;
    }
    /* The host has closed a standard stream. Its next printf must not land in our file. */
    const int moved = result_of(fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    (void)close(file);
    return moved;
}

static void real_close(struct file_system *fs, int file)
{
    (void)fs;
    (void)close(file); /* what had to be durable has been synced */
}

static int64_t real_size(struct file_system *fs, int file)
{
    (void)fs;
    struct stat status;
    return fstat(file, &status) < 0 ? -errno : status.st_size;
}

static int64_t real_read(struct file_system *fs, int file, void *data, size_t size, uint64_t offset)
{
    (void)fs;
    const ssize_t done = pread(file, data, size, (off_t)offset);
    return done < 0 ? -errno : done;
}

static int64_t real_write(struct file_system *fs, int file, const void *data, size_t size,
                          uint64_t offset)
{
    (void)fs;
    const ssize_t done = pwrite(file, data, size, (off_t)offset);
    return done < 0 ? -errno : done;
}

static int real_sync(struct file_system *fs, int file)
{
    (void)fs;
    return result_of(fsync(file));
}

static int real_sync_all(struct file_system *fs, int file)
{
    (void)fs;
    return result_of(syncfs(file));
}

static int real_examine(struct file_system *fs, int file, const char *name,
                        struct file_status *status)
{
    (void)fs;
    struct stat found;
    if (fstatat(file, name ? name : "", &found, name ? AT_SYMLINK_NOFOLLOW : AT_EMPTY_PATH) < 0) {
        return -errno;
    }
    *status = (struct file_status){
        found.st_dev, found.st_ino, {found.st_uid, found.st_gid, found.st_mode}};
    return 0;
}

static int real_change_owner(struct file_system *fs, int file, uint32_t user, uint32_t group)
{
    _Static_assert(SAME_USER == (uid_t)-1, "the seam passes it straight through");
    (void)fs;
    return result_of(fchown(file, user, group));
}

static int real_change_mode(struct file_system *fs, int file, uint32_t mode)
{
    (void)fs;
    return result_of(fchmod(file, mode));
}

static void real_read_many(struct file_system *fs, struct read_request *requests, size_t count)
{
    (void)fs;
    siftkv_uring_read(requests, count);
}

/* With this flag alone the call does not consume a write error, so a later sync still sees it. */
static void real_start_writeback(struct file_system *fs, int file, uint64_t offset, uint64_t size)
{
    (void)fs;
    (void)sync_file_range(file, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

static int real_map(struct file_system *fs, int file, size_t size, const void **bytes)
{
    (void)fs;
    *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    return *bytes == MAP_FAILED ? -errno : 0;
}

static int real_map_shared(struct file_system *fs, int file, size_t size, void **bytes)
{
    (void)fs;
    *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return *bytes == MAP_FAILED ? -errno : 0;
}

static void real_unmap(struct file_system *fs, const void *bytes, size_t size)
{
    (void)fs;
    const union {
        const void *given;
        void *as_munmap_wants;
    } address = {bytes};
    (void)munmap(address.as_munmap_wants, size);
}

static struct flock flock_of(struct byte_range range, lock_state state)
{
    static const short types[] = {
        [UNLOCKED] = F_UNLCK, [READ_LOCKED] = F_RDLCK, [WRITE_LOCKED] = F_WRLCK};
    return (struct flock){.l_type = types[state],
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)range.start,
                          .l_len = (off_t)range.size};
}

/* A classic POSIX lock would be lost when the process closed any descriptor of the file, and
 * flock(2) would clash with the user's own `flock STORE siftkv ...`. */
static int real_lock(struct file_system *fs, int file, struct byte_range range, lock_state state)
{
    (void)fs;
    const struct flock wanted = flock_of(range, state);
    const int result = result_of(fcntl(file, F_OFD_SETLK, &wanted));
    return result == -EACCES ? -EAGAIN : result;
}

static int real_is_locked(struct file_system *fs, int file, struct byte_range range)
{
    (void)fs;
    struct flock other = flock_of(range, WRITE_LOCKED);
    return fcntl(file, F_OFD_GETLK, &other) < 0 ? -errno : other.l_type != F_UNLCK;
}

/* The blocks that are reserved for root do not count, whoever runs the process. */
static int64_t real_room(struct file_system *fs, int directory)
{
    (void)fs;
    struct statvfs status;
    if (fstatvfs(directory, &status) < 0) {
        return -errno;
    }
    int64_t bytes;
    const bool is_unbounded =
        status.f_blocks == 0 || __builtin_mul_overflow(status.f_bavail, status.f_frsize, &bytes);
    return is_unbounded ? INT64_MAX : bytes;
}

static int real_make_directory(struct file_system *fs, int directory, const char *name,
                               uint32_t mode)
{
    (void)fs;
    return result_of(mkdirat(directory, name, mode));
}

static int real_remove_directory(struct file_system *fs, int directory, const char *name)
{
    (void)fs;
    return result_of(unlinkat(directory, name, AT_REMOVEDIR));
}

static int real_list(struct file_system *fs, int directory, name_fn callback, void *context)
{
    /* A descriptor of its own, since listing moves its position. */
    const int copy = real_open(fs, directory, ".", OPEN_DIRECTORY);
    if (copy < 0) {
        return copy;
    }
    DIR *const names = fdopendir(copy);
    if (!names) {
        const int error = -errno;
        (void)close(copy);
        return error;
    }
    errno = 0;
    for (const struct dirent *found; (found = readdir(names)); errno = 0) {
        if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0) {
            callback(context, found->d_name);
        }
    }
    const int error = -errno;
    (void)closedir(names);
    return error;
}

static int real_rename(struct file_system *fs, int directory, const char *from, const char *to)
{
    (void)fs;
    return result_of(renameat(directory, from, directory, to));
}

static int real_link(struct file_system *fs, int from_directory, const char *from, int to_directory,
                     const char *to)
{
    (void)fs;
    return result_of(linkat(from_directory, from, to_directory, to, AT_SYMLINK_FOLLOW));
}

static int real_unlink(struct file_system *fs, int directory, const char *name)
{
    (void)fs;
    return result_of(unlinkat(directory, name, 0));
}

struct file_system *siftkv_posix_file_system(void)
{
    static struct file_system posix = {
        .open = real_open,
        .close = real_close,
        .size = real_size,
        .read = real_read,
        .write = real_write,
        .sync = real_sync,
        .sync_all = real_sync_all,
        .examine = real_examine,
        .change_owner = real_change_owner,
        .change_mode = real_change_mode,
        .read_many = real_read_many,
        .start_writeback = real_start_writeback,
        .map = real_map,
        .map_shared = real_map_shared,
        .unmap = real_unmap,
        .lock = real_lock,
        .is_locked = real_is_locked,
        .room = real_room,
        .make_directory = real_make_directory,
        .remove_directory = real_remove_directory,
        .list = real_list,
        .rename = real_rename,
        .link = real_link,
        .unlink = real_unlink,
    };
    return &posix;
}
