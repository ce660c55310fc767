/* How shared handles find each other, and know who is alive. There is no daemon and no leader.
 *
 * The handles that map one lock file's control page are a *group*, and each is a *member*, with a
 * number that is not used again. A process id would not do, since containers have equal ones. What
 * must end with its process is said by a lock on one byte, which the kernel drops:
 *
 *     siftkv.lock    byte 0    write-locked for the moment that a handle takes to join
 *                    byte 1    read-locked by every member; this keeps exclusive writers out
 *     the directory  a range   for each group, chosen by the lock file's inode; in that,
 *                    a byte    for each living member, and for each file that is not yet committed
 *
 * An exclusive writer locks every byte of both. The directory cannot be deleted from under a store,
 * so if the lock file is, the group goes on, and a newcomer sees locks outside its own range. */
#ifndef SIFTKV_ENGINE_STATE_SHARING_H
#define SIFTKV_ENGINE_STATE_SHARING_H

#include "engine/state/store.h"

/* The calls that give an int give 0 or a negated errno, as the file system does. */

/* Maps the control page of the open lock file, and becomes a member. EINPROGRESS while another is
 * joining, EAGAIN beside an exclusive writer, and EBUSY beside another group. After a failure, give
 * up every lock and leave. */
int siftkv_join_group(struct store *store);

/* Takes a new number, on a descriptor of the directory that no other member has. */
int siftkv_become_member(struct store *store);

/* Unmaps the page, if it is mapped. */
void siftkv_leave_group(struct store *store);

/* Whether the lock file is held by an exclusive writer, and not by a group. */
bool siftkv_has_exclusive_writer(const struct store *store);

/* In doubt, both say that others are there. An exclusive writer is always alone. */
bool siftkv_member_is_alive(const struct store *store, uint32_t member);
bool siftkv_store_is_alone(const struct store *store);

/* Gives a number for a new file, and keeps others from taking that file for a leftover until the
 * claim is dropped or the process dies. */
siftkv_status siftkv_claim_file_number(struct store *store, uint64_t *number);
void siftkv_drop_claim(const struct store *store, uint64_t number);

/* A descriptor does not see its own locks, so this takes another one of the store's directory. */
bool siftkv_file_is_claimed(const struct store *store, const struct directory *other,
                            uint64_t number);

#endif
