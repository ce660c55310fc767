#include "engine/catalog/table_file.h"

#include "sst/base/memory.h"

siftkv_status siftkv_table_file_new(const struct table_info *info, uint64_t size,
                                    struct table_file **made)
{
    struct table_file *const table =
        siftkv_allocate(1, sizeof *table + info->smallest.size + info->largest.size + 1);
    if (!table) {
        return FAIL_NO_MEMORY();
    }
    table->references = 1;
    table->size = size;
    table->contents.source = &table->disk.bytes;
    table->contents.info = *info;
    uint8_t *const largest = copy_bytes(table->keys, info->smallest.data, info->smallest.size);
    copy_bytes(largest, info->largest.data, info->largest.size);
    table->contents.info.smallest.data = table->keys;
    table->contents.info.largest.data = largest;
    *made = table;
    return SIFTKV_OK;
}

void siftkv_table_file_release(struct table_file *table)
{
    if (table && drop_reference(&table->references)) {
        siftkv_table_unload(&table->contents);
        siftkv_file_close(&table->disk);
        siftkv_release(table);
    }
}

siftkv_status siftkv_table_file_open(struct table_file *table, struct directory *directory,
                                     siftkv_access access)
{
    const struct table_info *const info = &table->contents.info;
    struct source *const bytes = &table->disk.bytes;
    TRY(siftkv_file_open(directory, table_file_name(table).text,
                         access == SIFTKV_ACCESS_DIRECT ? OPEN_DIRECT : OPEN_READ, &table->disk));
    bytes->identity = siftkv_file_identity(info->store_id, info->number);
    if (bytes->size != table->size) {
        return FAIL(SIFTKV_CORRUPT,
                    "%s: offset %" PRIu64 ": the file should have %" PRIu64 " bytes", bytes->name,
                    MIN(bytes->size, table->size), table->size);
    }
    return access == SIFTKV_ACCESS_MMAP ? siftkv_file_map(&table->disk) : SIFTKV_OK;
}
