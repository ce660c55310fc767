/* Repair without a manifest, or with one that is out of date. */
#include "engine/lifecycle/options.h"
#include "engine/upkeep/wreck.h"

/* What a file says of itself. */
typedef struct {
    file disk;
    window bytes;
    table_info table;
    log_info log;
    uint64_t store_id, hash_seed;
} testimony;

static siftkv_status hear(wreck *of, numbered_file witness, testimony *heard)
{
    TRY(siftkv_file_open(&of->in->home, siftkv_name_of(witness.kind, witness.number).text,
                         OPEN_READ, &heard->disk));
    const bool is_log = witness.kind == LOG_FILE;
    TRY(is_log ? siftkv_log_read_header(&heard->disk.bytes, &heard->log)
               : siftkv_footer_read(&heard->bytes, &heard->disk.bytes, &heard->table));
    heard->store_id = is_log ? heard->log.store_id : heard->table.store_id;
    heard->hash_seed = is_log ? heard->log.hash_seed : heard->table.hash_seed;
    return SIFTKV_OK;
}

static void dismiss(testimony *heard)
{
    siftkv_file_close(&heard->disk);
    siftkv_buffer_free(&heard->bytes.bytes);
}

/* Files of another store may have strayed in, so the majority decides which store this is. */
static siftkv_status recover_settings(wreck *of, settings *found)
{
    const view *const known = of->manifest ? of->manifest : of->receipt;
    size_t lead = known != NULL;
    if (known) {
        *found = known->remembered;
    } else {
        TRY(siftkv_settings_new(&of->in->options, found));
    }
    for (size_t i = 0; i < of->present.count; i++) {
        testimony heard = {0};
        const siftkv_status status = hear(of, of->present.files[i], &heard);
        dismiss(&heard);
        if (status == SIFTKV_CORRUPT) {
            continue;
        }
        TRY(status);
        if (lead == 0) {
            found->store_id = heard.store_id;
            found->hash_seed = heard.hash_seed;
        }
        lead = heard.store_id == found->store_id ? lead + 1 : lead - 1;
    }
    return SIFTKV_OK;
}

static const view *if_ours(const wreck *of, const view *record)
{
    return record && record->remembered.store_id == of->draft->remembered.store_id ? record : NULL;
}

/* The receipt was written with no other work under way, so an earlier file that it does not list
 * had been retired by then. A load that replaced the contents retires files in that way. */
static bool was_retired(const wreck *of, numbered_file judged)
{
    const view *const receipt = if_ours(of, of->receipt);
    return receipt && judged.number < receipt->next_file_number &&
           !view_lists(receipt, judged.kind, judged.number);
}

/* A load's table counts only if some manifest listed it, which also tells its place. */
static bool prove_committed(const wreck *of, table_info *loaded)
{
    const view *const records[] = {if_ours(of, of->manifest), if_ours(of, of->receipt)};
    for (size_t i = 0; i < sizeof records / sizeof records[0]; i++) {
        const table_file *const listed =
            records[i] ? siftkv_view_find_table(records[i], loaded->number) : NULL;
        if (listed) {
            loaded->sequence = listed->contents.info.sequence;
            return true;
        }
    }
    return false;
}

static siftkv_status take_table(wreck *of, testimony *heard, table_file **made)
{
    TRY(siftkv_table_file_new(&heard->table, heard->disk.bytes.size, made));
    /* By the name that it has, which need not be the one that it was given. */
    TRY(siftkv_file_open(&of->in->home, strrchr(heard->disk.bytes.name, '/') + 1, OPEN_READ,
                         &(*made)->disk));
    (*made)->disk.bytes.identity = siftkv_file_identity(heard->store_id, heard->table.number);
    bool is_damaged = false;
    TRY(siftkv_examine_table(of, *made, &is_damaged));
    return siftkv_add_table_remnant(of, *made, is_damaged);
}

static siftkv_status take_log(wreck *of, const testimony *heard, log_file **made)
{
    TRY(siftkv_log_new(&heard->log, made));
    return siftkv_add_log_remnant(of, *made, 0);
}

static const char *find_objection(const wreck *of, numbered_file judged, testimony *heard)
{
    if (heard->store_id != of->draft->remembered.store_id) {
        return "it belongs to another store";
    }
    if (judged.kind == LOG_FILE) {
        return heard->log.number == judged.number ? NULL : "it has another log's name";
    }
    return heard->table.load_id == 0 || prove_committed(of, &heard->table)
               ? NULL
               : "nothing shows that its bulk load was committed";
}

static siftkv_status take_file(wreck *of, numbered_file taken, testimony *heard)
{
    siftkv_status status = hear(of, taken, heard);
    const char *objection = "it does not say what it is";
    if (status != SIFTKV_CORRUPT) {
        TRY(status);
        objection = find_objection(of, taken, heard);
    }
    if (objection) {
        of->gap_count++;
        REPORT(&of->watching, SIFTKV_FINDING_MAY_BE_LOST, "%s: left out, because %s",
               heard->disk.bytes.name, objection);
        return siftkv_set_aside(of, siftkv_name_of(taken.kind, taken.number).text);
    }
    table_file *sorted = NULL;
    log_file *log = NULL;
    of->watching.progress.total += heard->disk.bytes.size;
    status = taken.kind == LOG_FILE ? take_log(of, heard, &log) : take_table(of, heard, &sorted);
    siftkv_table_file_release(sorted);
    siftkv_log_release(log);
    return status;
}

siftkv_status siftkv_rebuild_from_files(wreck *of)
{
    TRY(siftkv_view_draft(NULL, &of->draft));
    TRY(recover_settings(of, &of->draft->remembered));
    TRY(siftkv_set_aside(of, MANIFEST_NAME));
    for (size_t i = 0; i < of->present.count; i++) {
        const numbered_file next = of->present.files[i];
        testimony heard = {0};
        const siftkv_status status =
            was_retired(of, next)
                ? siftkv_set_aside(of, siftkv_name_of(next.kind, next.number).text)
                : take_file(of, next, &heard);
        dismiss(&heard);
        TRY(status);
    }
    const char *const path = of->in->home.path.data;
    of->gap_count++;
    REPORT(&of->watching, SIFTKV_FINDING_REBUILT, "%s/" MANIFEST_NAME ": made from the other files",
           path);
    REPORT(&of->watching, SIFTKV_FINDING_MAY_BE_LOST,
           "%s: without a manifest there is no telling whether other files are missing too", path);
    return SIFTKV_OK;
}
