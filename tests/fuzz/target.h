/* What each fuzz target provides. libFuzzer drives it, and so does replay.c in ordinary builds. */
#ifndef SIFTKV_TESTS_FUZZ_TARGET_H
#define SIFTKV_TESTS_FUZZ_TARGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Aborts if the input makes the decoder break a rule. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whether the decoder accepted the last input, which shows that the checksums were passed. */
extern bool input_was_accepted;

/* Gives well-formed inputs to start from. */
typedef void (*seed_fn)(const void *data, size_t size);
void make_seeds(seed_fn emit);

static inline _Noreturn void broken_rule(const char *file, int line, const char *rule)
{
    printf("%s:%d: this does not hold: %s\n", file, line, rule);
    fflush(stdout);
    abort();
}

#define RULE(condition) ((condition) ? (void)0 : broken_rule(__FILE__, __LINE__, #condition))

#endif
