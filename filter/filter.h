/* A filter's life, and the calls that pass through to its kind. */
#ifndef SIFTKV_FILTER_FILTER_H
#define SIFTKV_FILTER_FILTER_H

#include "filter/kind.h"

/* Makes a filter that owns its bits, which are zero. */
siftkv_filter_status siftkv_filter_allocate(const filter_layout *layout, siftkv_filter **filter);

/* Makes a filter that borrows `bits`. */
siftkv_filter_status siftkv_filter_borrow(const filter_layout *layout, const uint8_t *bits,
                                          siftkv_filter **filter);

#endif
