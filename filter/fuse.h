/* The binary fuse filter (Graf and Lemire, 2022), with four slots for each key. It is an array of
 * fingerprints, filled so that the four slots of every stored key XOR to that key's fingerprint.
 * The slots of an absent key do so only by chance: once in 2^fingerprint_bits.
 *
 * At 10 bits a key it errs a fifth as often as the blocked Bloom filter. In return a probe reads
 * four cache lines, and it is built from all of its keys at once. This is the arithmetic alone.
 * The caller owns the memory and hashes the key. */
#ifndef SIFTKV_FILTER_FUSE_H
#define SIFTKV_FILTER_FUSE_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    FUSE_ARITY = 4,             /* the slots of one key */
    FUSE_MAX_SEGMENT_BITS = 14, /* so many bits of the hash are set aside for each later slot */
    FUSE_MAX_FINGERPRINT_BITS = 32,
    FUSE_SLACK_BYTES = 7 /* after the last slot, so that every slot can be read as 8 bytes */
};

/* The array is cut into segments, and a key has one slot in each of four segments in a row. All of
 * this is stored with a filter: a reader never works it out from the number of keys. */
typedef struct {
    uint64_t salt;             /* odd; filters with other salts err on other keys */
    uint32_t segment_bits;     /* a segment has 2^segment_bits slots */
    uint32_t segment_count;    /* in the whole array; at least FUSE_ARITY */
    uint32_t fingerprint_bits; /* the width of a slot: 1 to FUSE_MAX_FINGERPRINT_BITS */
} fuse_shape;

/* Where a key's slots are, and what they must XOR to. */
typedef struct {
    uint32_t slots[FUSE_ARITY];
    uint32_t fingerprint; /* only its low fingerprint_bits count */
} fuse_spot;

static inline fuse_spot fuse_locate(const fuse_shape *shape, uint64_t hash)
{
    __extension__ typedef unsigned __int128 wide;
    const uint64_t mixed = hash * shape->salt;
    const uint32_t length = 1U << shape->segment_bits;
    const uint32_t within = length - 1;
    const uint32_t start_count = (shape->segment_count - (FUSE_ARITY - 1)) << shape->segment_bits;
    /* Adding the length steps to the next segment, and the XOR picks any slot within it. */
    const uint32_t first = (uint32_t)(((wide)mixed * start_count) >> 64);
    const uint32_t second = (first + length) ^ ((uint32_t)mixed & within);
    const uint32_t third = (second + length) ^ ((uint32_t)mixed >> FUSE_MAX_SEGMENT_BITS & within);
    const uint32_t fourth =
        (third + length) ^ ((uint32_t)(mixed >> 2 * FUSE_MAX_SEGMENT_BITS) & within);
    return (fuse_spot){{first, second, third, fourth}, (uint32_t)(hash >> 32)};
}

/* Slots are packed with no gaps, from the low bit of the first byte on. */
static inline uint64_t fuse_first_bit(const fuse_shape *shape, uint32_t slot)
{
    return (uint64_t)slot * shape->fingerprint_bits;
}

/* The slot is in the low bits of the result, and its neighbours are above it. */
static inline uint32_t fuse_load(const fuse_shape *shape, const uint8_t *bytes, uint32_t slot)
{
    const uint64_t bit = fuse_first_bit(shape, slot);
    uint64_t little = 0;
    memcpy(&little, bytes + bit / 8, sizeof little);
    return (uint32_t)(le64toh(little) >> bit % 8);
}

/* The bits in which the XOR of a key's slots differs from its fingerprint, at the top of the
 * result. One shift drops the neighbours of all four slots. */
static inline uint32_t fuse_difference(const fuse_shape *shape, const uint8_t *bytes,
                                       fuse_spot spot)
{
    const uint32_t difference = spot.fingerprint ^ fuse_load(shape, bytes, spot.slots[0]) ^
                                fuse_load(shape, bytes, spot.slots[1]) ^
                                fuse_load(shape, bytes, spot.slots[2]) ^
                                fuse_load(shape, bytes, spot.slots[3]);
    return difference << (FUSE_MAX_FINGERPRINT_BITS - shape->fingerprint_bits);
}

/* False is certain. There is no branch, so the four loads wait for memory together. */
static inline bool fuse_test(const fuse_shape *shape, const uint8_t *bytes, fuse_spot spot)
{
    return fuse_difference(shape, bytes, spot) == 0;
}

/* Starts loading what fuse_test will read. Not inlined, it would count as having no effect. */
__attribute__((always_inline)) static inline void
fuse_prefetch(const fuse_shape *shape, const uint8_t *bytes, fuse_spot spot)
{
    __builtin_prefetch(bytes + fuse_first_bit(shape, spot.slots[0]) / 8);
    __builtin_prefetch(bytes + fuse_first_bit(shape, spot.slots[1]) / 8);
    __builtin_prefetch(bytes + fuse_first_bit(shape, spot.slots[2]) / 8);
    __builtin_prefetch(bytes + fuse_first_bit(shape, spot.slots[3]) / 8);
}

/* Whether a shape that was read from a file may be given to the other functions. If so, no probe
 * reads past siftkv_fuse_size bytes. */
bool siftkv_fuse_is_sane(const fuse_shape *shape);

/* The bytes of the filter, with the slack. */
uint64_t siftkv_fuse_size(const fuse_shape *shape);

/* The expected share of absent keys that pass. */
double siftkv_fuse_rate(const fuse_shape *shape);

/* Makes a filter smaller by keeping only the low `kept_bits` of each slot. XOR works on each bit
 * alone, so the result is the filter of that width. This takes `size` bytes from offset `start` on,
 * which must be a multiple of fingerprint_bits, and writes their part of the `narrowed` filter. It
 * reads FUSE_SLACK_BYTES beyond them. */
void siftkv_fuse_narrow(const fuse_shape *shape, const uint8_t *bytes, size_t start, size_t size,
                        uint32_t kept_bits, uint8_t *narrowed);

/* Picks the shape for `count` hashes that has the widest fingerprint within `bits_per_key`. Returns
 * false where a blocked Bloom filter of as many bits would err no more often, as it does for a few
 * hundred keys or a few bits a key, and for more keys than 32 bits can give slots to. */
bool siftkv_fuse_choose_shape(size_t count, double bits_per_key, uint64_t salt, fuse_shape *shape);

/* The bytes of scratch memory that a build needs: about 19 for each key. */
size_t siftkv_fuse_scratch_size(const fuse_shape *shape);

/* Writes all the `bytes` of a filter that passes these hashes, of which some may be equal.
 * `scratch` is aligned as malloc aligns. A build may have to try other salts, so store the shape
 * only after it. False means that none of them served, and `bytes` are then untouched. */
bool siftkv_fuse_build(fuse_shape *shape, uint8_t *bytes, const uint64_t *hashes, size_t count,
                       void *scratch);

#endif
