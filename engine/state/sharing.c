#include "engine/state/sharing.h"

#include <sys/stat.h>

static const struct byte_range joining_byte = {0, 1};
static const struct byte_range members_byte = {1, 1};
static const struct byte_range exclusive_byte = {2, 1};

/* A group's range has this many bytes for members, and then as many for files. */
#define NAME_COUNT (UINT64_C(1) << 31)
#define GROUP_RANGE_SIZE (2 * NAME_COUNT)

static struct byte_range member_byte(const struct store *store, uint32_t member)
{
    return (struct byte_range){store->group_start + member, 1};
}

static struct byte_range file_byte(const struct store *store, uint64_t number)
{
    return (struct byte_range){store->group_start + NAME_COUNT + number % NAME_COUNT, 1};
}

static int lock_in_directory(const struct store *store, struct byte_range range, lock_state state)
{
    return store->home.fs->lock(store->home.fs, store->home.descriptor, range, state);
}

static int is_locked_in(const struct directory *directory, struct byte_range range)
{
    return directory->fs->is_locked(directory->fs, directory->descriptor, range);
}

/* ---- Joining ---- */

/* Of two rivals that each lock and then look, the later to look sees the other. Byte 0 of the range
 * is no member's, and serves until this handle has a number. */
static int enter_directory(struct store *store, const struct file_status *lock_file)
{
    store->group_start = (lock_file->inode % (NAME_COUNT - 2) + 1) * GROUP_RANGE_SIZE;
    const struct byte_range below = {0, store->group_start};
    const struct byte_range above = {store->group_start + GROUP_RANGE_SIZE, 0};
    int result = lock_in_directory(store, member_byte(store, 0), READ_LOCKED);
    result = result != 0 ? result : is_locked_in(&store->home, below);
    result = result != 0 ? result : is_locked_in(&store->home, above);
    return result > 0 ? -EBUSY : result;
}

/* Writing the zeros also allocates the page, so that using it on a full disk raises no SIGBUS. The
 * file is never truncated, for the same reason. */
static int clear_page(struct store *store)
{
    static const char zeros[CONTROL_PAGE_SIZE];
    struct file_system *const fs = store->home.fs;
    for (size_t done = 0; done < sizeof zeros;) {
        const int64_t result =
            fs->write(fs, store->lock.descriptor, zeros, sizeof zeros - done, done);
        if (result <= 0 && result != -EINTR) {
            return result == 0 ? -ENOSPC : (int)result;
        }
        done += (size_t)MAX(result, 0);
    }
    return 0;
}

static int map_page(struct store *store, const struct file_status *directory)
{
    struct file_system *const fs = store->home.fs;
    const int others = fs->is_locked(fs, store->lock.descriptor, members_byte);
    int result = others == 0 ? clear_page(store) : MIN(others, 0);
    void *page = NULL;
    result =
        result < 0 ? result : fs->map_shared(fs, store->lock.descriptor, CONTROL_PAGE_SIZE, &page);
    if (result < 0) {
        return result;
    }
    struct control *const control = store->control = page;
    if (others == 0) {
        control->layout = CONTROL_LAYOUT;
        control->directory_inode = directory->inode;
        control->epoch = 1;
    }
    return control->layout == CONTROL_LAYOUT && control->directory_inode == directory->inode
               ? fs->lock(fs, store->lock.descriptor, members_byte, READ_LOCKED)
               : -EBUSY;
}

static int join(struct store *store)
{
    struct file_system *const fs = store->home.fs;
    struct file_status directory = {0};
    struct file_status opened = {0};
    struct file_status named = {0};
    int result = fs->examine(fs, store->home.descriptor, NULL, &directory);
    result = result < 0 ? result : fs->examine(fs, store->lock.descriptor, NULL, &opened);
    result = result < 0 ? result : fs->examine(fs, store->home.descriptor, LOCK_NAME, &named);
    /* The page must not be written through a link to some other file. */
    if (result == 0 && !(S_ISREG(named.permissions.mode) && is_same_file(&opened, &named))) {
        result = -ELOOP;
    }
    result = result < 0 ? result : enter_directory(store, &opened);
    result = result < 0 ? result : map_page(store, &directory);
    return result < 0 ? result : siftkv_become_member(store);
}

int siftkv_join_group(struct store *store)
{
    struct file_system *const fs = store->home.fs;
    int result = fs->lock(fs, store->lock.descriptor, joining_byte, WRITE_LOCKED);
    if (result == -EAGAIN && !siftkv_has_exclusive_writer(store)) {
        return -EINPROGRESS;
    }
    result = result < 0 ? result : join(store);
    return result < 0 ? result : fs->lock(fs, store->lock.descriptor, joining_byte, UNLOCKED);
}

int siftkv_become_member(struct store *store)
{
    store->member = (uint32_t)(store->control->last_member++ % (NAME_COUNT - 1) + 1);
    store->epoch = store->control->epoch;
    store->handle.change_count = &store->control->change_count;
    return lock_in_directory(store, member_byte(store, store->member), READ_LOCKED);
}

void siftkv_leave_group(struct store *store)
{
    if (store->control != &store->own_control) {
        store->home.fs->unmap(store->home.fs, store->control, CONTROL_PAGE_SIZE);
        store->control = &store->own_control;
        store->handle.change_count = &store->control->change_count;
    }
}

/* ---- Who is there ---- */

bool siftkv_has_exclusive_writer(const struct store *store)
{
    return store->home.fs->is_locked(store->home.fs, store->lock.descriptor, exclusive_byte) != 0;
}

bool siftkv_member_is_alive(const struct store *store, uint32_t member)
{
    return member == store->member || is_locked_in(&store->home, member_byte(store, member)) != 0;
}

bool siftkv_store_is_alone(const struct store *store)
{
    return !store->is_shared ||
           is_locked_in(&store->home, (struct byte_range){store->group_start, NAME_COUNT}) == 0;
}

/* ---- Files that are not yet committed ---- */

siftkv_status siftkv_claim_file_number(struct store *store, uint64_t *number)
{
    *number = store->control->next_file_number++;
    return check_os(
        store->is_shared ? lock_in_directory(store, file_byte(store, *number), READ_LOCKED) : 0,
        "lock", store->home.path.data, NULL);
}

void siftkv_drop_claim(const struct store *store, uint64_t number)
{
    if (store->is_shared) {
        (void)lock_in_directory(store, file_byte(store, number), UNLOCKED);
    }
}

bool siftkv_file_is_claimed(const struct store *store, const struct directory *other,
                            uint64_t number)
{
    return store->is_shared && is_locked_in(other, file_byte(store, number)) != 0;
}
