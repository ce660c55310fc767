#include "suggestion.h"

#include <ctype.h>
#include <string.h>

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The insertions, deletions, replacements and swaps of neighbours that turn `typed` into `word`,
 * or `limit` if it takes at least that many. The small limit keeps the recursion cheap. */
static size_t edit_distance(const char *typed, size_t size, const char *word, size_t limit)
{
    while (size > 0 && tolower((uint8_t)*typed) == *word) {
        typed++, word++, size--;
    }
    if (size == 0 || *word == '\0' || limit == 0) {
        return smaller(size + strlen(word), limit);
    }
    size_t rest = edit_distance(typed + 1, size - 1, word + 1, limit - 1);
    rest = edit_distance(typed + 1, size - 1, word, rest);
    rest = edit_distance(typed, size, word + 1, rest);
    if (size > 1 && typed[0] == word[1] && typed[1] == word[0]) {
        rest = edit_distance(typed + 2, size - 2, word + 2, rest);
    }
    return rest + 1;
}

suggestion suggestion_for(siftkv_slice typed)
{
    /* Two edits turn any short word into some other. */
    return (suggestion){.typed = typed, .distance = typed.size <= 4 ? 2 : 3};
}

void suggestion_consider(suggestion *nearest, const char *word)
{
    const siftkv_slice typed = nearest->typed;
    bool abbreviates = typed.size >= 3 && strncmp(word, typed.data, typed.size) == 0;
    size_t distance =
        abbreviates ? 0 : edit_distance(typed.data, typed.size, word, nearest->distance);
    if (distance < nearest->distance) {
        nearest->word = word;
        nearest->distance = distance;
    }
}
