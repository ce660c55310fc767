/* The files and directories of a simulated disk: what reads see, what is durable, and the unsynced
 * changes that lie between. disk.c puts system calls on top. */
#ifndef SIFTKV_TESTS_RELIABILITY_DISK_NODE_H
#define SIFTKV_TESTS_RELIABILITY_DISK_NODE_H

#include "tests/reliability/disk.h"

typedef struct node node;

typedef struct {
    char *data;
    size_t size;
} byte_string;

typedef struct {
    uint64_t serial;
    size_t offset;
    byte_string bytes;
} unsynced_write;

typedef struct {
    char name[NAME_CAPACITY];
    node *target;
} directory_entry;

typedef struct {
    directory_entry *entries;
    size_t count;
} entry_list;

/* `target` loses one name and gains another. Either may be empty. */
typedef struct {
    uint64_t serial;
    char removed[NAME_CAPACITY], added[NAME_CAPACITY];
    node *target;
} name_change;

struct node {
    node *next;      /* in the list that owns it */
    node *parent;    /* of a directory; NULL for a file */
    node *twin;      /* while a tree is being copied */
    bool is_named;   /* while a tree is being measured */
    size_t holders;  /* descriptors and mappings */
    uint64_t serial; /* of its latest write or change */

    byte_string bytes, durable_bytes;
    unsynced_write *writes;
    size_t write_count;

    entry_list names, durable_names;
    name_change *changes;
    size_t change_count;
};

/* Owns its nodes, named or not, until it is freed. */
typedef struct {
    node *root, *all;
} node_tree;

void tree_init(node_tree *tree);
void tree_free(node_tree *tree);

/* A new directory below `parent`, or with NULL a new file. It has no name yet. */
node *tree_add(node_tree *tree, node *parent);

/* The sizes of the files that have a name or a holder. */
size_t tree_used_bytes(node_tree *tree);

node_tree tree_copy(node_tree *tree);
node_tree tree_after_power_cut(node_tree *tree, uint64_t *random);

/* NULL if the directory has no such name. */
node *node_child(const node *directory, const char *name);
void node_change_name(node *directory, node *target, const char *removed, const char *added);
void node_write(node *file, size_t offset, const void *data, size_t size);

/* Makes the writes or changes up to that serial number durable. */
void node_sync(node *self, uint64_t serial);
void node_drop_unsynced_writes(node *file);
uint64_t node_hash(const node *self);

#endif
