/* Reading a table that may be damaged. */
#ifndef SIFTKV_SST_TABLE_CHECK_H
#define SIFTKV_SST_TABLE_CHECK_H

#include "sst/table.h"

/* Checks every byte, the order of keys, the index, the counts, the footer against `table->info`,
 * and each key against the filter. Stops with SIFTKV_CORRUPT at the first fault. */
siftkv_status siftkv_table_check(struct table *table);

/* Told of each stretch of a table's blocks that had to be passed over. */
typedef void (*gap_fn)(void *context, const struct source *source, uint64_t start, uint64_t end);

/* Gives the entries of every sound block, using neither the index nor the filter. It can only go
 * forward, from the start, once. The table must outlive the iterator. */
siftkv_status siftkv_table_salvage(const struct table *table, gap_fn report, void *context,
                                   struct iterator **entries);

#endif
