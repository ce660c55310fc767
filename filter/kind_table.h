/* From a kind's number to the kind. */
#ifndef SIFTKV_FILTER_KIND_TABLE_H
#define SIFTKV_FILTER_KIND_TABLE_H

#include "filter/kind.h"

/* NULL for a number that is no kind. SIFTKV_FILTER_ANY is none. */
const filter_kind *siftkv_filter_find_kind(uint64_t id);

#endif
