/* Slices, buffers, and the order of keys. */
#ifndef SIFTKV_SST_BASE_BYTES_H
#define SIFTKV_SST_BASE_BYTES_H

#include <endian.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#include "sst/base/memory.h"
#include "sst/base/status.h"

#define UNLIKELY(condition) __builtin_expect((condition), 0)

/* Marks the rare part of a hot function, so that the common part has no registers to save. */
#define OUT_OF_LINE __attribute__((noinline))

/* Declares a function that only prefetches. Unless it is inlined, GCC finds that it has no effect,
 * and drops the calls. */
#define PREFETCHER __attribute__((always_inline)) static inline void

PREFETCHER prefetch_bytes(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += CACHE_LINE_SIZE) {
        __builtin_prefetch(bytes + at);
    }
}

/* Copies from `piece_size` to twice as many bytes, as two pieces that may overlap. */
static inline void copy_both_ends(uint8_t *to, const uint8_t *from, size_t size, size_t piece_size)
{
    memcpy(to, from, piece_size);
    memcpy(to + size - piece_size, from + size - piece_size, piece_size);
}

/* memcpy, but an empty source may be NULL. Returns the end of the copy. */
static inline uint8_t *copy_bytes(void *to, const void *from, size_t size)
{
    if (size > 0) {
        memcpy(to, from, size);
    }
    return (uint8_t *)to + size;
}

/* The same for a key or a value, which is often so short that a call would cost more than the copy.
 */
static inline uint8_t *copy_slice(uint8_t *to, siftkv_slice from)
{
    if (from.size > 32 || from.size < 4) {
        return copy_bytes(to, from.data, from.size);
    }
    if (from.size >= 16) {
        copy_both_ends(to, from.data, from.size, 16);
    } else if (from.size >= 8) {
        copy_both_ends(to, from.data, from.size, 8);
    } else {
        copy_both_ends(to, from.data, from.size, 4);
    }
    return to + from.size;
}

static inline uint64_t load_big_endian_64(const uint8_t *bytes)
{
    uint64_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return be64toh(number);
}

static inline uint64_t load_big_endian_32(const uint8_t *bytes)
{
    uint32_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return be32toh(number);
}

/* A key's first eight bytes as a number, padded with zeros. Keys sort as their heads do, unless the
 * heads are equal. */
static inline uint64_t key_head(siftkv_slice key)
{
    const uint8_t *const bytes = key.data;
    const size_t size = key.size;
    if (size >= 8) {
        return load_big_endian_64(bytes);
    }
    /* Loads that overlap cover every short size without a loop. */
    if (size >= 4) {
        return load_big_endian_32(bytes) << 32 | load_big_endian_32(bytes + size - 4)
                                                     << (64 - 8 * size);
    }
    if (size == 0) {
        return 0;
    }
    return (uint64_t)bytes[0] << 56 | (uint64_t)bytes[size / 2] << (56 - 8 * (size / 2)) |
           (uint64_t)bytes[size - 1] << (64 - 8 * size);
}

/* Negative, zero or positive as `a` sorts before, with or after `b`. */
static inline int compare_keys(siftkv_slice a, siftkv_slice b)
{
    const size_t size = MIN(a.size, b.size);
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): only an empty slice may be NULL */
    const int order = size > 0 ? memcmp(a.data, b.data, size) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool keys_equal(siftkv_slice a, siftkv_slice b)
{
    return a.size == b.size && compare_keys(a, b) == 0;
}

static inline size_t shared_prefix_size(siftkv_slice a, siftkv_slice b)
{
    const uint8_t *const left = a.data;
    const uint8_t *const right = b.data;
    const size_t limit = MIN(a.size, b.size);
    size_t size = 0;
    for (; size + 8 <= limit; size += 8) {
        const uint64_t difference =
            load_big_endian_64(left + size) ^ load_big_endian_64(right + size);
        if (difference != 0) {
            return size + (size_t)__builtin_clzll(difference) / 8;
        }
    }
    while (size < limit && left[size] == right[size]) {
        size++;
    }
    return size;
}

static inline bool starts_with(siftkv_slice key, siftkv_slice prefix)
{
    return shared_prefix_size(key, prefix) == prefix.size;
}

/* Whether `a` sorts before `b`, given the size of their shared prefix. */
static inline bool is_below_after(siftkv_slice a, siftkv_slice b, size_t shared_size)
{
    return shared_size < b.size &&
           (shared_size == a.size ||
            ((const uint8_t *)a.data)[shared_size] < ((const uint8_t *)b.data)[shared_size]);
}

/* What follows the first `size` bytes, which the slice must have. */
static inline siftkv_slice slice_after(siftkv_slice slice, size_t size)
{
    return size == 0 ? slice : (siftkv_slice){(const char *)slice.data + size, slice.size - size};
}

static inline siftkv_slice buffer_slice(const siftkv_buffer *buffer)
{
    return (siftkv_slice){buffer->data, buffer->size};
}

static inline uint8_t *buffer_end(const siftkv_buffer *buffer)
{
    return (uint8_t *)buffer->data + buffer->size;
}

siftkv_status siftkv_buffer_grow(siftkv_buffer *buffer, size_t capacity);

/* Makes room for `size` bytes in all and a NUL, keeping the contents. */
static inline siftkv_status buffer_reserve(siftkv_buffer *buffer, size_t size)
{
    return buffer->data && size < buffer->capacity ? SIFTKV_OK
                                                   : siftkv_buffer_grow(buffer, size + 1);
}

static inline siftkv_status buffer_append(siftkv_buffer *buffer, const void *data, size_t size)
{
    TRY(buffer_reserve(buffer, buffer->size + size));
    copy_bytes(buffer_end(buffer), data, size);
    buffer->size += size;
    return SIFTKV_OK;
}

/* Replaces the contents and puts a NUL after them. `bytes` may lie within the buffer. */
siftkv_status siftkv_buffer_assign(siftkv_buffer *buffer, siftkv_slice bytes);

/* Assigns the lowest key above all that start with the prefix. SIFTKV_END if the keys end first. */
siftkv_status siftkv_buffer_assign_prefix_end(siftkv_buffer *buffer, siftkv_slice prefix);

#endif
