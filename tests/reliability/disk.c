#include "tests/reliability/disk.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/reliability/disk_node.h"
#include "tests/reliability/harness.h"

enum { FIRST_DESCRIPTOR = 3, DESCRIPTOR_LIMIT = 1024 };

typedef struct {
    node *target;
    open_mode mode;
    size_t process;
    char name[NAME_CAPACITY];
} open_file;

typedef struct mapping {
    struct mapping *next;
    node *target;
    void *bytes;
    size_t process, shared_size; /* the size is 0 for a copy */
} mapping;

typedef struct {
    const open_file *owner;
    uint64_t start, end;
    lock_state state;
} byte_lock;

struct disk {
    struct file_system fs; /* first, so that a pointer to it is a pointer to the disk */
    struct clock clock;
    atomic_uint now_ms;
    pthread_mutex_t mutex;
    node_tree tree;
    open_file *files[DESCRIPTOR_LIMIT];
    mapping *mappings;
    byte_lock *locks;
    size_t lock_count;
    _Atomic size_t process;  /* whose calls these are */
    uint64_t dead_processes; /* a bit for each */
    size_t open_count, capacity;
    bool refuses_links;
    disk_hook hook;
    void *hook_context;
};

static disk *enter(struct file_system *fs)
{
    disk *self = (disk *)fs;
    pthread_mutex_lock(&self->mutex);
    return self;
}

static int leave(disk *self, int result)
{
    pthread_mutex_unlock(&self->mutex);
    return result;
}

static int ask_hook(struct file_system *fs, disk_call call, const char *name)
{
    disk *self = enter(fs);
    disk_hook hook = self->hook;
    void *context = self->hook_context;
    leave(self, 0);
    int error = hook && !disk_process_is_dead(self) ? hook(context, call, name) : 0;
    return disk_process_is_dead(self) ? EIO : error;
}

static open_file *file_of(struct file_system *fs, int file)
{
    open_file *found = file >= 0 && file < DESCRIPTOR_LIMIT ? ((disk *)fs)->files[file] : NULL;
    REQUIRE(found, "descriptor %d is used but not open", file);
    return found;
}

/* ---- Paths ---- */

typedef struct {
    int error;
    node *directory;
    char name[NAME_CAPACITY];
    node *target; /* NULL if the last name is missing */
} place;

static place locate(disk *self, int directory, const char *path)
{
    bool from_root = directory == WORKING_DIRECTORY || path[0] == '/';
    place at = {.target = from_root ? self->tree.root : file_of(&self->fs, directory)->target};
    at.directory = at.target;
    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        if (!at.target || !at.target->parent) {
            return (place){.error = at.target ? ENOTDIR : ENOENT};
        }
        size_t size = strcspn(path, "/");
        snprintf(at.name, sizeof at.name, "%.*s", (int)size, path);
        path += size;
        at.directory = at.target;
        if (strcmp(at.name, "..") == 0) {
            at.target = at.directory->parent;
        } else if (strcmp(at.name, ".") != 0) {
            at.target = node_child(at.directory, at.name);
        }
    }
    return at;
}

static int error_if_missing(const place *at)
{
    if (at->error) {
        return at->error;
    }
    return at->target ? 0 : ENOENT;
}

static int error_if_present(const place *at)
{
    return at->target ? EEXIST : at->error;
}

/* ---- Files ---- */

static int open_at(disk *self, place at, open_mode mode)
{
    bool creates = mode == OPEN_CREATE;
    int error = creates ? error_if_present(&at) : error_if_missing(&at);
    if (error) {
        return -error;
    }
    if (creates) {
        at.target = tree_add(&self->tree, NULL);
        node_change_name(at.directory, at.target, "", at.name);
    }
    if ((mode == OPEN_DIRECTORY) != (at.target->parent != NULL)) {
        return mode == OPEN_DIRECTORY ? -ENOTDIR : -EISDIR;
    }
    for (int file = FIRST_DESCRIPTOR; file < DESCRIPTOR_LIMIT; file++) {
        if (!self->files[file]) {
            open_file opened = {.target = at.target, .mode = mode, .process = self->process};
            memcpy(opened.name, at.name, sizeof opened.name);
            self->files[file] = copy_of(&opened, sizeof opened);
            self->open_count++;
            at.target->holders++;
            return file;
        }
    }
    return -EMFILE;
}

