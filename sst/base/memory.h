/* The one gateway for all of the library's memory. */
#ifndef SIFTKV_SST_BASE_MEMORY_H
#define SIFTKV_SST_BASE_MEMORY_H

#include <siftkv/types.h>

enum { CACHE_LINE_SIZE = 64 };

static inline uint64_t round_up(uint64_t number, uint64_t multiple)
{
    return (number + multiple - 1) / multiple * multiple;
}

/* Filters and hash tables are read at random, so huge pages, which save TLB misses, matter. */
typedef enum {
    PAGES_SPARSE, /* little of it will be touched */
    PAGES_DENSE,  /* it will be filled */
    PAGES_LASTING /* the same, and kept for long, so it may share a huge page with its like */
} page_use;

/* The seam. Allocating functions return NULL on failure; no size is 0, nothing released is NULL. */
struct allocator {
    void *(*reallocate)(void *memory, size_t size);
    void (*release)(void *memory);
    void *(*map_pages)(size_t size, page_use use); /* zeroed, and aligned to 64 bytes or more */
    void (*unmap_pages)(void *pages, size_t size);
};

extern const struct allocator siftkv_system_allocator;

/* The one in use. Change it only while the library holds no memory. */
extern const struct allocator *siftkv_allocator;

/* Zeroed memory for `count` items, or NULL. */
void *siftkv_allocate(size_t count, size_t item_size);
void siftkv_release(void *memory);

/* Zeroed memory, or NULL, for what is large: it costs nothing until it is touched, and goes back to
 * the system when it is released. */
void *siftkv_allocate_pages(size_t size, page_use use);
void siftkv_release_pages(void *pages, size_t size);

#endif
