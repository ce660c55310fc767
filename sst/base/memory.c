#include "sst/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SMALLEST_MAPPING = 64 << 10, CACHE_LINE_SIZE = 64 };

static void *map_pages(size_t size)
{
    if (size < SMALLEST_MAPPING) {
        void *small = NULL;
        return posix_memalign(&small, CACHE_LINE_SIZE, size) == 0 ? memset(small, 0, size) : NULL;
    }
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        return NULL;
    }
    /* Filters and hash tables are read at random, so TLB misses count. This is only a hint. */
    (void)madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

static void unmap_pages(void *pages, size_t size)
{
    if (size < SMALLEST_MAPPING) {
        free(pages);
    } else {
        (void)munmap(pages, size);
    }
}

const allocator siftkv_system_allocator = {realloc, free, map_pages, unmap_pages};
const allocator *siftkv_allocator = &siftkv_system_allocator;

void *siftkv_allocate(size_t count, size_t item_size)
{
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size)) {
        return NULL;
    }
    void *memory = siftkv_allocator->reallocate(NULL, size > 0 ? size : 1);
    return memory ? memset(memory, 0, size) : NULL;
}

void siftkv_release(void *memory)
{
    if (memory) {
        siftkv_allocator->release(memory);
    }
}

void *siftkv_allocate_pages(size_t size)
{
    return siftkv_allocator->map_pages(size > 0 ? size : 1);
}

void siftkv_release_pages(void *pages, size_t size)
{
    if (pages) {
        siftkv_allocator->unmap_pages(pages, size > 0 ? size : 1);
    }
}
