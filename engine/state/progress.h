/* Telling the caller of a long operation how far it is, and letting the caller stop it. */
#ifndef SIFTKV_ENGINE_STATE_PROGRESS_H
#define SIFTKV_ENGINE_STATE_PROGRESS_H

#include "engine/state/store.h"

struct meter {
    siftkv_progress_fn report; /* may be NULL */
    void *context;
    uint64_t done, total;
};

/* A meter that reports to the handle's callback. */
struct meter siftkv_meter_for(siftkv *db, uint64_t total);

/* SIFTKV_CANCELLED if the callback says to stop. `progress` may be NULL. */
siftkv_status siftkv_meter_advance(struct meter *progress, uint64_t amount);

#endif
