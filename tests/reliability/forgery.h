/* Files whose checksums are right and whose contents need not be. */
#ifndef SIFTKV_TESTS_RELIABILITY_FORGERY_H
#define SIFTKV_TESTS_RELIABILITY_FORGERY_H

#include "engine/catalog/view.h"
#include "tests/reliability/disk.h"

/* The frame whose header is at `offset`, unchecked. */
struct frame frame_at(const uint8_t *file, uint64_t offset);

/* A copy, for the caller to free, in which each frame that fits has right checksums. */
uint8_t *sealed_copy(siftkv_slice file, uint64_t identity);

struct source source_in_memory(const uint8_t *bytes, size_t size, uint64_t identity);

/* The first frame of that kind. Its payload lasts until the file changes. */
struct frame find_frame(disk *where, const char *path, frame_kind kind);

/* What a sorted file's footer says. The keys last until the file changes. */
struct table_info footer_of(disk *where, const char *path);

/* What the manifest says, for the caller to release. */
struct view *decode_manifest(disk *where, const char *path);

/* The format version in the label of a sorted file, a log or a manifest. */
uint64_t format_of(disk *where, const char *path);

/* Whether compaction has so far taken only a part of some sorted file. */
bool has_cut_table(const struct view *listed);

/* Overwrites part of a sorted file, a log or a manifest, and makes the checksums right again. */
void forge_bytes(disk *where, const char *path, size_t offset, siftkv_slice bytes);

/* Puts `info`, which must encode to the same size, in a sorted file's footer and in the manifest.
 */
void forge_table_info(disk *where, const char *path, const char *manifest,
                      const struct table_info *info);

#endif
