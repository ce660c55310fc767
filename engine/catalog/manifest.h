/* The manifest: a view as one small file. Replacing it is how every change of files commits. */
#ifndef SIFTKV_ENGINE_CATALOG_MANIFEST_H
#define SIFTKV_ENGINE_CATALOG_MANIFEST_H

#include "engine/catalog/view.h"

#define MANIFEST_MAGIC "siftkvMF"

siftkv_status siftkv_manifest_encode(const view *of, siftkv_buffer *to);

/* Gives an unfinished view whose files are not open, or NULL after a failure. Where `known`, which
 * may be NULL, has the same file, the view shares that instead. */
siftkv_status siftkv_manifest_decode(const source *from, const view *known, view **decoded);
siftkv_status siftkv_manifest_read(directory *in, const char *name, const view *known, view **read);

/* Durably replaces the manifest or the receipt, after making the view's files' names durable. Once
 * it has set `*may_be_replaced`, a failure leaves it unknown which version a crash would keep. */
siftkv_status siftkv_manifest_write(directory *in, const char *name, const view *of,
                                    bool *may_be_replaced);

#endif