static int open_path(struct file_system *fs, int directory, const char *name, open_mode mode)
{
    mode = mode == OPEN_PRIVATE ? OPEN_CREATE : mode;
    int error = ask_hook(fs, mode == OPEN_CREATE ? CALL_CREATE : CALL_OPEN, name);
    disk *self = enter(fs);
    return leave(self, error ? -error : open_at(self, locate(self, directory, name), mode));
}

/* The store never unlocks just a part of what it has locked. */
static void remove_locks(disk *self, const open_file *owner, uint64_t start, uint64_t end)
{
    for (size_t i = self->lock_count; i-- > 0;) {
        byte_lock *each = &self->locks[i];
        if (each->owner == owner && each->start >= start && each->end <= end) {
            *each = self->locks[--self->lock_count];
        }
    }
}

static void close_file(struct file_system *fs, int file)
{
    disk *self = enter(fs);
    open_file *opened = file_of(fs, file);
    remove_locks(self, opened, 0, UINT64_MAX);
    opened->target->holders--;
    free(opened);
    self->files[file] = NULL;
    self->open_count--;
    leave(self, 0);
}

static int64_t size_of_file(struct file_system *fs, int file)
{
    const open_file *opened = file_of(fs, file);
    int error = ask_hook(fs, CALL_SIZE, opened->name);
    disk *self = enter(fs);
    return leave(self, error ? -error : (int)opened->target->bytes.size);
}

static int64_t read_file(struct file_system *fs, int file, void *data, size_t size, uint64_t offset)
{
    const open_file *opened = file_of(fs, file);
    size_t unit = opened->mode == OPEN_DIRECT ? DIRECT_ALIGNMENT : 1;
    if (((uintptr_t)data | size | offset) % unit != 0) {
        return -EINVAL;
    }
    int error = ask_hook(fs, CALL_READ, opened->name);
    if (error > 0) {
        return -error;
    }
    if (error == SHORT_TRANSFER) {
        size = (size / unit + 1) / 2 * unit;
    }
    disk *self = enter(fs);
    byte_string bytes = opened->target->bytes;
    size_t left = offset < bytes.size ? bytes.size - offset : 0;
    size = size < left ? size : left;
    if (size > 0) {
        memcpy(data, bytes.data + offset, size);
    }
    return leave(self, (int)size);
}

/* Skips every third request, as the seam allows. */
static void read_many(struct file_system *fs, struct read_request *requests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct read_request *each = &requests[i];
        int64_t done = 0;
        if (i % 3 != 2) {
            done = read_file(fs, each->file, each->data, each->size, each->offset);
        }
        each->done = done > 0 ? (size_t)done : 0;
    }
}

static size_t room_of(disk *self)
{
    if (self->capacity == UNLIMITED) {
        return INT64_MAX;
    }
    size_t used = tree_used_bytes(&self->tree);
    return used < self->capacity ? self->capacity - used : 0;
}

static int64_t write_file(struct file_system *fs, int file, const void *data, size_t size,
                          uint64_t offset)
{
    const open_file *opened = file_of(fs, file);
    REQUIRE(opened->mode == OPEN_UPDATE || opened->mode == OPEN_CREATE,
            "%s is written but not open for writing", opened->name);
    int error = ask_hook(fs, CALL_WRITE, opened->name);
    if (error > 0) {
        return -error;
    }
    if (error == SHORT_TRANSFER) {
        size = (size + 1) / 2;
    }
    disk *self = enter(fs);
    size_t furthest = opened->target->bytes.size + room_of(self);
    if (offset + size > furthest) {
        if (offset >= furthest) {
            return leave(self, -ENOSPC);
        }
        size = furthest - offset;
    }
    node_write(opened->target, offset, data, size);
    return leave(self, (int)size);
}

