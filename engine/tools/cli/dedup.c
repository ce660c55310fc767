#include "commands.h"
#include "io/output.h"
#include "io/progress.h"
#include "lists.h"
#include "lookup.h"
#include "output_file.h"
#include "store.h"

#include <stdlib.h>
#include <string.h>

/* With --shared, a kill loses at most the records of this many keys. */
enum { CLAIM_MAX_COUNT = 64 };

/* Keys that the store lacks, and their records. */
typedef struct {
    size_t key_count, record_count;
    siftkv_slice keys[RECORD_BATCH_MAX_COUNT], values[RECORD_BATCH_MAX_COUNT];
    size_t key_ends[RECORD_BATCH_MAX_COUNT + 1]; /* how many keys belong to the first n records */
    size_t text_ends[RECORD_BATCH_MAX_COUNT];    /* where each record ends in `text` */
    siftkv_buffer text;
} fresh_records;

typedef struct sieve sieve;

struct sieve {
    lookup store;
    /* One of the three ways to pass on and remember the keys of a batch that `is_new` marks. */
    outcome (*pass)(sieve *state, const record_batch *batch, bool *is_new);
    bool keeps_values;
    uint64_t ttl_ms;
    record_printer printer;
    fresh_records fresh;
    siftkv_batch *entries;
    output_file file;
    outcome header_state;
};

/* The new keys of one batch, which the store has not been told yet. */
typedef struct {
    const siftkv_slice *slots[2 * RECORD_BATCH_MAX_COUNT];
    size_t slot_count;
} key_set;

/* FNV-1a. A weak hash will do, because a set is never larger than a batch. */
static uint32_t hash_of(siftkv_slice key)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < key.size; i++) {
        hash = (hash ^ ((const uint8_t *)key.data)[i]) * 16777619U;
    }
    return hash;
}

/* False if an equal key is there already. */
static bool key_set_add(key_set *set, const siftkv_slice *key)
{
    size_t slot = (size_t)((uint64_t)hash_of(*key) * set->slot_count >> 32);
    for (const siftkv_slice *held; (held = set->slots[slot]) != NULL;) {
        if (held->size == key->size && memcmp(held->data, key->data, key->size) == 0) {
            return false;
        }
        slot = (slot + 1) % set->slot_count;
    }
    set->slots[slot] = key;
    return true;
}

static siftkv_slice value_at(const sieve *state, const record_batch *batch, size_t index)
{
    return state->keeps_values ? batch->values[index] : (siftkv_slice){0};
}

/* Makes `state->fresh` the keys from `start` to `end` that are new, and their records. */
static outcome gather(sieve *state, const record_batch *batch, const bool *is_new, size_t start,
                      size_t end)
{
    fresh_records *fresh = &state->fresh;
    fresh->key_count = fresh->record_count = fresh->key_ends[0] = fresh->text.size = 0;
    for (size_t i = start; i < end; i++) {
        if (!is_new[i]) {
            continue;
        }
        if (printer_claims(&state->printer, batch, i)) {
            RETURN_IF_FAILED(
                buffer_append(&fresh->text, batch->texts[i].data, batch->texts[i].size));
            RETURN_IF_FAILED(buffer_append(&fresh->text, "\n", 1));
            fresh->text_ends[fresh->record_count++] = fresh->text.size;
        }
        fresh->keys[fresh->key_count] = batch->keys[i];
        fresh->values[fresh->key_count++] = value_at(state, batch, i);
        fresh->key_ends[fresh->record_count] = fresh->key_count;
    }
    return DONE;
}

/* Returns how many of the fresh keys belong to records that were written whole. */
static size_t print_fresh(const fresh_records *fresh, bool among_others)
{
    return fresh->key_ends[output_records(fresh->text.data, fresh->text_ends, fresh->record_count,
                                          among_others)];
}

static outcome fill_entries(sieve *state, size_t count)
{
    const fresh_records *fresh = &state->fresh;
    siftkv_batch_clear(state->entries);
    for (size_t i = 0; i < count; i++) {
        RETURN_IF_FAILED(check(siftkv_batch_put(state->entries, fresh->keys[i], fresh->values[i])));
    }
    return DONE;
}

/* At least once. A key is remembered only when its record is out, so a failed write loses none. */
static outcome print_then_remember(sieve *state, const record_batch *batch, bool *is_new)
{
    RETURN_IF_FAILED(gather(state, batch, is_new, 0, batch->count));
    RETURN_IF_FAILED(fill_entries(state, print_fresh(&state->fresh, false)));
    RETURN_IF_FAILED(check_adding(siftkv_write(state->store.db, state->entries)));
    return output_state();
}

