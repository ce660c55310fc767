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

/* A caller's struct starts with its size, and may be from an earlier or a later version. Each must
 * have at least the fields with which it was first released. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)NULL)->field))
enum {
    FIRST_OPTIONS_SIZE = SIZE_THROUGH(siftkv_filter_options, seed),
    FIRST_SHAPE_SIZE = SIZE_THROUGH(siftkv_filter_shape, advice),
    FIRST_FILL_SIZE = SIZE_THROUGH(siftkv_filter_fill, rate)
};

/* Fills our options, of `size` bytes, from the caller's. Those that the caller lacks are zero, and
 * those that we lack must be. */
siftkv_filter_status siftkv_filter_take_struct(void *ours, size_t size, size_t first_size,
                                               const void *theirs);

/* Fills the caller's result from ours, as far as it has room. Fields that we lack become zero. */
siftkv_filter_status siftkv_filter_give_struct(const void *ours, size_t size, size_t first_size,
                                               void *theirs);

#endif
