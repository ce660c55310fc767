/* The one gateway for all of the library's memory. */
#ifndef SIFTKV_SST_BASE_MEMORY_H
#define SIFTKV_SST_BASE_MEMORY_H

#include <siftkv/types.h>

/* The seam. Allocating functions return NULL on failure; no size is 0, nothing released is NULL. */
typedef struct {
    void *(*reallocate)(void *memory, size_t size);
    void (*release)(void *memory);
    void *(*map_pages)(size_t size); /* zeroed, and aligned to 64 bytes or more */
    void (*unmap_pages)(void *pages, size_t size);
} allocator;

extern const allocator siftkv_system_allocator;

/* The one in use. Change it only while the library holds no memory. */
extern const allocator *siftkv_allocator;

/* Zeroed memory for `count` items, or NULL. */
void *siftkv_allocate(size_t count, size_t item_size);
void siftkv_release(void *memory);

/* Zeroed memory, or NULL, for what is large: it costs nothing until it is touched, and goes back to
 * the system when it is released. */
void *siftkv_allocate_pages(size_t size);
void siftkv_release_pages(void *pages, size_t size);

#endif
