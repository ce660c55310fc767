#include "tests/store/watched_disk.h"

#include <errno.h>
#include <string.h>

/* The meters are relaxed, so that they order no threads and hide no race from ThreadSanitizer. */
#define RELAXED memory_order_relaxed

static int gate_for(file_kind kind, meter calls)
{
    return 1 + (int)kind * METER_COUNT + (int)calls;
}

static file_kind kind_of(struct file_system *fs, int file)
{
    return atomic_load_explicit(&((watched_disk *)fs)->kinds[file], RELAXED);
}

static void add(struct file_system *fs, int file, meter which, int64_t amount)
{
    if (amount > 0) {
        atomic_fetch_add_explicit(&((watched_disk *)fs)->meters[kind_of(fs, file)][which],
                                  (uint64_t)amount, RELAXED);
    }
}

static void pass_gate(struct file_system *fs, int file, meter call)
{
    watched_disk *const disk = (watched_disk *)fs;
    const int gate = gate_for(kind_of(fs, file), call);
    if (atomic_load_explicit(&disk->gate, RELAXED) == gate) {
        pthread_mutex_lock(&disk->mutex);
        disk->held_count++;
        pthread_cond_broadcast(&disk->changed);
        while (disk->gate == gate) {
            pthread_cond_wait(&disk->changed, &disk->mutex);
        }
        disk->held_count--;
        pthread_mutex_unlock(&disk->mutex);
    }
    add(fs, file, call, 1);
}

static int watched_open(struct file_system *fs, int directory, const char *name, open_mode mode)
{
    watched_disk *const disk = (watched_disk *)fs;
    const int file = siftkv_posix_file_system()->open(fs, directory, name, mode);
    if (file >= MAX_WATCHED_DESCRIPTOR) {
        siftkv_posix_file_system()->close(fs, file);
        return -EMFILE;
    }
    if (file >= 0) {
        const file_kind kind = mode == OPEN_DIRECTORY     ? OTHER_FILE
                               : strstr(name, ".wal")     ? LOG_FILE
                               : strstr(name, ".table")   ? TABLE_FILE
                               : strstr(name, "manifest") ? MANIFEST_FILE
                                                          : OTHER_FILE;
        atomic_store_explicit(&disk->kinds[file], (uint8_t)kind, RELAXED);
        const int open_count = atomic_fetch_add_explicit(&disk->open_count, 1, RELAXED) + 1;
        if (open_count > atomic_load_explicit(&disk->peak_open_count, RELAXED)) {
            atomic_store_explicit(&disk->peak_open_count, open_count, RELAXED);
        }
    }
    return file;
}

static void watched_close(struct file_system *fs, int file)
{
    atomic_fetch_sub_explicit(&((watched_disk *)fs)->open_count, 1, RELAXED);
    siftkv_posix_file_system()->close(fs, file);
}

static int64_t watched_read(struct file_system *fs, int file, void *data, size_t size,
                            uint64_t offset)
{
    pass_gate(fs, file, READS);
    const int64_t done = siftkv_posix_file_system()->read(fs, file, data, size, offset);
    add(fs, file, READ_BYTES, done);
    return done;
}

static void watched_read_many(struct file_system *fs, struct read_request *requests, size_t count)
{
    siftkv_posix_file_system()->read_many(fs, requests, count);
    for (size_t i = 0; i < count; i++) {
        add(fs, requests[i].file, READS, requests[i].done > 0);
        add(fs, requests[i].file, BATCHED_READS, requests[i].done > 0);
        add(fs, requests[i].file, READ_BYTES, (int64_t)requests[i].done);
    }
}

static int64_t watched_write(struct file_system *fs, int file, const void *data, size_t size,
                             uint64_t offset)
{
    pass_gate(fs, file, WRITES);
    const int64_t done = siftkv_posix_file_system()->write(fs, file, data, size, offset);
    add(fs, file, WRITTEN_BYTES, done);
    return done;
}

static int watched_sync(struct file_system *fs, int file)
{
    pass_gate(fs, file, SYNCS);
    return 0;
}

static void skip_writeback(struct file_system *fs, int file, uint64_t offset, uint64_t size)
{
    (void)fs, (void)file, (void)offset, (void)size;
}

void disk_init(watched_disk *disk)
{
    disk->fs = *siftkv_posix_file_system();
    disk->fs.open = watched_open;
    disk->fs.close = watched_close;
    disk->fs.read = watched_read;
    disk->fs.read_many = watched_read_many;
    disk->fs.write = watched_write;
    disk->fs.sync = watched_sync;
    disk->fs.start_writeback = skip_writeback;
    pthread_mutex_init(&disk->mutex, NULL);
    pthread_cond_init(&disk->changed, NULL);
}

uint64_t disk_meter(watched_disk *disk, file_kind kind, meter which)
{
    return atomic_load_explicit(&disk->meters[kind][which], RELAXED);
}

uint64_t disk_total(watched_disk *disk, meter which)
{
    uint64_t total = 0;
    for (file_kind kind = 0; kind < FILE_KIND_COUNT; kind++) {
        total += disk_meter(disk, kind, which);
    }
    return total;
}

void disk_reset_meters(watched_disk *disk)
{
    for (file_kind kind = 0; kind < FILE_KIND_COUNT; kind++) {
        for (meter which = 0; which < METER_COUNT; which++) {
            disk->meters[kind][which] = 0;
        }
    }
    disk->peak_open_count = disk->open_count;
}

static void set_gate(watched_disk *disk, int gate)
{
    pthread_mutex_lock(&disk->mutex);
    disk->gate = gate;
    pthread_cond_broadcast(&disk->changed);
    pthread_mutex_unlock(&disk->mutex);
}

void disk_hold(watched_disk *disk, file_kind kind, meter calls)
{
    set_gate(disk, gate_for(kind, calls));
}

void disk_wait_until_held(watched_disk *disk)
{
    pthread_mutex_lock(&disk->mutex);
    while (disk->held_count == 0) {
        pthread_cond_wait(&disk->changed, &disk->mutex);
    }
    pthread_mutex_unlock(&disk->mutex);
}

void disk_release(watched_disk *disk)
{
    set_gate(disk, 0);
}
