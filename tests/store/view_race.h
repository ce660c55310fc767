/* A view could be let go under a reader only in a window some nanoseconds wide, and commits come
 * far too seldom to hit that. So this works the two sides of engine/state/readers.h directly. */
#ifndef SIFTKV_TESTS_STORE_VIEW_RACE_H
#define SIFTKV_TESTS_STORE_VIEW_RACE_H

#include <siftkv/siftkv.h>

/* Runs read sections on a read-only handle while another thread replaces its view as fast as it
 * can. Returns the number of those whose view was let go before they ended. */
uint64_t count_lost_views(siftkv *db);

#endif
