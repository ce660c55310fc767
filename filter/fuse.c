/* Building a filter is solving equations, one for each key: the XOR of its slots is its
 * fingerprint. They are solved by peeling. A slot that only one key uses can be left for last,
 * since whatever that key's other slots come to hold, this one can make up the difference. So the
 * key is set aside, which may leave other slots with only one key. With two slots a key:
 *
 *     a: 0 1      Only a uses slot 0, so peel a. Now only b uses slot 1, so peel b, and then c.
 *     b: 1 2      Fill the slots in the opposite order: 2 for c, then 1 for b, then 0 for a.
 *     c: 2 3      No step changes a slot that an earlier step has relied on.
 *
 * If keys were spread over the whole array, peeling would stall unless there were 1.3 slots for
 * each. The segments are the trick. The first and last ones are in reach of fewer keys, so they
 * peel at once. That thins out their neighbours, and the array burns inward from both ends like a
 * fuse, with only 1.08 slots a key. It can still go out by bad luck; then another salt is tried. */
#include "filter/fuse.h"

#include "filter/blocked.h"

#include <math.h>

enum { MAX_ATTEMPTS = 16 };

static uint64_t slot_count_of(const fuse_shape *shape)
{
    return (uint64_t)shape->segment_count << shape->segment_bits;
}

bool siftkv_fuse_is_sane(const fuse_shape *shape)
{
    return shape->salt % 2 == 1 && shape->segment_bits <= FUSE_MAX_SEGMENT_BITS &&
           shape->segment_count >= FUSE_ARITY && slot_count_of(shape) <= UINT32_MAX &&
           shape->fingerprint_bits >= 1 && shape->fingerprint_bits <= FUSE_MAX_FINGERPRINT_BITS;
}

uint64_t siftkv_fuse_size(const fuse_shape *shape)
{
    return (slot_count_of(shape) * shape->fingerprint_bits + 7) / 8 + FUSE_SLACK_BYTES;
}

double siftkv_fuse_rate(const fuse_shape *shape)
{
    return ldexp(1, -(int)shape->fingerprint_bits);
}

void siftkv_fuse_narrow(const fuse_shape *shape, const uint8_t *bytes, size_t start, size_t size,
                        uint32_t kept_bits, uint8_t *narrowed)
{
    const fuse_shape wide = *shape; /* a copy, which the stores below cannot seem to change */
    const uint64_t first = 8 * start / wide.fingerprint_bits;
    const uint64_t end = 8 * (start + size) / wide.fingerprint_bits;
    const uint64_t mask = (UINT64_C(1) << kept_bits) - 1;
    uint64_t at = first * kept_bits / 8;
    uint64_t pending = 0;
    uint32_t pending_bits = 0;
    for (uint64_t slot = first; slot < end && slot < slot_count_of(&wide); slot++) {
        pending |= (fuse_load(&wide, bytes, (uint32_t)(slot - first)) & mask) << pending_bits;
        pending_bits += kept_bits;
        const uint64_t little = htole64(pending);
        memcpy(narrowed + at, &little, sizeof little);
        at += pending_bits / 8;
        pending >>= pending_bits / 8 * 8;
        pending_bits %= 8;
    }
}

bool siftkv_fuse_choose_shape(size_t count, double bits_per_key, uint64_t salt, fuse_shape *shape)
{
    if (count < 2 || count > UINT32_MAX) {
        return false;
    }
    /* The paper's fits to its experiments. Few keys need more room each, as chance weighs more. */
    const double keys = (double)count;
    const double segment_bits =
        fmin(floor(log(keys) / log(2.91) - 0.5), (double)FUSE_MAX_SEGMENT_BITS);
    const double slots_per_key = fmax(1.075, 0.77 + 0.305 * log(600000) / log(keys));
    const double segment_count = ceil(keys * slots_per_key / exp2(segment_bits));

    const double budget_bits = 8 * (floor(keys * bits_per_key / 8) - FUSE_SLACK_BYTES);
    const double width = floor(budget_bits / (segment_count * exp2(segment_bits)));
    if (!(width >= 1)) {
        return false;
    }
    *shape = (fuse_shape){
        .salt = salt | 1,
        .segment_bits = (uint32_t)segment_bits,
        .segment_count = (uint32_t)segment_count,
        .fingerprint_bits = (uint32_t)fmin(width, (double)FUSE_MAX_FINGERPRINT_BITS),
    };
    const uint32_t probe_count = siftkv_blocked_best_probe_count(bits_per_key);
    return siftkv_fuse_is_sane(shape) &&
           siftkv_fuse_rate(shape) < siftkv_blocked_rate(bits_per_key, probe_count);
}

/* ---- Building ---- */

/* The scratch memory. A slot needs no list of its keys: their number and the XOR of their hashes
 * are enough, because that XOR is the hash itself once a single key is left. */
typedef struct {
    size_t slot_count;
    uint64_t *list;   /* slot_count + 1 entries: first the distinct hashes, later slot numbers */
    uint64_t *xors;   /* for each slot; directly after `list` */
    uint8_t *degrees; /* for each slot, how many keys use it */
} workspace;

size_t siftkv_fuse_scratch_size(const fuse_shape *shape)
{
    return (2 * slot_count_of(shape) + 1) * sizeof(uint64_t) + slot_count_of(shape);
}

