/* The seam between the store and the disk. Each function is one system call with that call's
 * meaning, short transfers and EINTR included, and returns a negated errno on failure. */
#ifndef SIFTKV_ENGINE_OS_FILE_SYSTEM_H
#define SIFTKV_ENGINE_OS_FILE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    OPEN_DIRECTORY, /* the name may be "." or ".." */
    OPEN_READ,
    OPEN_DIRECT, /* reads must be aligned to DIRECT_ALIGNMENT: memory, offset and size */
    OPEN_UPDATE, /* read and write a file that exists */
    OPEN_CREATE, /* read and write a new file; EEXIST if there is one */
    OPEN_PRIVATE /* as OPEN_CREATE, but for its owner alone */
} open_mode;

enum { WORKING_DIRECTORY = -100, DIRECT_ALIGNMENT = 4096 };

struct read_request {
    int file;
    void *data;
    size_t size;
    uint64_t offset;
    size_t done; /* set by read_many to the bytes that arrived */
};

struct permissions {
    uint32_t user, group, mode;
};

#define SAME_USER UINT32_MAX

struct file_status {
    uint64_t device, inode;
    struct permissions permissions; /* the mode also tells the type, as in stat */
};

/* A file's number can pass to another only once it is closed, so keep one of the two open. */
static inline bool is_same_file(const struct file_status *one, const struct file_status *other)
{
    return one->device == other->device && one->inode == other->inode;
}

/* Bytes of a file, which need not exist, as things to lock. A size of 0 has no end. */
struct byte_range {
    uint64_t start, size;
};

typedef enum { UNLOCKED, READ_LOCKED, WRITE_LOCKED } lock_state;

typedef void (*name_fn)(void *context, const char *name);

/* Files and directories are descriptors, and a name is relative to a directory, as in openat. */
struct file_system {
    int (*open)(struct file_system *fs, int directory, const char *name, open_mode mode);
    void (*close)(struct file_system *fs, int file);
    int64_t (*size)(struct file_system *fs, int file);
    int64_t (*read)(struct file_system *fs, int file, void *data, size_t size, uint64_t offset);
    int64_t (*write)(struct file_system *fs, int file, const void *data, size_t size,
                     uint64_t offset);
    /* Makes a file's bytes and size durable, or a directory's entries. */
    int (*sync)(struct file_system *fs, int file);
    /* Makes everything on the file's file system durable. */
    int (*sync_all)(struct file_system *fs, int file);

    /* Of the name in that directory, not following a link; with NULL, of the open file itself. */
    int (*examine)(struct file_system *fs, int file, const char *name, struct file_status *status);
    int (*change_owner)(struct file_system *fs, int file, uint32_t user, uint32_t group);
    int (*change_mode)(struct file_system *fs, int file, uint32_t mode);

    /* Issues the reads together. It may do any part of them, or none; the caller reads the rest. */
    void (*read_many)(struct file_system *fs, struct read_request *requests, size_t count);
    /* A hint that the range will be synced later. It promises nothing. */
    void (*start_writeback)(struct file_system *fs, int file, uint64_t offset, uint64_t size);
    int (*map)(struct file_system *fs, int file, size_t size, const void **bytes);
    /* A mapping that can be written, and that all who map the file share. */
    int (*map_shared)(struct file_system *fs, int file, size_t size, void **bytes);
    void (*unmap)(struct file_system *fs, const void *bytes, size_t size);
    /* A lock belongs to the open file, and lasts until every descriptor and mapping of that has
     * gone. EAGAIN if another's stands in the way. A directory takes read locks only. */
    int (*lock)(struct file_system *fs, int file, struct byte_range range, lock_state state);
    /* 1 if another open file has a lock in the range, and 0 if none has. */
    int (*is_locked)(struct file_system *fs, int file, struct byte_range range);

    /* The bytes that this process may still write to the directory's file system; INT64_MAX if
     * the file system reports no size at all. */
    int64_t (*room)(struct file_system *fs, int directory);
    int (*make_directory)(struct file_system *fs, int directory, const char *name, uint32_t mode);
    int (*remove_directory)(struct file_system *fs, int directory, const char *name);
    /* Calls back with every name but "." and "..". */
    int (*list)(struct file_system *fs, int directory, name_fn callback, void *context);
    int (*rename)(struct file_system *fs, int directory, const char *from, const char *to);
    int (*link)(struct file_system *fs, int from_directory, const char *from, int to_directory,
                const char *to);
    int (*unlink)(struct file_system *fs, int directory, const char *name);
};

/* The real one. It keeps no state in `fs`, so a copy with some functions replaced works too. */
struct file_system *siftkv_posix_file_system(void);

/* Its read_many, on this thread's own ring. It reads nothing where io_uring is
 * refused, as it is in most containers. */
void siftkv_uring_read(struct read_request *requests, size_t count);

#endif