/* Exactly once. */
static outcome append_fresh(sieve *state)
{
    const fresh_records *fresh = &state->fresh;
    RETURN_IF_FAILED(fill_entries(state, fresh->key_count));
    const output_batch records = {
        .text = buffer_slice(&fresh->text),
        .keys = fresh->keys,
        .values = fresh->values,
        .count = fresh->key_count,
        .expires_at_ms = state->ttl_ms > 0 ? siftkv_now_ms() + state->ttl_ms : SIFTKV_NEVER};
    return output_file_commit(&state->file, records, state->entries);
}

static outcome append_and_remember(sieve *state, const record_batch *batch, bool *is_new)
{
    RETURN_IF_FAILED(gather(state, batch, is_new, 0, batch->count));
    return append_fresh(state);
}

/* Puts the next few new keys from `start` on, and unmarks those that another process has won. The
 * keys of one record stay together if they can. */
static outcome claim(sieve *state, const record_batch *batch, bool *is_new, size_t start,
                     size_t *end)
{
    siftkv_slice *keys = state->fresh.keys, *values = state->fresh.values;
    size_t count = 0, i = start;
    for (; i < batch->count &&
           (count < CLAIM_MAX_COUNT || batch->numbers[i] == batch->numbers[i - 1]);
         i++) {
        keys[count] = batch->keys[i];
        values[count] = value_at(state, batch, i);
        count += is_new[i];
    }
    *end = i;
    bool won[RECORD_BATCH_MAX_COUNT];
    RETURN_IF_FAILED(
        check_adding(siftkv_put_many_if_absent(state->store.db, keys, values, count, won)));
    for (i = start, count = 0; i < *end; i++) {
        is_new[i] = is_new[i] && won[count++];
    }
    return DONE;
}

static bool is_before(void *deadline_ms, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return monotonic_ms() < *(const uint64_t *)deadline_ms;
}

/* After a failure or a stop, deletes the keys of the records that were claimed and not printed, so
 * that they can come again. Returns FAILED. */
static outcome release_unprinted(sieve *state, size_t printed_count)
{
    siftkv_batch_clear(state->entries);
    for (size_t i = printed_count; i < state->fresh.key_count; i++) {
        RETURN_IF_FAILED(check(siftkv_batch_delete(state->entries, state->fresh.keys[i])));
    }
    /* A stop ends any wait for another writer at once, but this one is worth a second. */
    siftkv *db = state->store.db;
    uint64_t deadline_ms = monotonic_ms() + 1000;
    siftkv_set_progress(db, is_before, &deadline_ms);
    const siftkv_status status = siftkv_write(db, state->entries);
    siftkv_set_progress(db, progress_report, NULL);
    if (status < 0) {
        note("the store remembers %s whose records were not printed: %s",
             counted(state->fresh.key_count - printed_count, "key").text, siftkv_last_error());
    }
    return FAILED;
}

/* At most once. Of the processes that have a key, only the one that stores it may print it. */
static outcome claim_then_print(sieve *state, const record_batch *batch, bool *is_new)
{
    for (size_t start = 0, end; start < batch->count; start = end) {
        RETURN_IF_FAILED(claim(state, batch, is_new, start, &end));
        RETURN_IF_FAILED(gather(state, batch, is_new, start, end));
        const size_t printed_count = print_fresh(&state->fresh, true);
        if (printed_count < state->fresh.key_count) {
            return release_unprinted(state, printed_count);
        }
        RETURN_IF_FAILED(output_state());
    }
    return DONE;
}

static outcome pass_new_records(void *context, const record_batch *batch)
{
    sieve *state = context;
    bool seen[RECORD_BATCH_MAX_COUNT], is_new[RECORD_BATCH_MAX_COUNT], any_is_new = false;
    RETURN_IF_FAILED(state->header_state);
    RETURN_IF_FAILED(look_up(&state->store, batch->keys, batch->count, seen));
    key_set fresh_keys = {.slot_count = 2 * batch->count};
    for (size_t i = 0; i < batch->count; i++) {
        is_new[i] = !seen[i] && key_set_add(&fresh_keys, &batch->keys[i]);
        any_is_new |= is_new[i];
    }
    return any_is_new ? state->pass(state, batch, is_new) : DONE;
}

