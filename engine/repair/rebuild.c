/* Repair without a manifest, or with one that is out of date. A table's footer and a log's records
 * give sequence numbers, and by invariant 10 the file with the higher one has the newer versions.
 */
#include "engine/repair/repair.h"

static bool passes_over(const struct view *record, struct numbered_file file)
{
    return record && file.number < record->next_file_number &&
           !view_lists(record, file.kind, file.number);
}

/* A receipt is written with no other work under way, so an earlier file that it does not list had
 * been retired by then. A replacing load and a range delete retire files in that way. With a
 * manifest, such a table may also have been half written, but then it is a successor or a load's.
 */
static bool was_retired(const struct repair *repair, const struct description *file)
{
    if (passes_over(repair->receipt, file->name)) {
        return true;
    }
    const struct view *const manifest = repair->manifest;
    if (newest_record(repair) != manifest || !passes_over(manifest, file->name)) {
        return false;
    }
    return file->name.kind == LOG_FILE ? file->name.number < manifest->logs[0]->info.number
                                       : file->is_readable && file->table.load_id == 0 &&
                                             !siftkv_is_successor(repair, &file->table);
}

/* What the manifest or the receipt says of a table; NULL if neither lists it. */
static const struct table_info *find_recorded(const struct repair *repair, uint64_t number)
{
    const struct view *const records[] = {repair->manifest, repair->receipt};
    for (size_t i = 0; i < sizeof records / sizeof records[0]; i++) {
        const struct table_file *const listed =
            records[i] ? siftkv_view_find_table(records[i], number) : NULL;
        if (listed) {
            return &listed->contents.info;
        }
    }
    return NULL;
}

/* A record makes up for a damaged footer. It also gives a load's table its place in the order,
 * which is the only proof that the load was committed. */
static void complete_from_records(const struct repair *repair, struct description *file)
{
    const struct table_info *const recorded =
        find_recorded(repair, file->is_readable ? file->table.number : file->name.number);
    if (recorded && !file->is_readable && file->disk.directory) {
        file->table = *recorded;
        file->store_id = recorded->store_id;
        file->is_readable = true;
    } else if (recorded && file->table.load_id != 0) {
        file->table.sequence = recorded->sequence;
    }
}

static const char *find_objection(const struct repair *repair, const struct description *file)
{
    if (!file->is_readable) {
        return "it does not say what it is";
    }
    if (file->store_id != repair->draft->remembered.store_id) {
        return "it belongs to another store";
    }
    if (file->name.kind == LOG_FILE) {
        return file->log.number == file->name.number ? NULL : "it has another log's name";
    }
    return file->table.load_id == 0 || file->table.sequence != 0
               ? NULL
               : "nothing shows that its bulk load was committed";
}

static siftkv_status take_table(struct repair *repair, const struct description *file,
                                struct remnant *taken)
{
    TRY(siftkv_table_file_new(&file->table, file->disk.bytes.size, &taken->table));
    /* By the name that it has, which need not be the one that it was given. */
    TRY(siftkv_file_open(&repair->store->home, siftkv_name_of(TABLE_FILE, file->name.number).text,
                         OPEN_READ, &taken->table->disk));
    taken->table->disk.bytes.identity = siftkv_file_identity(file->store_id, file->table.number);
    return siftkv_examine_table(repair, taken->table, &taken->is_damaged);
}

static siftkv_status take_file(struct repair *repair, struct description *file)
{
    const struct file_name name = siftkv_name_of(file->name.kind, file->name.number);
    if (was_retired(repair, file)) {
        return siftkv_set_aside(repair, name.text);
    }
    if (file->name.kind == TABLE_FILE) {
        complete_from_records(repair, file);
    }
    const char *const objection = find_objection(repair, file);
    if (objection) {
        repair->gap_count++;
        REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST, "%s: left out, because %s",
               file->disk.bytes.name, objection);
        return siftkv_set_aside(repair, name.text);
    }
    repair->observer.progress.total += file->disk.bytes.size;
    struct remnant *const taken = &repair->remnants[repair->remnant_count++];
    if (file->name.kind == TABLE_FILE) {
        return take_table(repair, file, taken);
    }
    TRY(siftkv_log_new(&file->log, &taken->log));
    return siftkv_examine_log(repair, taken->log, 0);
}

siftkv_status siftkv_rebuild_from_files(struct repair *repair, const struct settings *identity)
{
    TRY(siftkv_view_draft(NULL, &repair->draft));
    repair->draft->remembered = *identity;
    TRY(siftkv_recover_settings(repair, &repair->draft->remembered));
    TRY(siftkv_set_aside(repair, MANIFEST_NAME));
    for (size_t i = 0; i < repair->listing.count; i++) {
        TRY(siftkv_describe(repair, i));
        TRY(take_file(repair, &repair->file));
    }
    const char *const path = repair->store->home.path.data;
    repair->gap_count++;
    REPORT(&repair->observer, SIFTKV_FINDING_REBUILT,
           "%s/" MANIFEST_NAME ": made from the other files", path);
    REPORT(&repair->observer, SIFTKV_FINDING_MAY_BE_LOST,
           "%s: without a current manifest there is no telling whether other files are missing",
           path);
    return SIFTKV_OK;
}
