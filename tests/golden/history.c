#include "tests/golden/history.h"

#include <stdio.h>
#include <string.h>

/* The empty key, text with a shared prefix, a few long keys, and bytes that are not text. */
static size_t make_key(size_t index, char *bytes)
{
    if (index == 0) {
        return 0;
    }
    if (index >= GOLDEN_KEY_COUNT - 20) {
        const unsigned char binary[] = {0xFF, 0x00, index >> 8, index & 0xFF, 0x80};
        memcpy(bytes, binary, sizeof binary);
        return sizeof binary;
    }
    return (size_t)sprintf(bytes, "golden/%04zu/%0*d", index, index % 200 == 50 ? 300 : 1, 0);
}

/* Some values are empty, and one is larger than a block. */
static size_t make_value(size_t round, size_t index, char *bytes)
{
    size_t size = index == 301 ? 6000 : (index * 7 + round) % 23;
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (char)(index + round * 41 + i / 12);
    }
    return size;
}

golden_action golden_write(size_t round, size_t index, golden_entry *entry)
{
    static const size_t strides[GOLDEN_ROUND_COUNT] = {1, 2, 3, 5, 11, 17};
    if (index % strides[round] != 0) {
        return LEFT_ALONE;
    }
    entry->key = (siftkv_slice){entry->key_bytes, make_key(index, entry->key_bytes)};
    entry->value = (siftkv_slice){entry->value_bytes, make_value(round, index, entry->value_bytes)};
    return round > 0 && index / strides[round] % 4 == 1 ? DELETED : PUT;
}

bool golden_result(size_t index, golden_entry *entry)
{
    golden_action last = LEFT_ALONE;
    for (size_t round = GOLDEN_ROUND_COUNT; last == LEFT_ALONE;) {
        last = golden_write(--round, index, entry);
    }
    return last == PUT;
}

/* Some thousands of years from now, with a few at the very end of time. */
uint64_t golden_expiry(size_t round, size_t index)
{
    if (round == 0 || index % 7 == 0) {
        return SIFTKV_NEVER;
    }
    return index % 50 == 0 ? SIFTKV_NEVER - round : (UINT64_C(1) << 47) + 1000 * index + round;
}

uint64_t golden_final_expiry(size_t index)
{
    size_t round = GOLDEN_ROUND_COUNT - 1;
    for (golden_entry unused; golden_write(round, index, &unused) == LEFT_ALONE;) {
        round--;
    }
    return golden_expiry(round, index);
}