static void print_shared_header(void *context, siftkv_slice text)
{
    sieve *state = context;
    siftkv_buffer *line = &state->fresh.text;
    line->size = 0;
    if (buffer_append(line, text.data, text.size) == FAILED ||
        buffer_append(line, "\n", 1) == FAILED ||
        output_records(line->data, &line->size, 1, true) == 0) {
        state->header_state = FAILED;
    }
}

static void keep_header(void *context, siftkv_slice text)
{
    sieve *state = context;
    if (output_file_add_header(&state->file, text) == FAILED) {
        state->header_state = FAILED;
    }
}

static outcome sift_into_file(sieve *state, list *records, const arguments *given)
{
    RETURN_IF_FAILED(output_file_open(&state->file, option_text(given, "output"), state->store.db,
                                      given->operands[0], records->path));
    state->pass = append_and_remember;
    records->sink.take_header = keep_header;
    RETURN_IF_FAILED(read_list(records, given));
    RETURN_IF_FAILED(state->header_state);
    /* The header is written even if no record was new. */
    state->fresh.key_count = state->fresh.text.size = 0;
    return append_fresh(state);
}

static outcome sift(sieve *state, const arguments *given)
{
    RETURN_IF_FAILED(check(siftkv_batch_new(&state->entries)));
    list records = {
        .path = given->operands[1],
        .sink = {.take = pass_new_records, .take_header = print_header, .context = state}};
    RETURN_IF_FAILED(option_duration(given, "ttl", &state->ttl_ms));
    if (!option_given(given, "output")) {
        const bool shared = option_given(given, "shared");
        state->pass = shared ? claim_then_print : print_then_remember;
        records.sink.take_header = shared ? print_shared_header : print_header;
        return read_list(&records, given);
    }
    const outcome sifted = sift_into_file(state, &records, given);
    return output_file_close(&state->file) == FAILED ? FAILED : sifted;
}

static outcome dedup(siftkv *db, const arguments *given)
{
    sieve *state = calloc(1, sizeof *state);
    if (state == NULL) {
        return FAIL("out of memory");
    }
    state->store.db = db;
    state->keeps_values = option_given(given, "value-column");
    const outcome result =
        sift(state, given) == FAILED ? FAILED : printing_outcome(&state->printer);
    siftkv_batch_free(state->entries);
    free(state->fresh.text.data);
    free(state);
    return result;
}

static outcome run_dedup(const arguments *given)
{
    if (option_given(given, "output") && option_given(given, "shared")) {
        return FAIL("--output cannot go with --shared; leave --shared out, and pass --wait 5m so "
                    "that runs take turns");
    }
    return with_store(given, STORE_OWN, dedup);
}

const command dedup_command = {
    .name = "dedup",
    .operands = {"STORE", "[FILE]"},
    .summary = "Print the records never seen before, and remember them",
    .description =
        "Creates the store if need be. Each record whose key is new is printed whole, after any "
        "header. The exit status is 1 if none was new. With --ttl a key counts as new again that "
        "long after it was printed, whatever repeats came between.\n"
        "A key is remembered after its record is written out, also when Ctrl-C or SIGTERM stops "
        "the run. After a kill, the last records may come again and the last line may be torn; "
        "--output prevents both. A record in a pipe counts as written, even if its reader dies.\n"
        "With --shared a key is remembered before its record is printed, so that only one process "
        "prints it. A kill can therefore lose the records of one small batch, up to 64, instead "
        "of repeating them.\n",
    .options =
        {
            {.name = "output",
             .value = "FILE",
             .help = "Append each new record to FILE exactly once, however often the command is "
                     "killed and run again. Not with --shared."},
            {.name = "shared",
             .help = "Let other processes write at the same time: dedup with --shared, and any "
                     "other command but repair. A kill can lose up to 64 records."},
            FORMAT_OPTION,
            HEX_KEY_OPTIONS,
            RECORD_OPTIONS,
            TTL_OPTION,
            MEMORY_OPTIONS,
            WAIT_OPTION,
        },
    .examples =
        {
            "siftkv dedup seen.db today.txt --output new.txt",
            "siftkv dedup seen.db visits.csv --format csv --key-columns user,url",
            "tail -f events.jsonl | siftkv dedup seen.db --format jsonl --key-field id --ttl 24h",
            "printf '%s\\0' logs/*.gz | xargs -0 -n 1 -P 4 siftkv dedup seen.db --shared",
        },
    .use = STORE_OWN,
    .run = run_dedup,
};
