/* What every public call shares: how it fails, and how it trades structs that may grow. */
#ifndef SIFTKV_FILTER_CONTRACT_H
#define SIFTKV_FILTER_CONTRACT_H

#include <siftkv/filter.h>

/* Records the cause for siftkv_filter_last_error(). */
__attribute__((format(printf, 1, 2))) void siftkv_filter_set_error(const char *format, ...);

#define FAIL(status, ...) (siftkv_filter_set_error(__VA_ARGS__), (status))

/* Returns a failure, which is a negative status, to the caller. */
#define TRY_FILTER(call)                                                                           \
    do {                                                                                           \
        const siftkv_filter_status status_ = (call);                                               \
        if (status_ < 0) {                                                                         \
            return status_;                                                                        \
        }                                                                                          \
    } while (0)

/* Refuses options that are missing, not initialised, or ask for what this version does not know. */
siftkv_filter_status siftkv_filter_check_options(const siftkv_filter_options *options);

/* Fills the caller's struct, which starts with its size, from ours of `size` bytes. */
siftkv_filter_status siftkv_filter_give_struct(void *theirs, const void *ours, size_t size);

#endif
