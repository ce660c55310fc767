/* The two sizes that the planner needs and the manifest does not have: how much of a table a part
 * is, and how much older data a table hides. A tombstone of 20 bytes may free 100 MB, or nothing.
 */
#ifndef SIFTKV_ENGINE_COMPACTION_WEIGH_H
#define SIFTKV_ENGINE_COMPACTION_WEIGH_H

#include "engine/catalog/view.h"

/* Finds out what is not yet known, from indexes, filters and a sample of blocks. It cannot fail:
 * what cannot be read weighs as its footer says. Needs the compactor's lock. */
void siftkv_weigh_tables(const struct view *view);

/* Whether that has anything to do. */
bool siftkv_has_unweighed_tables(const struct view *view);

/* The bytes of its table that a part accounts for. The index tells that only to the block, and
 * the two estimates differ by the blocks at the part's ends. Until the table is weighed, both give
 * its size. */
typedef enum { AT_LEAST, AT_MOST } estimate;
uint64_t siftkv_part_bytes(const struct part *part, estimate which);

/* The most that all parts of the runs [first, end) come to. */
uint64_t siftkv_runs_bytes(const struct view *view, size_t first, size_t end);

/* The most that the runs [first, end) have within [from, to), taking each part whole. */
uint64_t siftkv_overlap_bytes(const struct view *view, size_t first, size_t end, siftkv_slice from,
                              siftkv_slice to);

/* How many tables of the runs older than that one have parts within [from, to). */
uint64_t siftkv_older_file_count(const struct view *view, size_t run_index, siftkv_slice from,
                                 siftkv_slice to);

#endif
