/* In format 2, the descriptions of a table and of the store end in a list of fields: each a tag and
 * a string, and then a tag of 0. A later version can add a field without a new format. An odd tag
 * says that a reader must know the field, and an even one that it may skip it and a writer drop it.
 */
#ifndef SIFTKV_SST_FIELDS_H
#define SIFTKV_SST_FIELDS_H

#include "sst/base/coding.h"
#include "sst/source.h"

enum { END_OF_FIELDS = 0 };

/* Writes a field whose string is these numbers, as varints. */
void siftkv_field_encode(struct encoder *out, uint64_t tag, const uint64_t *numbers, size_t count);

/* Decodes the contents of one field, and returns false if it does not know the tag. */
typedef bool (*field_fn)(void *context, uint64_t tag, struct decoder *contents);

/* Reads a list to its end. A malformed one marks `in` as failed. An unknown field that must be
 * known is SIFTKV_NEWER_FORMAT. */
siftkv_status siftkv_fields_decode(struct decoder *in, const struct source *source, field_fn decode,
                                   void *context);

#endif
