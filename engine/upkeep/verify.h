#ifndef SIFTKV_ENGINE_UPKEEP_VERIFY_H
#define SIFTKV_ENGINE_UPKEEP_VERIFY_H

#include "engine/progress.h"

typedef struct {
    siftkv_finding_fn report; /* may be NULL */
    meter progress;           /* its context is also that of `report` */
} observer;

/* Reports this thread's last error message as a finding. */
static inline void report_last_error(const observer *to, siftkv_finding_kind kind)
{
    if (to->report) {
        char message[ERROR_MESSAGE_SIZE]; /* the callback may call siftkv */
        memcpy(message, siftkv_last_error(), sizeof message);
        to->report(to->progress.context, &(siftkv_finding){kind, message});
    }
}

#define REPORT(to, kind, ...) (siftkv_set_error(__VA_ARGS__), report_last_error(to, kind))

siftkv_status siftkv_verify_directory(directory *in, observer *watching);

#endif
