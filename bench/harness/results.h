/* The figures of a run, and the tables made of them. A measurement is named "row/entrant". Tables
 * are Markdown, and show the median over repetitions. */
#ifndef SIFTKV_BENCH_RESULTS_H
#define SIFTKV_BENCH_RESULTS_H

#include "bench/harness/support.h"

#include <stdio.h>

void results_record(const char *name, const char *metric, double value);

/* Says what an entrant was measured on. Each table that shows it has those words under it, so that
 * no caption needs to be trusted for them. The three strings must last. */
void results_label(const char *row, const char *entrant, const char *text);

/* The median, or NaN if that was not measured. */
double result(const char *row, const char *entrant, const char *metric);

/* With SPEED_UP as its decimals, a column shows how many times as fast each line is as one other
 * line, which the heading names: an entrant, or FASTEST_PEER. */
typedef struct {
    const char *heading, *row, *metric;
    int decimals;
} column;

enum { SPEED_UP = -1 };
#define FASTEST_PEER "" /* of the entrants whose names do not start with "siftkv" */

/* Where the functions below print. */
void results_print_to(FILE *stream);

/* Prints a line for each entrant that has a figure in one of `columns`, which end with {0}. A
 * column or a table without any figure is left out. */
void print_table(const char *title, const column *columns);

/* The same, with a column for each entrant and a line for each of `lines`. */
void print_table_sideways(const char *title, const column *lines);

#endif