static int sync_file(struct file_system *fs, int file)
{
    const open_file *opened = file_of(fs, file);
    bool is_directory = opened->mode == OPEN_DIRECTORY;
    disk *self = enter(fs);
    uint64_t covered = opened->target->serial;
    leave(self, 0);
    bool was_dead = disk_process_is_dead(self);
    int error = ask_hook(fs, is_directory ? CALL_SYNC_DIRECTORY : CALL_SYNC_FILE, opened->name);
    enter(fs);
    if (!error) {
        node_sync(opened->target, covered);
    } else if (error != EINTR && !was_dead) {
        node_drop_unsynced_writes(opened->target);
    }
    return leave(self, -error);
}

static int sync_all(struct file_system *fs, int file)
{
    int error = ask_hook(fs, CALL_SYNC_DIRECTORY, file_of(fs, file)->name);
    disk *self = enter(fs);
    for (node *each = self->tree.all; each && !error; each = each->next) {
        node_sync(each, UINT64_MAX);
    }
    return leave(self, -error);
}

/* There is one user, and modes are fixed. directory_test.c uses the real file system. */
static int examine(struct file_system *fs, int file, const char *name, struct file_status *status)
{
    int error = ask_hook(fs, CALL_SIZE, name ? name : file_of(fs, file)->name);
    disk *self = enter(fs);
    place at = locate(self, file, name ? name : "");
    error = error ? error : error_if_missing(&at);
    if (!error) {
        uint32_t mode = at.target->parent ? S_IFDIR | 0755 : S_IFREG | 0644;
        *status = (struct file_status){.inode = (uintptr_t)at.target, .permissions.mode = mode};
    }
    return leave(self, -error);
}

static int change_owner(struct file_system *fs, int file, uint32_t user, uint32_t group)
{
    (void)file_of(fs, file);
    return user == 0 && group == 0 ? 0 : -EPERM;
}

static int change_mode(struct file_system *fs, int file, uint32_t mode)
{
    (void)file_of(fs, file);
    return mode == 0644 ? 0 : -EPERM;
}

static void start_writeback(struct file_system *fs, int file, uint64_t offset, uint64_t size)
{
    (void)file_of(fs, file);
    (void)offset;
    (void)size;
}

/* A copy of exactly the file's size, so that AddressSanitizer sees any read past its end. */
static int map_file(struct file_system *fs, int file, size_t size, const void **bytes)
{
    const open_file *opened = file_of(fs, file);
    int error = size == 0 ? EINVAL : ask_hook(fs, CALL_MAP, opened->name);
    disk *self = enter(fs);
    if (!error) {
        byte_string whole = opened->target->bytes;
        void *copy = copy_of(whole.data, size < whole.size ? size : whole.size);
        self->mappings = copy_of(&(mapping){self->mappings, opened->target, copy, self->process, 0},
                                 sizeof(mapping));
        *bytes = copy;
        opened->target->holders++;
        self->open_count++;
    }
    return leave(self, -error);
}

/* Each process has the memory at an address of its own, so that it can be taken from a dead one. It
 * starts with the file's bytes, but is never written back, as nothing may rely on that. */
static int map_shared(struct file_system *fs, int file, size_t size, void **bytes)
{
    const open_file *opened = file_of(fs, file);
    int error = ask_hook(fs, CALL_MAP, opened->name);
    disk *self = enter(fs);
    if (error) {
        return leave(self, -error);
    }
    node *target = opened->target;
    REQUIRE(target->bytes.size >= size, "a mapping past the end of %s", opened->name);
    const mapping *other = self->mappings;
    while (other && !(other->target == target && other->shared_size > 0 &&
                      !(self->dead_processes >> other->process & 1))) {
        other = other->next;
    }
    *bytes = other ? mremap(other->bytes, 0, size, MREMAP_MAYMOVE)
                   : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(*bytes != MAP_FAILED, "the test ran out of memory");
    if (!other) {
        memcpy(*bytes, target->bytes.data, size);
    }
    self->mappings =
        copy_of(&(mapping){self->mappings, target, *bytes, self->process, size}, sizeof(mapping));
    target->holders++;
    self->open_count++;
    return leave(self, 0);
}

