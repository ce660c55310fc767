#include "engine/catalog/table_file.h"

#include "sst/base/memory.h"

siftkv_status siftkv_table_file_new(const table_info *info, uint64_t size, table_file **made)
{
    table_file *const it =
        siftkv_allocate(1, sizeof *it + info->smallest.size + info->largest.size + 1);
    if (!it) {
        return FAIL_NO_MEMORY();
    }
    it->references = 1;
    it->size = size;
    it->contents.from = &it->disk.bytes;
    it->contents.info = *info;
    uint8_t *const largest = copy_bytes(it->keys, info->smallest.data, info->smallest.size);
    copy_bytes(largest, info->largest.data, info->largest.size);
    it->contents.info.smallest.data = it->keys;
    it->contents.info.largest.data = largest;
    *made = it;
    return SIFTKV_OK;
}

void siftkv_table_file_release(table_file *released)
{
    if (released && drop_reference(&released->references)) {
        siftkv_table_unload(&released->contents);
        siftkv_file_close(&released->disk);
        siftkv_release(released);
    }
}

siftkv_status siftkv_table_file_open(table_file *opened, directory *in, siftkv_access access)
{
    const table_info *const info = &opened->contents.info;
    source *const bytes = &opened->disk.bytes;
    TRY(siftkv_file_open(in, table_file_name(opened).text,
                         access == SIFTKV_ACCESS_DIRECT ? OPEN_DIRECT : OPEN_READ, &opened->disk));
    bytes->identity = siftkv_file_identity(info->store_id, info->number);
    if (bytes->size != opened->size) {
        return FAIL(SIFTKV_CORRUPT,
                    "%s: offset %" PRIu64 ": the file should have %" PRIu64 " bytes", bytes->name,
                    MIN(bytes->size, opened->size), opened->size);
    }
    return access == SIFTKV_ACCESS_MMAP ? siftkv_file_map(&opened->disk) : SIFTKV_OK;
}
