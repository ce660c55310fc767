#include "engine/repair/description.h"

static siftkv_status describe(struct directory *home, struct description *file)
{
    TRY(siftkv_file_open(home, siftkv_name_of(file->name.kind, file->name.number).text, OPEN_READ,
                         &file->disk));
    const bool is_log = file->name.kind == LOG_FILE;
    TRY(is_log ? siftkv_log_read_header(&file->disk.bytes, &file->log)
               : siftkv_footer_read(&file->bytes, &file->disk.bytes, &file->table));
    file->store_id = is_log ? file->log.store_id : file->table.store_id;
    file->hash_seed = is_log ? file->log.hash_seed : file->table.hash_seed;
    file->is_readable = true;
    return SIFTKV_OK;
}

siftkv_status siftkv_describe_each_file(struct repair *repair, description_fn callback,
                                        void *context)
{
    for (size_t i = 0; i < repair->listing.count; i++) {
        struct description file = {.name = repair->listing.files[i]};
        siftkv_status status = describe(&repair->store->home, &file);
        if (status == SIFTKV_OK || status == SIFTKV_CORRUPT) {
            status = callback(repair, &file, context);
        }
        siftkv_file_close(&file.disk);
        siftkv_buffer_free(&file.bytes.bytes);
        TRY(status);
    }
    return SIFTKV_OK;
}
