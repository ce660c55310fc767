#include "sst/base/memory.h"

#include <string.h>

const struct allocator *siftkv_allocator = &siftkv_system_allocator;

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

void *siftkv_allocate_pages(size_t size, page_use use)
{
    return siftkv_allocator->map_pages(size > 0 ? size : 1, use);
}

void siftkv_release_pages(void *pages, size_t size)
{
    if (pages) {
        siftkv_allocator->unmap_pages(pages, size > 0 ? size : 1);
    }
}
