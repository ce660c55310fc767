/* Finds the known word that a mistyped one was meant to be. */
#ifndef SIFTKV_CLI_SUGGESTION_H
#define SIFTKV_CLI_SUGGESTION_H

#include <siftkv/types.h>

typedef struct {
    siftkv_slice typed;
    const char *word; /* the nearest so far, or NULL while none is near enough */
    size_t distance;
} suggestion;

suggestion suggestion_for(siftkv_slice typed);
void suggestion_consider(suggestion *nearest, const char *word);

#endif
