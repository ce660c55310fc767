/* A listing is what a directory really holds, to set against what the manifest says. */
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

#endif
