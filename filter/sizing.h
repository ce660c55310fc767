/* From what the user asks for to bits and probes. */
#ifndef SIFTKV_FILTER_SIZING_H
#define SIFTKV_FILTER_SIZING_H

#include "filter/kind.h"

/* Checks the options and works out the layout that they ask for. */
siftkv_filter_status siftkv_filter_plan(const siftkv_filter_options *options,
                                        filter_layout *layout);

#endif