/* Lists each hash once, since equal ones share all their slots and would never peel. The hashes go
 * through a hash table that borrows `xors` too, and so is under half full. Their place in it
 * follows their first slot, so the list comes out nearly sorted, which suits the cache. */
static size_t list_distinct(const fuse_shape *shape, const workspace *work, const uint64_t *hashes,
                            size_t count)
{
    __extension__ typedef unsigned __int128 wide;
    enum { LOOKAHEAD = 16 };
    uint64_t *const table = work->list;
    const size_t table_count = 2 * work->slot_count;
    memset(table, 0, table_count * sizeof *table);
    bool has_zero = false; /* which in the table means an empty place */
    for (size_t i = 0; i < count; i++) {
        if (i + LOOKAHEAD < count) {
            const uint64_t ahead = hashes[i + LOOKAHEAD] * shape->salt;
            __builtin_prefetch(table + (size_t)(((wide)ahead * table_count) >> 64), 1);
        }
        size_t place = (size_t)(((wide)(hashes[i] * shape->salt) * table_count) >> 64);
        while (table[place] != 0 && table[place] != hashes[i]) {
            place = place + 1 < table_count ? place + 1 : 0;
        }
        table[place] = hashes[i];
        has_zero |= hashes[i] == 0;
    }
    size_t distinct_count = 0;
    for (size_t place = 0; place < table_count; place++) {
        const uint64_t hash = table[place];
        work->list[distinct_count] = hash;
        distinct_count += hash != 0;
    }
    work->list[distinct_count] = 0;
    return distinct_count + has_zero;
}

/* Enters each listed hash in its slots. False if a slot has more keys than its byte can count. */
static bool enter_keys(const fuse_shape *shape, const workspace *work, size_t key_count)
{
    memset(work->xors, 0, work->slot_count * sizeof *work->xors);
    memset(work->degrees, 0, work->slot_count);
    for (size_t key = 0; key < key_count; key++) {
        const uint64_t hash = work->list[key];
        const fuse_spot spot = fuse_locate(shape, hash);
        for (size_t i = 0; i < FUSE_ARITY; i++) {
            work->xors[spot.slots[i]] ^= hash;
            if (++work->degrees[spot.slots[i]] == 0) {
                return false;
            }
        }
    }
    return true;
}

/* Returns how many keys were peeled. Their own slots are then in the list, in that order, and each
 * such slot has its key's hash in `xors`. Behind them the list is the queue of slots that have come
 * down to one key, which happens to a slot only once. */
static size_t peel(const fuse_shape *shape, const workspace *work)
{
    size_t queue_end = 0;
    for (size_t slot = 0; slot < work->slot_count; slot++) {
        work->list[queue_end] = slot; /* kept only if the end moves: no branch to mispredict */
        queue_end += work->degrees[slot] == 1;
    }
    size_t peeled_count = 0;
    for (size_t next = 0; next < queue_end; next++) {
        const uint64_t own_slot = work->list[next];
        if (work->degrees[own_slot] == 0) {
            continue; /* its key was peeled at another slot meanwhile */
        }
        const uint64_t hash = work->xors[own_slot];
        const fuse_spot spot = fuse_locate(shape, hash);
        for (size_t i = 0; i < FUSE_ARITY; i++) {
            work->xors[spot.slots[i]] ^= hash;
            work->list[queue_end] = spot.slots[i];
            queue_end += --work->degrees[spot.slots[i]] == 1;
        }
        work->xors[own_slot] = hash;
        work->list[peeled_count++] = own_slot;
    }
    return peeled_count;
}

/* Last peeled, first filled. A key's own slot is still zero, and gets what the others lack. */
static void fill_slots(const fuse_shape *shape, const workspace *work, size_t key_count,
                       uint8_t *bytes)
{
    memset(bytes, 0, siftkv_fuse_size(shape));
    for (size_t key = key_count; key-- > 0;) {
        const uint32_t own_slot = (uint32_t)work->list[key];
        const fuse_spot spot = fuse_locate(shape, work->xors[own_slot]);
        const uint64_t lacking = fuse_difference(shape, bytes, spot) >>
                                 (FUSE_MAX_FINGERPRINT_BITS - shape->fingerprint_bits);
        const uint64_t bit = fuse_first_bit(shape, own_slot);
        uint64_t little = 0;
        memcpy(&little, bytes + bit / 8, sizeof little);
        little |= htole64(lacking << bit % 8);
        memcpy(bytes + bit / 8, &little, sizeof little);
    }
}

bool siftkv_fuse_build(fuse_shape *shape, uint8_t *bytes, const uint64_t *hashes, size_t count,
                       void *scratch)
{
    const size_t slot_count = slot_count_of(shape);
    if (count > slot_count) {
        return false;
    }
    uint64_t *const words = scratch;
    const workspace work = {slot_count, words, words + slot_count + 1,
                            (uint8_t *)(words + 2 * slot_count + 1)};
    fuse_shape tried = *shape;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const size_t key_count = list_distinct(&tried, &work, hashes, count);
        if (enter_keys(&tried, &work, key_count) && peel(&tried, &work) == key_count) {
            fill_slots(&tried, &work, key_count, bytes);
            *shape = tried;
            return true;
        }
        tried.salt *= UINT64_C(0x9E3779B97F4A7C15); /* odd, so the salt stays odd */
    }
    return false;
}
