/* The real file system with meters on it, and a gate at which a test can hold a call. It counts
 * syncs without making them: nothing here cuts the power, and they would take most of the time. */
#ifndef SIFTKV_TESTS_STORE_WATCHED_DISK_H
#define SIFTKV_TESTS_STORE_WATCHED_DISK_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/os/file_system.h"

typedef enum { OTHER_FILE, LOG_FILE, TABLE_FILE, MANIFEST_FILE, FILE_KIND_COUNT } file_kind;

typedef enum {
    READS,
    READ_BYTES,
    BATCHED_READS, /* those of READS that read_many carried out */
    WRITES,
    WRITTEN_BYTES,
    SYNCS,
    METER_COUNT
} meter;

enum { MAX_WATCHED_DESCRIPTOR = 16384 };

typedef struct {
    struct file_system fs; /* first, so that its functions can find the rest */
    _Atomic uint64_t meters[FILE_KIND_COUNT][METER_COUNT];
    _Atomic uint8_t kinds[MAX_WATCHED_DESCRIPTOR];
    _Atomic int open_count, peak_open_count;

    _Atomic int gate; /* which calls wait; 0 for none */
    int held_count;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} watched_disk;

/* `disk` must be zeroed. */
void disk_init(watched_disk *disk);

uint64_t disk_meter(watched_disk *disk, file_kind kind, meter which);
uint64_t disk_total(watched_disk *disk, meter which);
void disk_reset_meters(watched_disk *disk);

/* From now until disk_release, these calls wait before they act. `calls` is READS, WRITES or
 * SYNCS. */
void disk_hold(watched_disk *disk, file_kind kind, meter calls);
void disk_wait_until_held(watched_disk *disk);
void disk_release(watched_disk *disk);

#endif
