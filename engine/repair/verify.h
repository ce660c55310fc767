/* Verify reads every file that the manifest lists, and reports what is wrong. It changes nothing.
 */
#ifndef SIFTKV_ENGINE_REPAIR_VERIFY_H
#define SIFTKV_ENGINE_REPAIR_VERIFY_H

#include "engine/state/store.h"

struct observer {
    siftkv_finding_fn report; /* may be NULL */
    struct meter progress;    /* its context is also that of `report` */
};

/* Reports this thread's last error message as a finding. */
static inline void report_last_error(const struct observer *observer, siftkv_finding_kind kind)
{
    if (observer->report) {
        char message[ERROR_MESSAGE_SIZE]; /* the callback may call siftkv */
        memcpy(message, siftkv_last_error(), sizeof message);
        observer->report(observer->progress.context, &(siftkv_finding){kind, message});
    }
}

#define REPORT(to, kind, ...) (siftkv_set_error(__VA_ARGS__), report_last_error(to, kind))

siftkv_status siftkv_verify_directory(struct directory *directory, struct observer *observer);

#endif
