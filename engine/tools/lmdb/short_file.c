/* LMDB can list its free pages, but only if the pages of that list are there. To make sure of that
 * is the one reason for reading its file (data version 1, 64-bit) without it. */
#include "short_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FREE_LIST_DBI = 0 };
enum { META_AT_FREE_ROOT = 80, META_AT_LAST_PAGE = 136, META_AT_TXN_ID = 144 };
enum { PAGE_AT_NODES_END = 12, PAGE_HEADER_SIZE = 16 };
enum { NODE_AT_FLAGS = 4, NODE_AT_KEY_SIZE = 6, NODE_HEADER_SIZE = 8, NODE_OVERFLOWS = 1 };

typedef struct {
    int descriptor;
    uint64_t page_size, page_count;
    bool cut; /* something that is needed lies past the end */
} data_file;

static uint64_t read_field(data_file *file, uint64_t page, uint64_t offset, size_t size)
{
    union {
        uint16_t narrow;
        uint32_t middle;
        uint64_t wide;
    } field = {.wide = 0};
    file->cut = file->cut || page >= file->page_count ||
                pread(file->descriptor, &field, size, (off_t)(page * file->page_size + offset)) !=
                    (ssize_t)size;
    return size == 2 ? field.narrow : size == 4 ? field.middle : field.wide;
}

static void walk_tree(data_file *file, uint64_t page, unsigned depth)
{
    const uint64_t nodes_end = read_field(file, page, PAGE_AT_NODES_END, 2);
    for (uint64_t slot = PAGE_HEADER_SIZE; slot < nodes_end && !file->cut; slot += 2) {
        const uint64_t node = read_field(file, page, slot, 2);
        /* A leaf's node has the value's size and flags where a branch's has the child's page. */
        const uint64_t size = read_field(file, page, node, 4);
        const uint64_t flags = read_field(file, page, node + NODE_AT_FLAGS, 2);
        if (depth > 1) {
            walk_tree(file, flags << 32 | size, depth - 1);
        } else if ((flags & NODE_OVERFLOWS) != 0) {
            const uint64_t key_size = read_field(file, page, node + NODE_AT_KEY_SIZE, 2);
            const uint64_t first = read_field(file, page, node + NODE_HEADER_SIZE + key_size, 8);
            read_field(file, first + (PAGE_HEADER_SIZE + size - 1) / file->page_size, 0, 2);
        }
    }
}

/* Each value of the free list is a count and then that many page numbers. */
static uint64_t count_free_from(MDB_txn *txn, uint64_t first_page)
{
    MDB_cursor *cursor = NULL;
    MDB_val key, value;
    uint64_t count = 0;
    (void)mdb_cursor_open(txn, FREE_LIST_DBI, &cursor);
    while (mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == 0) {
        const uint8_t *const words = value.mv_data;
        uint64_t listed = 0, page = 0;
        memcpy(&listed, words, sizeof listed);
        for (size_t i = 1; i <= listed && i < value.mv_size / sizeof page; i++) {
            memcpy(&page, words + i * sizeof page, sizeof page);
            count += page >= first_page;
        }
    }
    mdb_cursor_close(cursor);
    return count;
}

static siftkv_status check_in(MDB_txn *txn, const char *path)
{
    data_file file = {0};
    MDB_stat free_list;
    struct stat info;
    TRY(siftkv_lmdb_check(mdb_env_get_fd(mdb_txn_env(txn), &file.descriptor), path));
    TRY(siftkv_lmdb_check(mdb_stat(txn, FREE_LIST_DBI, &free_list), path));
    if (fstat(file.descriptor, &info) != 0) {
        return siftkv_lmdb_check(errno, path);
    }
    file.page_size = free_list.ms_psize;
    file.page_count = (uint64_t)info.st_size / file.page_size;

    const uint64_t meta = mdb_txn_id(txn) % 2;
    const uint64_t root = read_field(&file, meta, META_AT_FREE_ROOT, 8);
    const uint64_t page_count = read_field(&file, meta, META_AT_LAST_PAGE, 8) + 1;
    /* If a writer has overwritten that header meanwhile, the file is in use and so is whole. */
    const bool overwritten = read_field(&file, meta, META_AT_TXN_ID, 8) != mdb_txn_id(txn);
    if (!file.cut && (overwritten || page_count <= file.page_count)) {
        return SIFTKV_OK;
    }
    if (free_list.ms_depth > 0) {
        walk_tree(&file, root, free_list.ms_depth);
    }
    if (file.cut || count_free_from(txn, file.page_count) < page_count - file.page_count) {
        return FAIL(SIFTKV_CORRUPT, "%s is cut short: its data goes on past its %jd bytes", path,
                    (intmax_t)info.st_size);
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_lmdb_check_length(MDB_env *env, const char *path)
{
    MDB_txn *txn = NULL;
    TRY(siftkv_lmdb_check(siftkv_lmdb_begin_read(env, &txn), path));
    const siftkv_status status = check_in(txn, path);
    mdb_txn_abort(txn);
    return status;
}
