/* What the files say of the store, for when the manifest cannot be taken at its word. */
#include <math.h>
#include <stdio.h>

#include "engine/repair/repair.h"
#include "engine/state/options.h"

siftkv_status siftkv_describe(struct repair *repair, size_t index)
{
    struct description *const file = &repair->file;
    siftkv_file_close(&file->disk);
    siftkv_buffer_free(&file->bytes.bytes);
    *file = (struct description){.name = repair->listing.files[index]};
    const bool is_log = file->name.kind == LOG_FILE;
    siftkv_status status = siftkv_file_open(&repair->store->home,
                                            siftkv_name_of(file->name.kind, file->name.number).text,
                                            OPEN_READ, &file->disk);
    if (status == SIFTKV_OK) {
        status = is_log ? siftkv_log_read_header(&file->disk.bytes, &file->log)
                        : siftkv_footer_read(&file->bytes, &file->disk.bytes, &file->table);
    }
    file->is_readable = status == SIFTKV_OK;
    file->store_id = is_log ? file->log.store_id : file->table.store_id;
    file->hash_seed = is_log ? file->log.hash_seed : file->table.hash_seed;
    return status == SIFTKV_CORRUPT ? SIFTKV_OK : status;
}

static bool describes_table_of(const struct description *file, const struct settings *store)
{
    return file->is_readable && file->name.kind == TABLE_FILE && file->store_id == store->store_id;
}

/* ---- Which store this is ---- */

static void forget_if_foreign(struct view **record, const struct settings *store)
{
    if (*record && (*record)->remembered.store_id != store->store_id) {
        siftkv_view_release(*record);
        *record = NULL;
    }
}

siftkv_status siftkv_identify_store(struct repair *repair, struct settings *found)
{
    TRY(siftkv_settings_new(&repair->store->options, found));
    const struct view *const record = repair->manifest ? repair->manifest : repair->receipt;
    if (record) {
        found->store_id = record->remembered.store_id;
        found->hash_seed = record->remembered.hash_seed;
    }
    /* Files of another store may have strayed in, so the majority decides. `lead` counts the votes
     * for the id at hand less those against, and at 0 the next file's takes over. */
    size_t lead = record != NULL;
    for (size_t i = 0; i < repair->listing.count; i++) {
        TRY(siftkv_describe(repair, i));
        if (repair->file.is_readable) {
            if (lead == 0) {
                found->store_id = repair->file.store_id;
                found->hash_seed = repair->file.hash_seed;
            }
            lead = repair->file.store_id == found->store_id ? lead + 1 : lead - 1;
        }
    }
    forget_if_foreign(&repair->manifest, found);
    forget_if_foreign(&repair->receipt, found);
    return SIFTKV_OK;
}

/* ---- Whether the manifest is current ----
 *
 * Its checksum cannot tell, since an old one may have been put back. Nor can a missing file, which
 * may be lost, or an unlisted one, which a crash may have left. What betrays an old manifest is a
 * *successor*: an unlisted file that could have been made from a listed one that is missing. */

/* A compaction's output covers keys of its inputs, is at least as new as any of them, and is
 * numbered after them. The last tells it from an input that a crash left behind. */
static bool could_come_from(const struct table_info *output, const struct part *input)
{
    const struct table_info *const source = &input->file->contents.info;
    return output->number > source->number && output->sequence >= source->sequence &&
           compare_keys(output->smallest, input->to) < 0 &&
           compare_keys(output->largest, input->from) >= 0;
}

bool siftkv_is_successor(const struct repair *repair, const struct table_info *unlisted)
{
    const struct view *const listed = repair->manifest;
    for (size_t i = 0; i < listed->log_count; i++) {
        const struct log_info *const log = &listed->logs[i]->info;
        if (unlisted->sequence >= log->first_sequence &&
            !siftkv_listing_has(&repair->listing, LOG_FILE, log->number)) {
            return true;
        }
    }
    for (struct walk at = {.view = listed}; next_part(&at);) {
        if (could_come_from(unlisted, at.part) &&
            !siftkv_listing_has(&repair->listing, TABLE_FILE, at.table->contents.info.number)) {
            return true;
        }
    }
    return false;
}

static bool is_unlisted_successor(const struct repair *repair, const struct description *file)
{
    const struct view *const listed = repair->manifest;
    const uint64_t newest_log = listed->logs[0]->info.number;
    if (file->name.kind == LOG_FILE) {
        return file->name.number > newest_log &&
               !siftkv_listing_has(&repair->listing, LOG_FILE, newest_log);
    }
    return describes_table_of(file, &listed->remembered) &&
           !view_lists(listed, TABLE_FILE, file->name.number) &&
           siftkv_is_successor(repair, &file->table);
}

siftkv_status siftkv_judge_manifest(struct repair *repair, bool *is_current)
{
    const siftkv_status status =
        siftkv_listing_check_is_current(&repair->listing, &repair->store->home, repair->manifest);
    *is_current = status == SIFTKV_OK;
    TRY(status == SIFTKV_CORRUPT ? SIFTKV_OK : status);
    for (size_t i = 0; i < repair->listing.count; i++) {
        TRY(siftkv_describe(repair, i));
        *is_current &= !is_unlisted_successor(repair, &repair->file);
    }
    return SIFTKV_OK;
}

