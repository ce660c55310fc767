#include "sst/base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- The gateway ---- */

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

/* ---- The allocator behind it: malloc for what is small, and mappings for the rest ---- */

enum { SMALLEST_MAPPING = 64 << 10, REGION_SIZE = 32 << 20 };

static char *map(size_t size, page_use use)
{
    char *const pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        return NULL;
    }
    (void)madvise(pages, size, use == PAGES_SPARSE ? MADV_NOHUGEPAGE : MADV_HUGEPAGE); /* a hint */
    return pages;
}

/* A region is aligned to its size, so an address in it tells how much of it is left. */
static size_t left_in_region(const char *next)
{
    return -(uintptr_t)next % REGION_SIZE;
}

static void unmap_rest_of_region(char *next)
{
    if (left_in_region(next) > 0) {
        (void)munmap(next, left_in_region(next));
    }
}

static char *map_region(void)
{
    char *const wide = map((size_t)2 * REGION_SIZE, PAGES_LASTING);
    if (!wide) {
        return NULL;
    }
    const size_t skipped = left_in_region(wide);
    unmap_rest_of_region(wide);
    (void)munmap(wide + skipped + REGION_SIZE, REGION_SIZE - skipped);
    return wide + skipped;
}

/* One table's filter is too small for a huge page, so they are cut one after another from a region.
 * Each is unmapped on its own like any other mapping, so none keeps its neighbours' memory alive.
 */
static char *cut_from_region(size_t size)
{
    static _Atomic(char *) uncut;
    char *next = uncut;
    while (left_in_region(next) >= size) {
        if (atomic_compare_exchange_weak(&uncut, &next, next + size)) {
            return next;
        }
    }
    char *const region = map_region();
    if (region) {
        unmap_rest_of_region(atomic_exchange(&uncut, region + size));
    }
    return region;
}

static void *map_pages(size_t size, page_use use)
{
    if (size < SMALLEST_MAPPING) {
        void *small = NULL;
        return posix_memalign(&small, CACHE_LINE_SIZE, size) == 0 ? memset(small, 0, size) : NULL;
    }
    if (use == PAGES_LASTING && size < REGION_SIZE / 2) {
        return cut_from_region(round_up(size, (size_t)getpagesize()));
    }
    return map(size, use);
}

static void unmap_pages(void *pages, size_t size)
{
    if (size < SMALLEST_MAPPING) {
        free(pages);
    } else {
        (void)munmap(pages, size);
    }
}

const struct allocator siftkv_system_allocator = {realloc, free, map_pages, unmap_pages};
