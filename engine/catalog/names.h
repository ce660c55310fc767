/* What the files in a store's directory are called. */
#ifndef SIFTKV_ENGINE_CATALOG_NAMES_H
#define SIFTKV_ENGINE_CATALOG_NAMES_H

#include <stdbool.h>
#include <stdint.h>

#define MANIFEST_NAME "siftkv.manifest"
#define NEW_MANIFEST_NAME "siftkv.manifest.new"
#define RECEIPT_NAME "siftkv.receipt"
#define LOCK_NAME "siftkv.lock"
#define DAMAGED_NAME "damaged"

/* Logs and tables draw their numbers from one counter. */
typedef enum { LOG_FILE, TABLE_FILE } file_kind;

struct file_name {
    char text[32];
};

struct file_name siftkv_name_of(file_kind kind, uint64_t number);

/* False for any name that siftkv_name_of does not make. */
bool siftkv_parse_name(const char *name, file_kind *kind, uint64_t *number);

#endif
