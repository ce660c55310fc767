/* The fast miss of a prefix. That of a key is siftkv_get itself. */
#ifndef SIFTKV_ENGINE_READ_FAST_MISS_H
#define SIFTKV_ENGINE_READ_FAST_MISS_H

#include <siftkv/siftkv.h>

/* True if the filters show that no key has the prefix just now. False settles nothing: it is also
 * the answer to all that is unusual, bad arguments included. Not for use in a read section. */
bool siftkv_sift_prefix(const siftkv *db, siftkv_slice prefix);

#endif
