/* verify, repair, compact and backup. */
#include "commands.h"
#include "io/output.h"
#include "io/progress.h"
#include "store.h"

static void print_finding(void *context, const siftkv_finding *finding)
{
    static const char *const kinds[] = {
        [SIFTKV_FINDING_DAMAGE] = "damage",
        [SIFTKV_FINDING_REBUILT] = "rebuilt",
        [SIFTKV_FINDING_SET_ASIDE] = "set aside",
        [SIFTKV_FINDING_MAY_BE_LOST] = "may be lost",
        [SIFTKV_FINDING_MAY_HAVE_RETURNED] = "may have returned",
    };
    uint64_t *finding_count = context;
    ++*finding_count;
    print_style(finding->kind == SIFTKV_FINDING_DAMAGE ? STYLE_RED : STYLE_YELLOW);
    print("%s:", kinds[finding->kind]);
    print_style(STYLE_PLAIN);
    print(" %s\n", finding->message);
    output_flush();
}

static outcome run_verify(const arguments *given)
{
    const char *path = given->operands[0];
    uint64_t finding_count = 0;
    progress_start("Verifying");
    siftkv_status status = siftkv_verify(path, print_finding, progress_report, &finding_count);
    if (status == SIFTKV_CORRUPT && finding_count > 0) {
        return FAIL("%s is damaged; see 'siftkv repair --help'", path);
    }
    RETURN_IF_FAILED(check(status));
    note("%s is sound", path);
    return DONE;
}

static outcome run_repair(const arguments *given)
{
    const char *path = given->operands[0];
    uint64_t finding_count = 0;
    progress_start("Repairing");
    lock_wait wait;
    RETURN_IF_FAILED(lock_wait_start(&wait, given));
    siftkv_status status;
    do {
        status = siftkv_repair(path, print_finding, progress_report, &finding_count);
    } while (lock_wait_again(&wait, status));
    RETURN_IF_FAILED(status == SIFTKV_LOCKED ? refuse_locked(given) : check(status));
    note("%s %s", path, finding_count > 0 ? "is repaired" : "is sound, and was left as it is");
    return DONE;
}

static outcome compact(siftkv *db, const arguments *given)
{
    (void)given;
    progress_start("Compacting");
    return check(siftkv_compact(db));
}

static outcome back_up(siftkv *db, const arguments *given)
{
    progress_start("Copying");
    return check(siftkv_backup(db, given->operands[1]));
}

const command verify_command = {
    .name = "verify",
    .operands = {"STORE"},
    .summary = "Check every byte of the store",
    .description = "Checks every checksum, key order, range and count, and every key against its "
                   "file's filter. Changes nothing, and works beside a writer. Damage is listed "
                   "by file and offset, and makes the exit status 2.\n",
    .examples = {"siftkv verify seen.db"},
    .run = run_verify,
};

const command repair_command = {
    .name = "repair",
    .operands = {"STORE"},
    .summary = "Make a damaged store whole from what is readable",
    .description = "Lists what was rebuilt, what may be lost, and where deleted keys may have "
                   "returned. Damaged files are moved to the store's directory named damaged, "
                   "never deleted. A sound store is left as it is.\n",
    .options = {WAIT_OPTION},
    .examples = {"siftkv verify seen.db || siftkv repair seen.db"},
    .run = run_repair,
};

const command compact_command = {
    .name = "compact",
    .operands = {"STORE"},
    .summary = "Rewrite the store as one run",
    .description = "A store compacts itself as it is written, so this is needed only for the "
                   "fastest misses, or to change the filters or compression of existing data.\n",
    .options = {FILE_OPTIONS, WRITER_OPTIONS},
    .examples = {"siftkv compact seen.db",
                 "siftkv compact seen.db --bits-per-key 16 --compression lz4"},
    .use = STORE_WRITE,
    .work = compact,
};

const command backup_command = {
    .name = "backup",
    .operands = {"STORE", "DEST"},
    .summary = "Copy one moment of the store, even beside a writer",
    .description = "DEST must be missing or empty. It appears whole or not at all, and is itself a "
                   "store. On the same file system the sorted files are hard links, so only a "
                   "backup on another disk guards against a failing one.\n",
    .examples = {"siftkv backup seen.db /mnt/backups/seen-monday.db"},
    .use = STORE_READ,
    .work = back_up,
};
