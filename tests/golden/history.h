/* The writes that made the golden stores. Stores that are checked in depend on every detail here,
 * so add to this and never change it. */
#ifndef SIFTKV_TESTS_GOLDEN_HISTORY_H
#define SIFTKV_TESTS_GOLDEN_HISTORY_H

#include <siftkv/siftkv.h>

enum { GOLDEN_KEY_COUNT = 600, GOLDEN_ROUND_COUNT = 6 };

typedef struct {
    char key_bytes[320], value_bytes[6000];
    siftkv_slice key, value;
} golden_entry;

typedef enum { LEFT_ALONE, PUT, DELETED } golden_action;

/* What a round does to a key. Keys sort as their indexes do. Round 0 puts them all. */
golden_action golden_write(size_t round, size_t index, golden_entry *entry);

/* Whether the key is there after all rounds, as it is in every golden store. */
bool golden_result(size_t index, golden_entry *entry);

/* ---- Format 2 ----
 * In a store with expiry, what is DELETED was put to last until GOLDEN_PAST_MS, which was then
 * still to come. So it is there in the files, and hides the key's older versions. */
enum { GOLDEN_PAST_MS = 2000, GOLDEN_PREFIX_SIZE = 10 };

/* The expiry that a round gives to a key that it puts there. Round 0 gives none. */
uint64_t golden_expiry(size_t round, size_t index);

/* The expiry that a key which is there has after all rounds. */
uint64_t golden_final_expiry(size_t index);

#endif
