#include "engine/write/run_builder.h"

#include "engine/write/commit.h"

enum { ENTRIES_PER_REPORT = 1 << 14 };

typedef struct {
    store *in;
    const recipe *how;
    iterator *entries;
    bool has_entry;
    uint64_t unreported_count;
    file disk;
    table_writer writer;
    table_file *finished;
} builder;

/* Takes the result of a seek or step, and goes on to an entry that is to be kept. */
static inline siftkv_status arrive(builder *it, siftkv_status status)
{
    for (; status == SIFTKV_OK; status = it->entries->step(it->entries)) {
        if (++it->unreported_count == ENTRIES_PER_REPORT) {
            it->unreported_count = 0;
            TRY(meter_advance(it->how->progress, ENTRIES_PER_REPORT));
        }
        if (!it->how->drops_deletions || !it->entries->current->deleted) {
            break;
        }
    }
    it->has_entry = status == SIFTKV_OK;
    return end_is_ok(status);
}

/* A table must not end smaller than it seemed, or compaction would join such tables for ever. */
static bool table_has_room(const builder *it)
{
    const uint64_t size = it->how->style.lz4 ? table_writer_settled_size(&it->writer)
                                             : table_writer_size(&it->writer);
    return size < it->how->limits.bytes &&
           it->writer.info.entry_count < it->how->limits.entry_count &&
           !siftkv_table_writer_is_full(&it->writer);
}

static siftkv_status write_table(builder *it, run *built)
{
    const file_name name = siftkv_name_of(TABLE_FILE, it->writer.info.number);
    TRY(siftkv_file_open(&it->in->home, name.text, OPEN_CREATE, &it->disk));
    if (it->how->is_scratch) {
        it->disk.writeback_start = UINT64_MAX; /* with luck it never reaches the disk */
    }
    do {
        TRY(siftkv_table_writer_add(&it->writer, it->entries->current));
        TRY(arrive(it, it->entries->step(it->entries)));
    } while (it->has_entry && table_has_room(it));
    TRY(siftkv_table_writer_finish(&it->writer));
    if (!it->how->is_scratch) {
        TRY(siftkv_file_sync(&it->disk));
    }

    TRY(siftkv_table_file_new(&it->writer.info, it->disk.bytes.size, &it->finished));
    TRY(siftkv_table_file_open(it->finished, &it->in->home,
                               it->how->is_scratch ? SIFTKV_ACCESS_PREAD : it->in->options.access));
    return siftkv_run_add(built, it->finished, (key_range){0});
}

static siftkv_status add_table(builder *it, run *built)
{
    const uint64_t number = it->in->next_file_number++;
    it->writer =
        (table_writer){.to = &it->disk.end, .style = it->how->style, .info = it->how->stamp};
    it->writer.info.number = number;
    it->finished = NULL;
    const siftkv_status status = write_table(it, built);
    siftkv_table_file_release(it->finished);
    siftkv_table_writer_free(&it->writer);
    siftkv_file_close(&it->disk);
    if (status != SIFTKV_OK || it->how->is_scratch) {
        siftkv_discard_file(it->in, TABLE_FILE, number);
    }
    return status;
}

siftkv_status siftkv_build_run(store *in, const recipe *how, iterator *entries, run *built)
{
    builder it = {.in = in, .how = how, .entries = entries};
    TRY(arrive(&it, entries->seek(entries, NULL, FORWARD)));
    while (it.has_entry) {
        TRY(add_table(&it, built));
    }
    return meter_advance(how->progress, it.unreported_count);
}
