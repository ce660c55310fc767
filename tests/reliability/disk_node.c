#include "tests/reliability/disk_node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "tests/reliability/harness.h"

/* The small sector is harsher than any real disk, and tears the small files of these tests. */
enum { SECTOR_SIZE = 512, SMALL_SECTOR_SIZE = 32 };

static byte_string copy_bytes(byte_string bytes)
{
    return (byte_string){bytes.size > 0 ? copy_of(bytes.data, bytes.size) : NULL, bytes.size};
}

static void extend(byte_string *bytes, size_t size)
{
    if (size > bytes->size) {
        bytes->data = resized(bytes->data, size);
        memset(bytes->data + bytes->size, 0, size - bytes->size);
        bytes->size = size;
    }
}

/* Copies the part of the write that falls in [from, to). */
static void apply_write(byte_string *bytes, const unsynced_write *write, size_t from, size_t to)
{
    size_t write_end = write->offset + write->bytes.size;
    size_t start = write->offset > from ? write->offset : from;
    size_t end = write_end < to ? write_end : to;
    if (start < end) {
        extend(bytes, end);
        memcpy(bytes->data + start, write->bytes.data + (start - write->offset), end - start);
    }
}

/* The list's count if the name is not there. */
static size_t position_of(const entry_list *list, const char *name)
{
    size_t at = 0;
    while (at < list->count && strcmp(list->entries[at].name, name) != 0) {
        at++;
    }
    return at;
}

static void apply_change(entry_list *list, const name_change *change)
{
    size_t at = position_of(list, change->removed);
    if (at < list->count && list->entries[at].target == change->target) {
        list->entries[at] = list->entries[--list->count];
    }
    if (change->added[0] == '\0') {
        return;
    }
    at = position_of(list, change->added);
    if (at >= list->count) {
        list->entries = resized(list->entries, ++list->count * sizeof *list->entries);
        memcpy(list->entries[at].name, change->added, NAME_CAPACITY);
    }
    list->entries[at].target = change->target;
}

static entry_list copy_entries(entry_list list)
{
    if (list.count == 0) {
        return (entry_list){0};
    }
    return (entry_list){copy_of(list.entries, list.count * sizeof *list.entries), list.count};
}

node *node_child(const node *directory, const char *name)
{
    size_t at = position_of(&directory->names, name);
    return at < directory->names.count ? directory->names.entries[at].target : NULL;
}

void node_change_name(node *directory, node *target, const char *removed, const char *added)
{
    REQUIRE(strlen(added) < NAME_CAPACITY, "the name %s is too long for this disk", added);
    name_change change = {.serial = ++directory->serial, .target = target};
    snprintf(change.removed, sizeof change.removed, "%s", removed);
    snprintf(change.added, sizeof change.added, "%s", added);
    apply_change(&directory->names, &change);
    directory->changes = resized(directory->changes, (directory->change_count + 1) * sizeof change);
    directory->changes[directory->change_count++] = change;
}

void node_write(node *file, size_t offset, const void *data, size_t size)
{
    unsynced_write write = {++file->serial, offset, {copy_of(data, size), size}};
    apply_write(&file->bytes, &write, 0, SIZE_MAX);
    file->writes = resized(file->writes, (file->write_count + 1) * sizeof write);
    file->writes[file->write_count++] = write;
}

void node_drop_unsynced_writes(node *file)
{
    for (size_t i = 0; i < file->write_count; i++) {
        free(file->writes[i].bytes.data);
    }
    file->write_count = 0;
}

void node_sync(node *self, uint64_t serial)
{
    size_t left = 0;
    for (size_t i = 0; i < self->write_count; i++) {
        if (self->writes[i].serial <= serial) {
            apply_write(&self->durable_bytes, &self->writes[i], 0, SIZE_MAX);
            free(self->writes[i].bytes.data);
        } else {
            self->writes[left++] = self->writes[i];
        }
    }
    self->write_count = left;
    if (left == 0) {
        extend(&self->durable_bytes, self->bytes.size);
    }

    left = 0;
    for (size_t i = 0; i < self->change_count; i++) {
        if (self->changes[i].serial <= serial) {
            apply_change(&self->durable_names, &self->changes[i]);
        } else {
            self->changes[left++] = self->changes[i];
        }
    }
    self->change_count = left;
}

uint64_t node_hash(const node *self)
{
    uint64_t hash = XXH3_64bits_withSeed(self->bytes.data, self->bytes.size, self->parent != NULL);
    for (size_t i = 0; i < self->names.count; i++) {
        const directory_entry *entry = &self->names.entries[i];
        hash += XXH3_64bits_withSeed(entry->name, strlen(entry->name), node_hash(entry->target));
    }
    return hash;
}

node *tree_add(node_tree *tree, node *parent)
{
    tree->all = copy_of(&(node){.next = tree->all, .parent = parent}, sizeof(node));
    return tree->all;
}

void tree_init(node_tree *tree)
{
    *tree = (node_tree){0};
    tree->root = tree_add(tree, NULL);
    tree->root->parent = tree->root;
}