static void unmap_file(struct file_system *fs, const void *bytes, size_t size)
{
    (void)size;
    disk *self = enter(fs);
    mapping **link = &self->mappings;
    while (*link && (*link)->bytes != bytes) {
        link = &(*link)->next;
    }
    mapping *found = *link;
    REQUIRE(found, "what is unmapped was not mapped");
    *link = found->next;
    found->target->holders--;
    if (found->shared_size > 0) {
        munmap(found->bytes, found->shared_size);
    } else {
        free(found->bytes);
    }
    free(found);
    self->open_count--;
    leave(self, 0);
}

static byte_lock lock_of(const open_file *owner, struct byte_range range, lock_state state)
{
    return (byte_lock){owner, range.start, range.size ? range.start + range.size : UINT64_MAX,
                       state};
}

static bool conflicts(const disk *self, byte_lock wanted)
{
    for (size_t i = 0; i < self->lock_count; i++) {
        const byte_lock *held = &self->locks[i];
        if (held->owner != wanted.owner && held->owner->target == wanted.owner->target &&
            held->start < wanted.end && wanted.start < held->end &&
            (held->state == WRITE_LOCKED || wanted.state == WRITE_LOCKED)) {
            return true;
        }
    }
    return false;
}

static int lock_file(struct file_system *fs, int file, struct byte_range range, lock_state state)
{
    byte_lock wanted = lock_of(file_of(fs, file), range, state);
    int error = state == UNLOCKED ? 0 : ask_hook(fs, CALL_LOCK, wanted.owner->name);
    disk *self = enter(fs);
    if (error || (state != UNLOCKED && conflicts(self, wanted))) {
        return leave(self, error ? -error : -EAGAIN);
    }
    remove_locks(self, wanted.owner, wanted.start, wanted.end);
    if (state != UNLOCKED) {
        self->locks = resized(self->locks, (self->lock_count + 1) * sizeof wanted);
        self->locks[self->lock_count++] = wanted;
    }
    return leave(self, 0);
}

static int is_locked(struct file_system *fs, int file, struct byte_range range)
{
    byte_lock wanted = lock_of(file_of(fs, file), range, WRITE_LOCKED);
    disk *self = enter(fs);
    return leave(self, !disk_process_is_dead(self) && conflicts(self, wanted));
}

/* ---- Directories ---- */

static int64_t room_left(struct file_system *fs, int directory)
{
    int error = ask_hook(fs, CALL_SIZE, file_of(fs, directory)->name);
    disk *self = enter(fs);
    int64_t room = error ? -error : (int64_t)room_of(self);
    leave(self, 0);
    return room;
}

static int make_directory(struct file_system *fs, int directory, const char *name, uint32_t mode)
{
    (void)mode;
    int error = ask_hook(fs, CALL_MAKE_DIRECTORY, name);
    disk *self = enter(fs);
    place at = locate(self, directory, name);
    error = error ? error : error_if_present(&at);
    if (!error) {
        node_change_name(at.directory, tree_add(&self->tree, at.directory), "", at.name);
    }
    return leave(self, -error);
}

/* Whether `target` may be removed, or replaced, by a call that is meant for that kind of node. */
static int error_if_not_removable(const node *target, bool as_directory)
{
    if (as_directory != (target->parent != NULL)) {
        return as_directory ? ENOTDIR : EISDIR;
    }
    return target->names.count > 0 ? ENOTEMPTY : 0;
}

static int remove_name(struct file_system *fs, int directory, const char *name, bool as_directory)
{
    int error = ask_hook(fs, CALL_REMOVE, name);
    disk *self = enter(fs);
    place at = locate(self, directory, name);
    error = error ? error : error_if_missing(&at);
    error = error ? error : error_if_not_removable(at.target, as_directory);
    if (!error) {
        node_change_name(at.directory, at.target, at.name, "");
    }
    return leave(self, -error);
}

static int remove_directory(struct file_system *fs, int directory, const char *name)
{
    return remove_name(fs, directory, name, true);
}

static int unlink_file(struct file_system *fs, int directory, const char *name)
{
    return remove_name(fs, directory, name, false);
}