/* ---- How the store wants its tables written ---- */

enum { BLOCKS_SAMPLED = 64 };

/* What the tables show of the settings that they were written under. */
struct inference {
    struct settings *found;
    size_t table_count;
    /* A Bloom filter is rounded up to whole blocks and a fuse down to whole bits a slot, so each
     * shows the bits a key only as a range. Smaller runs are given extra bits, so the leanest
     * filter is the one to go by. */
    double fewest_bits, most_bits;
};

/* A block is stored plain where LZ4 does not shrink it, so one block proves little. */
static siftkv_status look_for_lz4(struct description *file, bool *has_lz4)
{
    file->disk.bytes.identity = siftkv_file_identity(file->store_id, file->table.number);
    struct frame block = {0};
    siftkv_status status = SIFTKV_OK;
    const uint64_t count = MIN(file->table.block_count, (uint64_t)BLOCKS_SAMPLED);
    for (uint64_t i = 0; i < count && status == SIFTKV_OK && !*has_lz4; i++) {
        status = siftkv_frame_read(&file->bytes, &file->disk.bytes, block.end, &block);
        *has_lz4 = status == SIFTKV_OK && block.kind == FRAME_LZ4_BLOCK;
    }
    return status == SIFTKV_CORRUPT ? SIFTKV_OK : status;
}

static void narrow_bits(struct inference *inference, const struct table_info *table)
{
    const double hash_count = (double)(table->entry_count + table->prefix_count);
    const double bits = 8 * (double)table_filter_bytes(table) / hash_count;
    if (table_has_fuse(table)) {
        inference->fewest_bits = fmin(inference->fewest_bits, bits);
        inference->most_bits =
            fmin(inference->most_bits, bits + bits / table->fuse.fingerprint_bits);
    } else if (bits < inference->most_bits) {
        const double fewest = bits - BLOCKED_BLOCK_BITS / hash_count;
        inference->fewest_bits =
            inference->found->has_fuse ? fmin(inference->fewest_bits, fewest) : fewest;
        inference->most_bits = bits;
    }
}

static siftkv_status infer_from_table(struct inference *inference, struct description *file)
{
    if (!describes_table_of(file, inference->found)) {
        return SIFTKV_OK;
    }
    /* The newest table decides, but only large ones of the oldest run ever get a fuse. */
    const struct table_info *const table = &file->table;
    struct settings *const found = inference->found;
    inference->table_count++;
    found->has_filters = table_has_filter(table);
    found->has_fuse = found->has_filters && (found->has_fuse || table_has_fuse(table));
    found->prefix_size = table->prefix_size;
    if (found->has_filters) {
        narrow_bits(inference, table);
    }
    return look_for_lz4(file, &found->has_lz4);
}

/* The default if that fits, or else the roundest number that does. */
static double choose_bits(const struct inference *inference, double usual)
{
    const double most = fmin(inference->most_bits, MAX_FILTER_BITS_PER_KEY);
    const double choices[] = {usual, floor(most), floor(most * 10) / 10};
    for (size_t i = 0; i < sizeof choices / sizeof choices[0]; i++) {
        if (choices[i] >= fmax(inference->fewest_bits, 1) && choices[i] <= inference->most_bits) {
            return choices[i];
        }
    }
    return fmax(most, 1);
}

static void report_settings(struct repair *repair, const struct settings *found, const char *source)
{
    char filters[48] = "no filters";
    char prefixes[48] = "";
    if (found->has_filters) {
        (void)snprintf(filters, sizeof filters, "%s filters of %.3g bits a key",
                       found->has_fuse ? "fuse" : "Bloom", found->filter_bits_per_key);
    }
    if (found->prefix_size > 0) {
        (void)snprintf(prefixes, sizeof prefixes, ", prefixes of %zu bytes", found->prefix_size);
    }
    REPORT(&repair->observer, SIFTKV_FINDING_REBUILT, "%s: settings taken from %s: %s%s, and %s",
           repair->store->home.path.data, source, filters, prefixes,
           found->has_lz4 ? "LZ4" : "no compression");
}

siftkv_status siftkv_recover_settings(struct repair *repair, struct settings *found)
{
    const struct view *const record = newest_record(repair);
    if (record) {
        *found = record->remembered;
        report_settings(repair, found, record == repair->receipt ? RECEIPT_NAME : MANIFEST_NAME);
        return SIFTKV_OK;
    }
    struct inference inference = {.found = found, .fewest_bits = INFINITY, .most_bits = INFINITY};
    for (size_t i = 0; i < repair->listing.count; i++) {
        TRY(siftkv_describe(repair, i));
        TRY(infer_from_table(&inference, &repair->file));
    }
    if (isfinite(inference.most_bits)) {
        found->filter_bits_per_key = choose_bits(&inference, found->filter_bits_per_key);
    }
    report_settings(repair, found, inference.table_count > 0 ? "the sorted files" : "the defaults");
    return SIFTKV_OK;
}
