/* A file system in memory that knows what has been synced, and so what a power cut may take.
 *
 * It promises no more than POSIX does. A sync covers only what came before it began, and syncing a
 * file does not sync its name. Unsynced sectors and unsynced directory changes reach the disk in
 * any subset; only a rename is atomic. */
#ifndef SIFTKV_TESTS_RELIABILITY_DISK_H
#define SIFTKV_TESTS_RELIABILITY_DISK_H

#include <siftkv/types.h>

#include "engine/os/clock.h"
#include "engine/os/file_system.h"

typedef struct disk disk;

typedef enum {
    CALL_OPEN,
    CALL_CREATE,
    CALL_SIZE,
    CALL_READ,
    CALL_WRITE,
    CALL_SYNC_FILE,
    CALL_SYNC_DIRECTORY,
    CALL_MAP,
    CALL_LOCK,
    CALL_MAKE_DIRECTORY,
    CALL_LIST,
    CALL_RENAME,
    CALL_LINK,
    CALL_REMOVE
} disk_call;

enum { NAME_CAPACITY = 64, SHORT_TRANSFER = -1 };

/* Runs before each call that can fail, with no lock held. `name` is what the file was opened as.
 * Returns 0 to let the call go on, an errno to fail it, or SHORT_TRANSFER to halve it.
 *
 * As on Linux, a file's failed sync marks its pages clean: they can still be read, but they never
 * reach the disk, and the next sync succeeds without them. */
typedef int (*disk_hook)(void *context, disk_call call, const char *name);

disk *disk_new(void);
void disk_free(disk *self);
struct file_system *disk_file_system(disk *self);
void disk_set_hook(disk *self, disk_hook hook, void *context);

/* The clock of the disk's machine. Its wall time starts at START_MS, moves only when it is told to,
 * and survives a crash. */
enum { START_MS = 1000 };
struct clock *disk_clock(disk *self);
uint32_t disk_now_ms(disk *self);
void disk_pass_time(disk *self, uint32_t ms);

/* From now on, here and in copies, link fails with EXDEV. */
void disk_refuse_links(disk *self);

/* From now on, here and in copies, the files may hold this many bytes together. A write that does
 * not fit is cut short, and the next fails with ENOSPC. A file counts until it has no name, no
 * descriptor and no mapping. A new disk is UNLIMITED. */
#define UNLIMITED SIZE_MAX
void disk_set_capacity(disk *self, size_t bytes);
size_t disk_used_bytes(disk *self);

/* The descriptors and mappings that have not been given back. */
size_t disk_open_count(disk *self);

/* ---- Several processes, for tests with one thread. They are numbered from 0 to 63. ---- */

/* The calls from now on are those of this process. Returns whose they were. */
size_t disk_act_as(disk *self, size_t process);

/* Kills the acting process, even from a hook: its locks go, and what it still does to shared memory
 * is seen by no other. Every call that it makes fails and changes nothing, so the test can let it
 * run to its end and close its handle. A sync in which it is killed has failed,
 * and nobody is told. Afterwards a new process may take its number. */
void disk_kill_process(disk *self);
bool disk_process_is_dead(const disk *self);
void disk_replace_process(disk *self);

/* ---- Crashes. Each makes a new disk with no hook and no open file, and leaves `self` alone. ----
 */

/* Everything is still there, and what was unsynced still is. */
disk *disk_after_process_death(disk *self);

/* What was synced, and a subset of the rest that `random` picks; with NULL, none of the rest. */
disk *disk_after_power_cut(disk *self, uint64_t *random);

/* ---- Looking and tampering, past the hook. Changes are durable at once. ---- */

/* A hash of all names and bytes that can be read. */
uint64_t disk_hash(disk *self);

bool disk_has(disk *self, const char *path);

/* The file's bytes, until it next changes. */
siftkv_slice disk_get(disk *self, const char *path);

/* Puts a new file at `path`, so that other links to the old one keep their bytes. */
void disk_put(disk *self, const char *path, siftkv_slice bytes);
void disk_remove(disk *self, const char *path);

typedef struct {
    size_t count;
    char paths[128][2 * NAME_CAPACITY];
} path_list;

/* The paths, in order, of the files in `directory` whose names end in `suffix`. */
void disk_find(disk *self, const char *directory, const char *suffix, path_list *found);

#endif
