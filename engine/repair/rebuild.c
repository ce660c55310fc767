#include "engine/repair/rebuild.h"

#include "engine/lifecycle/options.h"

/* What a file says of itself. */
struct description {
    struct file disk;
    struct window bytes;
    struct table_info table;
    struct log_info log;
    uint64_t store_id, hash_seed;
};

static siftkv_status describe_file(struct repair *repair, struct numbered_file described,
                                   struct description *description)
{
    TRY(siftkv_file_open(&repair->store->home,
                         siftkv_name_of(described.kind, described.number).text, OPEN_READ,
                         &description->disk));
    const bool is_log = described.kind == LOG_FILE;
    TRY(is_log ? siftkv_log_read_header(&description->disk.bytes, &description->log)
               : siftkv_footer_read(&description->bytes, &description->disk.bytes,
                                    &description->table));
    description->store_id = is_log ? description->log.store_id : description->table.store_id;
    description->hash_seed = is_log ? description->log.hash_seed : description->table.hash_seed;
    return SIFTKV_OK;
}

static void close_description(struct description *description)
{
    siftkv_file_close(&description->disk);
    siftkv_buffer_free(&description->bytes.bytes);
}

/* Files of another store may have strayed in, so the majority decides which store this is. `lead`
 * counts the votes for the id at hand less those against, and at 0 the next file's id takes over.
 */
static siftkv_status recover_settings(struct repair *repair, struct settings *found)
{
    const struct view *const known = repair->manifest ? repair->manifest : repair->receipt;
    size_t lead = known != NULL;
    if (known) {
        *found = known->remembered;
    } else {
        TRY(siftkv_settings_new(&repair->store->options, found));
    }
    for (size_t i = 0; i < repair->listing.count; i++) {
        struct description description = {0};
        const siftkv_status status = describe_file(repair, repair->listing.files[i], &description);
        close_description(&description);
        if (status == SIFTKV_CORRUPT) {
            continue;
        }
        TRY(status);
        if (lead == 0) {
            found->store_id = description.store_id;
            found->hash_seed = description.hash_seed;
        }
        lead = description.store_id == found->store_id ? lead + 1 : lead - 1;
    }
    return SIFTKV_OK;
}

static const struct view *if_ours(const struct repair *repair, const struct view *record)
{
    return record && record->remembered.store_id == repair->draft->remembered.store_id ? record
                                                                                       : NULL;
}

/* The receipt was written with no other work under way, so an earlier file that it does not list
 * had been retired by then. A load that replaced the contents retires files in that way. */
static bool was_retired(const struct repair *repair, struct numbered_file judged)
{
    const struct view *const receipt = if_ours(repair, repair->receipt);
    return receipt && judged.number < receipt->next_file_number &&
           !view_lists(receipt, judged.kind, judged.number);
}

/* A load's table counts only if some manifest listed it, which also tells its place. */
static bool prove_committed(const struct repair *repair, struct table_info *loaded)
{
    const struct view *const records[] = {if_ours(repair, repair->manifest),
                                          if_ours(repair, repair->receipt)};
    for (size_t i = 0; i < sizeof records / sizeof records[0]; i++) {
        const struct table_file *const listed =
            records[i] ? siftkv_view_find_table(records[i], loaded->number) : NULL;
        if (listed) {
            loaded->sequence = listed->contents.info.sequence;
            return true;
        }
    }
    return false;
}

static siftkv_status take_table(struct repair *repair, struct description *description,
                                struct table_file **made)
{
    TRY(siftkv_table_file_new(&description->table, description->disk.bytes.size, made));
    /* By the name that it has, which need not be the one that it was given. */
    TRY(siftkv_file_open(&repair->store->home, strrchr(description->disk.bytes.name, '/') + 1,
                         OPEN_READ, &(*made)->disk));
    (*made)->disk.bytes.identity =
        siftkv_file_identity(description->store_id, description->table.number);
    bool is_damaged = false;
    TRY(siftkv_examine_table(repair, *made, &is_damaged));
    return siftkv_add_table_remnant(repair, *made, is_damaged);
}

static siftkv_status take_log(struct repair *repair, const struct description *description,
                              struct log_file **made)
{
    TRY(siftkv_log_new(&description->log, made));
    return siftkv_add_log_remnant(repair, *made, 0);
}

static const char *find_objection(const struct repair *repair, struct numbered_file judged,
                                  struct description *description)
{
    if (description->store_id != repair->draft->remembered.store_id) {
        return "it belongs to another store";
    }
    if (judged.kind == LOG_FILE) {
        return description->log.number == judged.number ? NULL : "it has another log's name";
    }
    return description->table.load_id == 0 || prove_committed(repair, &description->table)
               ? NULL
               : "nothing shows that its bulk load was committed";
}

static siftkv_status take_file(struct repair *repair, struct numbered_file taken,
                               struct description *description)
{
    siftkv_status status = describe_file(repair, taken, description);
    const char *objection = "it does not say what it is";
    if (status != SIFTKV_CORRUPT) {
        TRY(status);
        objection = find_objection(repair, taken, description);
    }
    if (objection) {
        repair->gap_count++;
        REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST, "%s: left out, because %s",
               description->disk.bytes.name, objection);
        return siftkv_set_aside(repair, siftkv_name_of(taken.kind, taken.number).text);
    }
    struct table_file *sorted = NULL;
    struct log_file *log = NULL;
    repair->observer.progress.total += description->disk.bytes.size;
    status = taken.kind == LOG_FILE ? take_log(repair, description, &log)
                                    : take_table(repair, description, &sorted);
    siftkv_table_file_release(sorted);
    siftkv_log_release(log);
    return status;
}

siftkv_status siftkv_rebuild_from_files(struct repair *repair)
{
    TRY(siftkv_view_draft(NULL, &repair->draft));
    TRY(recover_settings(repair, &repair->draft->remembered));
    TRY(siftkv_set_aside(repair, MANIFEST_NAME));
    for (size_t i = 0; i < repair->listing.count; i++) {
        const struct numbered_file next = repair->listing.files[i];
        struct description description = {0};
        const siftkv_status status =
            was_retired(repair, next)
                ? siftkv_set_aside(repair, siftkv_name_of(next.kind, next.number).text)
                : take_file(repair, next, &description);
        close_description(&description);
        TRY(status);
    }
    const char *const path = repair->store->home.path.data;
    repair->gap_count++;
    REPORT(&repair->observer, SIFTKV_FINDING_REBUILT,
           "%s/" MANIFEST_NAME ": made from the other files", path);
    REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST,
           "%s: without a manifest there is no telling whether other files are missing too", path);
    return SIFTKV_OK;
}
