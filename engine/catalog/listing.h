/* From a store's directory to a view. A *listing* is what the directory really holds, to set
 * against what the manifest says. */
#ifndef SIFTKV_ENGINE_CATALOG_LISTING_H
#define SIFTKV_ENGINE_CATALOG_LISTING_H

#include "engine/catalog/view.h"

/* A directory that holds only this is the top of a fresh disk, and counts as empty. */
#define LOST_AND_FOUND_NAME "lost+found"

struct numbered_file {
    file_kind kind;
    uint64_t number;
};

/* Start it as {0}, and free it after a failure too. */
struct listing {
    const struct numbered_file *files; /* the logs and tables, by ascending number */
    size_t count;
    bool has_manifest, has_receipt;
    bool has_foreign_files;
    siftkv_buffer storage;
    siftkv_status status;
};

siftkv_status siftkv_listing_read(const struct directory *directory, struct listing *listing);
void siftkv_listing_free(struct listing *listing);

bool siftkv_listing_has(const struct listing *listing, file_kind kind, uint64_t number);

/* A number that is above all of the files'. */
uint64_t siftkv_listing_next_number(const struct listing *listing);

/* SIFTKV_NO_STORE if nothing was ever stored here. A creation that crashed counts as nothing. */
siftkv_status siftkv_listing_check_is_store(const struct listing *listing,
                                            struct directory *directory);

/* A log takes records only once a durable manifest lists it. So an unlisted newer one that has any
 * shows that an old manifest was put back, and is SIFTKV_CORRUPT. */
siftkv_status siftkv_listing_check_is_current(const struct listing *listing,
                                              struct directory *directory,
                                              const struct view *listed);

/* Unlinks the logs and tables that `listed` does not have; all of them if it is NULL. Tells
 * whether there were any. */
bool siftkv_listing_unlink_unlisted(const struct listing *listing,
                                    const struct directory *directory, const struct view *listed);

/* ---- Loading a view, also while a writer in another process is changing the files ---- */

/* Reads the manifest, but gives SIFTKV_NO_STORE where there never was one. */
siftkv_status siftkv_read_store_manifest(struct directory *directory, const struct view *known,
                                         struct view **read);

/* Whether the manifest is still the one that the view was read from. If it is not, a file that
 * seemed missing may only have been retired by the writer. */
siftkv_status siftkv_manifest_is_unchanged(struct directory *directory, const struct view *since,
                                           bool *unchanged);

/* SIFTKV_CORRUPT if an old manifest has been put back over a newer one. */
siftkv_status siftkv_check_manifest_is_current(struct directory *directory,
                                               const struct view *listed);

/* Replays the view's open logs, oldest first, and checks that each leads to the next. */
siftkv_status siftkv_replay_logs(const struct view *view);

/* Replays the view's logs and publishes what is new: up to `end`, which shared writers have
 * announced, or with END_OF_FILE as far as whole records go. */
#define END_OF_FILE UINT64_MAX
siftkv_status siftkv_follow_logs(const struct view *view, log_position end);

/* Gives a reference to a finished view with every file open and its logs followed to `end`. It
 * reuses what `known`, which may be NULL, has open, and may be `known` itself. A failure leaves
 * what `known` shows as it was. */
siftkv_status siftkv_load_view(struct directory *directory, const siftkv_options *options,
                               log_position end, struct view *known, struct view **loaded);

#endif
