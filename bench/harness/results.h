/* The figures of a run, and the tables made of them. A measurement is named "row/entrant". Tables
 * are Markdown, and show the median over repetitions. */
#ifndef SIFTKV_BENCH_RESULTS_H
#define SIFTKV_BENCH_RESULTS_H

#include "bench/harness/support.h"

#include <stdio.h>

void results_record(const char *name, const char *metric, double value);

/* The median, or NaN if that was not measured. */
double result(const char *row, const char *entrant, const char *metric);

typedef struct {
    const char *heading, *row, *metric;
    int decimals;
} column;

/* Where the functions below print. */
void results_print_to(FILE *stream);

/* Prints a line for each entrant that has a figure in one of `columns`, which end with {0}. A
 * column or a table without any figure is left out. */
void print_table(const char *title, const column *columns);

/* Prints a figure that is derived from others, unless it is NaN. */
void print_ratio(const char *what, double ratio);

typedef enum { AT_LEAST, AT_MOST, ABOVE, BELOW } bound;

/* As print_ratio, with the project's target beside it. */
void print_target(const char *what, double figure, bound kind, double target);

#endif
