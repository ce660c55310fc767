/* Makes the Nth I/O call or the Nth allocation fail, and counts the library's memory. There is one
 * plan at a time, because the library has one allocator. */
#ifndef SIFTKV_TESTS_RELIABILITY_FAULTS_H
#define SIFTKV_TESTS_RELIABILITY_FAULTS_H

#include "tests/reliability/disk.h"

typedef enum {
    FAULT_IO_ERROR,      /* EIO from any call */
    FAULT_NO_SPACE,      /* ENOSPC from any call that needs room */
    FAULT_PARTIAL_WRITE, /* half of a write, then ENOSPC for the rest */
    FAULT_NO_DESCRIPTOR, /* EMFILE */
    FAULT_INTERRUPT,     /* EINTR; when lasting, from every other call */
    FAULT_SHORT_TRANSFER,
    FAULT_NO_MEMORY,
    FAULT_KIND_COUNT
} fault_kind;

typedef struct {
    fault_kind kind;
    size_t spared; /* calls of the kind that succeed first */
    bool lasting;  /* whether the later ones fail too */
} fault_plan;

const char *fault_name(fault_kind kind);

/* The status that the store must turn the fault into; SIFTKV_OK if it must ride it out. */
siftkv_status fault_status(fault_kind kind);

/* Routes the library's memory through a counter. Call it before any other siftkv call. */
void faults_watch_memory(void);
size_t faults_live_allocation_count(void);

void faults_begin(disk *target, fault_plan wanted);

/* Ends the plan, and tells whether its fault was reached. */
bool faults_end(disk *target);

/* While paused, this thread's calls neither fail nor count. */
void faults_pause(bool paused);

#endif
