/* The manifest: a view as one small file. Replacing it is how every change of files commits. */
#ifndef SIFTKV_ENGINE_CATALOG_MANIFEST_H
#define SIFTKV_ENGINE_CATALOG_MANIFEST_H

#include "engine/catalog/view.h"

#define MANIFEST_MAGIC "siftkvMF"

/* Both may be skipped: they only say how to write new tables. */
enum { SETTING_FUSE = 2, SETTING_PREFIX_SIZE = 4 };

siftkv_status siftkv_manifest_encode(const struct view *view, siftkv_buffer *buffer);

/* Gives an unfinished view whose files are not open, or NULL after a failure. Where `known`, which
 * may be NULL, has the same file, the view shares that instead. */
siftkv_status siftkv_manifest_decode(const struct source *source, const struct view *known,
                                     struct view **decoded);
siftkv_status siftkv_manifest_read(struct directory *directory, const char *name,
                                   const struct view *known, struct view **read);

/* Durably replaces the manifest or the receipt, after making the view's files' names durable. Once
 * it has set `*may_be_replaced`, a failure leaves it unknown which version a crash would keep. */
siftkv_status siftkv_manifest_write(struct directory *directory, const char *name,
                                    const struct view *view, bool *may_be_replaced);

#endif
