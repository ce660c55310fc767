/* xxHash picks its vectors when it is compiled, so on x86-64 this one file is built with -mavx2.
 * The dispatcher of libxxhash would do the same, but not every build of that library has it. */
#include "filter/hash.h"
#include "sst/frame.h"

uint64_t siftkv_checksum_avx2(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}