void tree_free(node_tree *tree)
{
    while (tree->all) {
        node *self = tree->all;
        tree->all = self->next;
        node_drop_unsynced_writes(self);
        free(self->bytes.data);
        free(self->durable_bytes.data);
        free(self->writes);
        free(self->names.entries);
        free(self->durable_names.entries);
        free(self->changes);
        free(self);
    }
}

static void mark_named(node *self)
{
    self->is_named = true;
    for (size_t i = 0; i < self->names.count; i++) {
        mark_named(self->names.entries[i].target);
    }
}

size_t tree_used_bytes(node_tree *tree)
{
    size_t used = 0;
    mark_named(tree->root);
    for (node *each = tree->all; each; each = each->next) {
        used += each->is_named || each->holders > 0 ? each->bytes.size : 0;
        each->is_named = false;
    }
    return used;
}

/* ---- Copies ---- */

typedef struct copier copier;
struct copier {
    void (*fill)(copier *how, const node *original, node *twin);
    uint64_t *random;
    node_tree tree;
};

/* Each node is copied once, so that hard links stay links. */
static node *twin_of(copier *how, node *original)
{
    if (!original->twin) {
        original->twin = tree_add(&how->tree, NULL);
        original->twin->parent = original->parent ? original->parent->twin : NULL;
        how->fill(how, original, original->twin);
    }
    return original->twin;
}

static void point_at_twins(copier *how, entry_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        list->entries[i].target = twin_of(how, list->entries[i].target);
    }
}

static node_tree copy_tree(node_tree *tree, copier how)
{
    how.tree.root = twin_of(&how, tree->root);
    for (node *each = tree->all; each; each = each->next) {
        each->twin = NULL;
    }
    return how.tree;
}

static void fill_exactly(copier *how, const node *original, node *twin)
{
    twin->serial = original->serial;
    twin->bytes = copy_bytes(original->bytes);
    twin->durable_bytes = copy_bytes(original->durable_bytes);
    twin->write_count = original->write_count;
    twin->writes = copy_of(original->writes, twin->write_count * sizeof *twin->writes);
    for (size_t i = 0; i < twin->write_count; i++) {
        twin->writes[i].bytes = copy_bytes(twin->writes[i].bytes);
    }
    twin->names = copy_entries(original->names);
    twin->durable_names = copy_entries(original->durable_names);
    point_at_twins(how, &twin->names);
    point_at_twins(how, &twin->durable_names);
    twin->change_count = original->change_count;
    twin->changes = copy_of(original->changes, twin->change_count * sizeof *twin->changes);
    for (size_t i = 0; i < twin->change_count; i++) {
        twin->changes[i].target = twin_of(how, twin->changes[i].target);
    }
}

node_tree tree_copy(node_tree *tree)
{
    return copy_tree(tree, (copier){.fill = fill_exactly});
}

/* Each sector was last written back after some number of the writes, and the size at some other
 * time. Where the size got ahead of the data there are zeros, or whatever the disk held before. */
static void keep_some_sectors(const node *file, byte_string *kept, uint64_t *random)
{
    size_t durable_size = kept->size;
    size_t sector_size = random_below(random, 2) ? SECTOR_SIZE : SMALL_SECTOR_SIZE;
    size_t quarters_whole = random_below(random, 5);
    extend(kept, file->bytes.size);
    if (random_below(random, 4) == 0) {
        for (size_t i = durable_size; i < kept->size; i++) {
            kept->data[i] = (char)random_next(random);
        }
    }
    for (size_t start = 0; start < kept->size; start += sector_size) {
        bool whole = random_below(random, 4) < quarters_whole;
        size_t landed = whole ? file->write_count : random_below(random, file->write_count);
        for (size_t i = 0; i < landed; i++) {
            apply_write(kept, &file->writes[i], start, start + sector_size);
        }
    }
    if (random_below(random, 3) == 0) {
        kept->size = durable_size + random_below(random, kept->size - durable_size + 1);
    }
}

static void keep_some_changes(const node *directory, entry_list *kept, uint64_t *random)
{
    size_t quarters_kept = 1 + random_below(random, 4);
    for (size_t i = 0; i < directory->change_count; i++) {
        if (random_below(random, 4) < quarters_kept) {
            apply_change(kept, &directory->changes[i]);
        }
    }
}

static void fill_with_survivors(copier *how, const node *original, node *twin)
{
    twin->bytes = copy_bytes(original->durable_bytes);
    twin->names = copy_entries(original->durable_names);
    if (how->random && original->write_count > 0) {
        keep_some_sectors(original, &twin->bytes, how->random);
    }
    if (how->random && original->change_count > 0) {
        keep_some_changes(original, &twin->names, how->random);
    }
    point_at_twins(how, &twin->names);
    twin->durable_bytes = copy_bytes(twin->bytes);
    twin->durable_names = copy_entries(twin->names);
}

node_tree tree_after_power_cut(node_tree *tree, uint64_t *random)
{
    return copy_tree(tree, (copier){.fill = fill_with_survivors, .random = random});
}