static int list_directory(struct file_system *fs, int directory, name_fn visit, void *context)
{
    const open_file *opened = file_of(fs, directory);
    int error = ask_hook(fs, CALL_LIST, opened->name);
    if (error) {
        return -error;
    }
    disk *self = enter(fs);
    entry_list names = opened->target->names;
    names.entries = copy_of(names.entries, names.count * sizeof *names.entries);
    leave(self, 0);
    /* Newest first, for the most part, so that nothing can lean on the order. */
    for (size_t i = names.count; i > 0; i--) {
        visit(context, names.entries[i - 1].name);
    }
    free(names.entries);
    return 0;
}

static int rename_file(struct file_system *fs, int directory, const char *from, const char *to)
{
    int error = ask_hook(fs, CALL_RENAME, to);
    disk *self = enter(fs);
    place source = locate(self, directory, from);
    place destination = locate(self, directory, to);
    error = error ? error : error_if_missing(&source);
    error = error ? error : destination.error;
    if (!error && destination.target) {
        error = error_if_not_removable(destination.target, source.target->parent != NULL);
    }
    if (!error) {
        REQUIRE(source.directory == destination.directory, "%s is renamed across directories", to);
        node_change_name(source.directory, source.target, source.name, destination.name);
    }
    return leave(self, -error);
}

static int link_file(struct file_system *fs, int from_directory, const char *from, int to_directory,
                     const char *to)
{
    int error = ask_hook(fs, CALL_LINK, to);
    disk *self = enter(fs);
    place source = locate(self, from_directory, from);
    place destination = locate(self, to_directory, to);
    error = error ? error : error_if_missing(&source);
    error = error ? error : error_if_present(&destination);
    error = !error && self->refuses_links ? EXDEV : error;
    if (!error) {
        node_change_name(destination.directory, source.target, "", destination.name);
    }
    return leave(self, -error);
}

/* ---- The disk as a whole ---- */

static uint64_t wall_ms(struct clock *clock)
{
    return ((disk *)((char *)clock - offsetof(disk, clock)))->now_ms;
}

static disk *disk_of(node_tree tree, const disk *original)
{
    disk *self = calloc(1, sizeof *self);
    REQUIRE(self, "the test ran out of memory");
    self->fs = (struct file_system){
        .open = open_path,
        .close = close_file,
        .size = size_of_file,
        .read = read_file,
        .write = write_file,
        .sync = sync_file,
        .sync_all = sync_all,
        .examine = examine,
        .change_owner = change_owner,
        .change_mode = change_mode,
        .read_many = read_many,
        .start_writeback = start_writeback,
        .map = map_file,
        .map_shared = map_shared,
        .unmap = unmap_file,
        .lock = lock_file,
        .is_locked = is_locked,
        .room = room_left,
        .make_directory = make_directory,
        .remove_directory = remove_directory,
        .list = list_directory,
        .rename = rename_file,
        .link = link_file,
        .unlink = unlink_file,
    };
    pthread_mutex_init(&self->mutex, NULL);
    self->clock = *siftkv_system_clock();
    self->clock.wall_ms = wall_ms;
    self->now_ms = original ? original->now_ms : START_MS;
    self->tree = tree;
    self->refuses_links = original && original->refuses_links;
    self->capacity = original ? original->capacity : UNLIMITED;
    return self;
}

disk *disk_new(void)
{
    node_tree tree;
    tree_init(&tree);
    return disk_of(tree, NULL);
}

