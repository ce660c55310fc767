/* Little-endian fields of the saved forms, at any alignment. */
#ifndef SIFTKV_FILTER_BYTES_H
#define SIFTKV_FILTER_BYTES_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t read_little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value |= (uint64_t)bytes[i] << (8 * i);
    }
    return value;
}

static inline void write_little_endian(uint8_t *bytes, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (uint8_t)(value >> (8 * i));
    }
}

#endif
