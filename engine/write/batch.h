#ifndef SIFTKV_ENGINE_WRITE_BATCH_H
#define SIFTKV_ENGINE_WRITE_BATCH_H

#include "engine/state/checks.h"

struct siftkv_batch {
    siftkv_buffer entries; /* as a log record holds them */
    size_t charge;
};

/* Checks an entry from the caller against the limits, and adds its charge to that of its batch. */
siftkv_status siftkv_admit_entry(const struct entry *offered, size_t *charge);

#endif
