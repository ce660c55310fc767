/* The expected rate of false positives, exact at every size.
 *
 * The textbook's (1 - e^(-kn/m))^k holds only in the limit. It takes the bits to be independent and
 * a key's probes to be distinct, and so promises a small filter a rate that it cannot keep. */
#ifndef SIFTKV_FILTER_RATE_H
#define SIFTKV_FILTER_RATE_H

#include "filter/kind.h"

/* Each probe lands anywhere in the filter, independently of the others. */
double siftkv_filter_scattered_rate(const filter_layout *layout);

/* The same, when all of a key's probes come from one 64-bit hash, which keys can share. */
double siftkv_filter_classic_rate(const filter_layout *layout);

/* A key picks a block, and each probe lands anywhere in that block. */
double siftkv_filter_blocked_rate(const filter_layout *layout);

#endif
