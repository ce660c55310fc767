#include "tests/reliability/faults.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sst/base/memory.h"
#include "tests/reliability/harness.h"

#define CALL_BIT(call) (1U << (call))

enum {
    TRANSFERS = CALL_BIT(CALL_READ) | CALL_BIT(CALL_WRITE),
    OPENS = CALL_BIT(CALL_OPEN) | CALL_BIT(CALL_CREATE),
    NEEDING_ROOM = CALL_BIT(CALL_CREATE) | CALL_BIT(CALL_WRITE) | CALL_BIT(CALL_SYNC_FILE) |
                   CALL_BIT(CALL_SYNC_DIRECTORY) | CALL_BIT(CALL_MAKE_DIRECTORY) |
                   CALL_BIT(CALL_RENAME) | CALL_BIT(CALL_LINK)
};

static const struct {
    const char *name;
    unsigned calls;
    int error;
    siftkv_status status;
} kinds[FAULT_KIND_COUNT] = {
    [FAULT_IO_ERROR] = {"EIO", ~0U, EIO, SIFTKV_IO_ERROR},
    [FAULT_NO_SPACE] = {"ENOSPC", NEEDING_ROOM, ENOSPC, SIFTKV_NO_SPACE},
    [FAULT_PARTIAL_WRITE] = {"partial write", CALL_BIT(CALL_WRITE), ENOSPC, SIFTKV_NO_SPACE},
    [FAULT_NO_DESCRIPTOR] = {"EMFILE", OPENS | CALL_BIT(CALL_LIST), EMFILE, SIFTKV_IO_ERROR},
    [FAULT_INTERRUPT] = {"EINTR", OPENS | TRANSFERS, EINTR, SIFTKV_OK},
    [FAULT_SHORT_TRANSFER] = {"short transfer", TRANSFERS, SHORT_TRANSFER, SIFTKV_OK},
    [FAULT_NO_MEMORY] = {"failed allocation", 0, ENOMEM, SIFTKV_NO_MEMORY},
};

static fault_plan plan;
static atomic_bool active;
static atomic_size_t call_count, live_allocation_count;
static _Thread_local bool is_paused;

const char *fault_name(fault_kind kind)
{
    return kinds[kind].name;
}

siftkv_status fault_status(fault_kind kind)
{
    return kinds[kind].status;
}

static int next_fault(void)
{
    size_t call = atomic_fetch_add(&call_count, 1);
    if (call < plan.spared) {
        return 0;
    }
    size_t since = call - plan.spared;
    if (plan.kind == FAULT_PARTIAL_WRITE && since <= 1) {
        return since == 0 ? SHORT_TRANSFER : ENOSPC;
    }
    bool repeats = plan.lasting && (plan.kind != FAULT_INTERRUPT || since % 2 == 0);
    return since == 0 || repeats ? kinds[plan.kind].error : 0;
}

static int before_disk_call(void *context, disk_call call, const char *name)
{
    (void)context;
    (void)name;
    return active && !is_paused && (kinds[plan.kind].calls & CALL_BIT(call)) ? next_fault() : 0;
}

static bool allocation_fails(void)
{
    return active && !is_paused && plan.kind == FAULT_NO_MEMORY && next_fault() != 0;
}

static void *reallocate(void *memory, size_t size)
{
    REQUIRE(size > 0, "the library asked for no bytes");
    if (allocation_fails()) {
        return NULL;
    }
    live_allocation_count += memory == NULL;
    return resized(memory, size);
}

static void release(void *memory)
{
    REQUIRE(memory, "the library released NULL");
    live_allocation_count--;
    free(memory);
}

/* Small mappings come from the heap, where AddressSanitizer guards their ends. Large ones
 * get no huge pages, which would take longer to clear than a test takes to run. */
enum { LARGEST_HEAP_MAPPING = 16 * 1024, MAPPING_ALIGNMENT = 64 };

static void *map_pages(size_t size, page_use use)
{
    (void)use;
    if (allocation_fails()) {
        return NULL;
    }
    live_allocation_count++;
    if (size > LARGEST_HEAP_MAPPING) {
        void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(pages != MAP_FAILED, "the test ran out of memory");
        return pages;
    }
    void *pages = NULL;
    REQUIRE(posix_memalign(&pages, MAPPING_ALIGNMENT, size) == 0, "the test ran out of memory");
    return memset(pages, 0, size);
}

static void unmap_pages(void *pages, size_t size)
{
    live_allocation_count--;
    if (size > LARGEST_HEAP_MAPPING) {
        munmap(pages, size);
    } else {
        free(pages);
    }
}

void faults_watch_memory(void)
{
    static const struct allocator watched = {reallocate, release, map_pages, unmap_pages};
    siftkv_allocator = &watched;
}

size_t faults_live_allocation_count(void)
{
    return live_allocation_count;
}

void faults_begin(disk *target, fault_plan wanted)
{
    plan = wanted;
    call_count = 0;
    active = true;
    disk_set_hook(target, before_disk_call, NULL);
}

bool faults_end(disk *target)
{
    disk_set_hook(target, NULL, NULL);
    active = false;
    return call_count > plan.spared;
}

void faults_pause(bool paused)
{
    is_paused = paused;
}
