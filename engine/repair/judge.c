#include "engine/repair/judge.h"

#include "engine/repair/description.h"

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
    for (size_t i = 0; i < listed->run_count; i++) {
        for (size_t j = 0; j < listed->runs[i].count; j++) {
            const struct part *const part = &listed->runs[i].parts[j];
            if (could_come_from(unlisted, part) &&
                !siftkv_listing_has(&repair->listing, TABLE_FILE,
                                    part->file->contents.info.number)) {
                return true;
            }
        }
    }
    return false;
}

static siftkv_status look_for_successor(struct repair *repair, struct description *file,
                                        void *is_current)
{
    const struct view *const listed = repair->manifest;
    const uint64_t newest_log = listed->logs[0]->info.number;
    bool is_successor = false;
    if (file->name.kind == LOG_FILE) {
        is_successor = file->name.number > newest_log &&
                       !siftkv_listing_has(&repair->listing, LOG_FILE, newest_log);
    } else if (describes_table_of(file, &listed->remembered)) {
        is_successor = !view_lists(listed, TABLE_FILE, file->name.number) &&
                       siftkv_is_successor(repair, &file->table);
    }
    *(bool *)is_current &= !is_successor;
    return SIFTKV_OK;
}

siftkv_status siftkv_judge_manifest(struct repair *repair, bool *is_current)
{
    const siftkv_status status =
        siftkv_listing_check_is_current(&repair->listing, &repair->store->home, repair->manifest);
    *is_current = status == SIFTKV_OK;
    TRY(status == SIFTKV_CORRUPT ? SIFTKV_OK : status);
    return siftkv_describe_each_file(repair, look_for_successor, is_current);
}