void disk_free(disk *self)
{
    REQUIRE(self->open_count == 0, "%zu descriptors or mappings leaked", self->open_count);
    tree_free(&self->tree);
    free(self->locks);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

struct file_system *disk_file_system(disk *self)
{
    return &self->fs;
}

void disk_set_hook(disk *self, disk_hook hook, void *context)
{
    enter(&self->fs);
    self->hook = hook;
    self->hook_context = context;
    leave(self, 0);
}

struct clock *disk_clock(disk *self)
{
    return &self->clock;
}

uint32_t disk_now_ms(disk *self)
{
    return self->now_ms;
}

void disk_pass_time(disk *self, uint32_t ms)
{
    self->now_ms += ms;
}

void disk_refuse_links(disk *self)
{
    self->refuses_links = true;
}

void disk_set_capacity(disk *self, size_t bytes)
{
    enter(&self->fs);
    self->capacity = bytes;
    leave(self, 0);
}

size_t disk_used_bytes(disk *self)
{
    enter(&self->fs);
    size_t used = tree_used_bytes(&self->tree);
    leave(self, 0);
    return used;
}

size_t disk_open_count(disk *self)
{
    enter(&self->fs);
    return (size_t)leave(self, (int)self->open_count);
}

size_t disk_act_as(disk *self, size_t process)
{
    size_t before = self->process;
    self->process = process;
    return before;
}

bool disk_process_is_dead(const disk *self)
{
    return self->dead_processes >> self->process & 1;
}

void disk_kill_process(disk *self)
{
    self->dead_processes |= UINT64_C(1) << self->process;
    for (int file = FIRST_DESCRIPTOR; file < DESCRIPTOR_LIMIT; file++) {
        if (self->files[file] && self->files[file]->process == self->process) {
            remove_locks(self, self->files[file], 0, UINT64_MAX);
        }
    }
    for (mapping *each = self->mappings; each; each = each->next) {
        if (each->process == self->process && each->shared_size > 0) {
            void *copy = copy_of(each->bytes, each->shared_size);
            REQUIRE(mmap(each->bytes, each->shared_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == each->bytes,
                    "the test ran out of memory");
            memcpy(each->bytes, copy, each->shared_size);
            free(copy);
        }
    }
}

void disk_replace_process(disk *self)
{
    self->dead_processes &= ~(UINT64_C(1) << self->process);
}

disk *disk_after_process_death(disk *self)
{
    enter(&self->fs);
    node_tree tree = tree_copy(&self->tree);
    leave(self, 0);
    return disk_of(tree, self);
}

disk *disk_after_power_cut(disk *self, uint64_t *random)
{
    enter(&self->fs);
    node_tree tree = tree_after_power_cut(&self->tree, random);
    leave(self, 0);
    return disk_of(tree, self);
}

uint64_t disk_hash(disk *self)
{
    return node_hash(self->tree.root);
}

bool disk_has(disk *self, const char *path)
{
    return locate(self, WORKING_DIRECTORY, path).target != NULL;
}

static place locate_existing(disk *self, const char *path)
{
    place at = locate(self, WORKING_DIRECTORY, path);
    REQUIRE(at.target, "%s is missing", path);
    return at;
}

siftkv_slice disk_get(disk *self, const char *path)
{
    byte_string bytes = locate_existing(self, path).target->bytes;
    return (siftkv_slice){bytes.data, bytes.size};
}

void disk_put(disk *self, const char *path, siftkv_slice bytes)
{
    place at = locate(self, WORKING_DIRECTORY, path);
    REQUIRE(!at.error, "the directory of %s is missing", path);
    node *file = tree_add(&self->tree, NULL);
    node_write(file, 0, bytes.data, bytes.size);
    node_sync(file, UINT64_MAX);
    node_change_name(at.directory, file, "", at.name);
    node_sync(at.directory, UINT64_MAX);
}

void disk_remove(disk *self, const char *path)
{
    place at = locate_existing(self, path);
    node_change_name(at.directory, at.target, at.name, "");
    node_sync(at.directory, UINT64_MAX);
}

static int compare_paths(const void *one, const void *other)
{
    return strcmp(one, other);
}

void disk_find(disk *self, const char *directory, const char *suffix, path_list *found)
{
    entry_list names = locate_existing(self, directory).target->names;
    found->count = 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.entries[i].name;
        bool matches = strlen(name) >= strlen(suffix) &&
                       strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
        if (matches && !names.entries[i].target->parent) {
            REQUIRE(found->count < COUNT_OF(found->paths), "%s has too many files", directory);
            snprintf(found->paths[found->count++], sizeof found->paths[0], "%s/%s", directory,
                     name);
        }
    }
    qsort(found->paths, found->count, sizeof found->paths[0], compare_paths);
}
