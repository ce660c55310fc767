/* Who owns what is created for a store, and who may read it. The process is the wrong one to ask:
 * root may be compacting a service's store, with a umask that suits neither. So new files follow
 * the store's own, and new directories follow its directory. */
#ifndef SIFTKV_ENGINE_OS_PERMISSIONS_H
#define SIFTKV_ENGINE_OS_PERMISSIONS_H

#include "engine/os/directory.h"

/* New files follow the one that the directory's `model` names. This settles what they get while
 * that is missing: what `stand_in` has, and failing that the directory's owner. */
siftkv_status siftkv_default_permissions(struct directory *directory, const char *stand_in);

/* As the seam's OPEN_CREATE, but with the permissions that the directory's files are to have. */
int siftkv_create_descriptor(const struct directory *directory, const char *name);

/* Opens a directory that is to take copies of the files in `original`, and sees to it that those
 * are no more readable there. If it is missing, it is made with the original's owner and mode,
 * less the umask. `within` is as for siftkv_directory_open. */
siftkv_status siftkv_directory_open_for_copies(const struct directory *original,
                                               const struct directory *within, const char *path,
                                               struct directory *copies);

#endif
