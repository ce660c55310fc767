/* Random calls under random options, each answer compared with LMDB's. A round's seed decides all
 * of its calls, and without background threads all of the store's work too. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sst/base/bytes.h"
#include "tests/store/fixture.h"
#include "tests/store/oracle.h"

enum {
    ROUNDS = 24,
    STEPS_IN_ROUND = 900,
    MAX_GROUP = 150, /* keys in one call; more than one stage of a batched lookup */
    LARGE_VALUE_SIZE = 12 * KIB,
    /* A value above 64 KiB has a block of its own, which a cursor puts off reading. */
    LEAST_HUGE_VALUE_SIZE = 63 * KIB,
    MAX_VALUE_SIZE = 70 * KIB,
    HUGE_VALUES_IN_ROUND = 120,
    MAX_STRETCH = 700,
    MAX_STRETCHED_BYTES = 6,
    MAX_LONG_KEY_SIZE = MAX_SHORT_KEY_SIZE + MAX_STRETCH * MAX_STRETCHED_BYTES,
    CURSOR_COUNT = 3
};

/* The store sees each of these bytes repeated many times. That keeps the order of keys, and gives
 * it long shared prefixes and keys far beyond LMDB's 511 bytes. */
enum { STRETCHED = '~' };

typedef struct {
    short_key brief; /* for the oracle */
    uint8_t bytes[MAX_LONG_KEY_SIZE];
    siftkv_slice slice; /* for the store */
} test_key;

/* A snapshot is only ever made from a handle that comes before it here. */
typedef enum { WRITER, READER, SNAPSHOT, LATER_SNAPSHOT, HANDLE_COUNT } role;

typedef struct {
    siftkv *db; /* NULL when closed */
    moment *seen;
} handle;

typedef struct {
    siftkv_cursor *cursor; /* NULL when closed */
    moment *seen;
    short_key from, to;
    bool has_to;
    short_key place; /* the cursor stands just below this key, unless it is at the end */
    bool at_end;
} cursor_model;

typedef struct {
    fixture *f;
    uint64_t random;
    size_t stretch, usual_value_size;
    uint64_t key_space;
    uint64_t huge_value_odds, huge_value_count; /* one in so many, or 0 for none; and so far */
    bool shares_prefix, uses_expiry;
    uint32_t next_in_sequence;
    oracle truth;
    handle handles[HANDLE_COUNT];
    cursor_model cursors[CURSOR_COUNT];
    siftkv_loader *loader;
    siftkv_load_mode load_mode;
    oracle loaded; /* its time stays at 0, for what has expired must still overwrite */
    _Atomic uint64_t zero_ms;
    bool cancels, was_cancelled;
    test_key keys[MAX_GROUP];
    uint8_t value_pool[2 * MAX_VALUE_SIZE]; /* noise, then text that LZ4 can shrink */
} world;

/* ---- Choosing ---- */

static uint64_t below(world *w, uint64_t limit)
{
    return random_below(&w->random, limit);
}

static bool one_in(world *w, uint64_t count)
{
    return below(w, count) == 0;
}

#define PICK(w, ...)                                                                               \
    ((const uint64_t[]){__VA_ARGS__})[below(w, sizeof((const uint64_t[]){__VA_ARGS__}) / 8)]

static void append(short_key *key, uint64_t byte)
{
    key->bytes[key->size++] = (uint8_t)byte;
}

static short_key start_key(const world *w)
{
    return (short_key){.size = w->shares_prefix ? 1 : 0, .bytes = {STRETCHED}};
}

static short_key sequence_key(const world *w, uint32_t number)
{
    short_key key = start_key(w);
    append(&key, 0xFE);
    append(&key, (number >> 8) & 0xFF);
    append(&key, number & 0xFF);
    return key;
}

/* Few and extreme bytes at every length, so that many keys are prefixes of others. */
static short_key knotty_key(world *w)
{
    short_key key = one_in(w, 20) ? (short_key){0} : start_key(w);
    for (uint64_t left = below(w, 5); left > 0; left--) {
        append(&key, PICK(w, 0x00, 0x00, 0x01, STRETCHED, 0x80, 0xFF, 0xFF));
    }
    return key;
}

/* They agree in more bytes than a fixed-width fence holds, after they first differ. */
static short_key clustered_key(world *w)
{
    const uint64_t number = below(w, w->key_space);
    short_key key = start_key(w);
    append(&key, number % 3 * 0x60);
    for (int i = 0; i < 9; i++) {
        append(&key, number % 2 * 0xFF);
    }
    append(&key, scramble(number) & 0xFF);
    append(&key, number >> 4);
    return key;
}

static short_key spread_key(world *w)
{
    const uint64_t bits = scramble(below(w, w->key_space));
    short_key key = start_key(w);
    for (int shift = 0; shift < 24; shift += 8) {
        append(&key, (bits >> shift) & 0xFF);
    }
    return key;
}

static short_key any_short_key(world *w)
{
    switch (below(w, 5)) {
    case 0:
        return knotty_key(w);
    case 1:
        return clustered_key(w);
    case 2:
        return sequence_key(w, (uint32_t)below(w, w->next_in_sequence + 1));
    default:
        return spread_key(w);
    }
}

static const test_key *stretch_key(const world *w, short_key brief, test_key *key)
{
    size_t size = 0;
    for (size_t i = 0; i < brief.size; i++) {
        const size_t count = brief.bytes[i] == STRETCHED ? w->stretch : 1;
        check(size + count <= sizeof key->bytes);
        memset(key->bytes + size, brief.bytes[i], count);
        size += count;
    }
    key->brief = brief;
    key->slice = (siftkv_slice){size > 0 ? key->bytes : NULL, size};
    return key;
}

static const test_key *any_key(world *w, size_t slot)
{
    return stretch_key(w, any_short_key(w), &w->keys[slot]);
}

/* Fills w->keys and `keys`, with some repeats, and returns how many. */
static size_t any_keys(world *w, siftkv_slice keys[MAX_GROUP])
{
    const size_t count = below(w, one_in(w, 6) ? MAX_GROUP + 1 : 12);
    for (size_t i = 0; i < count; i++) {
        const short_key key = i > 0 && one_in(w, 8) ? w->keys[below(w, i)].brief : any_short_key(w);
        keys[i] = stretch_key(w, key, &w->keys[i])->slice;
    }
    return count;
}

static siftkv_slice any_value(world *w)
{
    size_t size = below(w, 1 + (one_in(w, 150) ? LARGE_VALUE_SIZE : w->usual_value_size));
    if (w->huge_value_odds > 0 && w->huge_value_count < HUGE_VALUES_IN_ROUND &&
        one_in(w, w->huge_value_odds)) {
        w->huge_value_count++;
        size = LEAST_HUGE_VALUE_SIZE + below(w, MAX_VALUE_SIZE - LEAST_HUGE_VALUE_SIZE);
    }
    return (siftkv_slice){size > 0 ? w->value_pool + below(w, sizeof w->value_pool - size) : NULL,
                          size};
}

/* An expiry for a write to name, or 0 for none. The clock moves in like steps, so that it often
 * stands just at an expiry or just before one. */
static uint64_t any_expiry(world *w)
{
    if (!w->uses_expiry || one_in(w, 2)) {
        return 0;
    }
    const uint64_t now_ms = w->f->time.wall_ms;
    return one_in(w, 4) ? PICK(w, 1, now_ms - 1, now_ms, SIFTKV_NEVER - 1, SIFTKV_NEVER)
                        : now_ms + PICK(w, 1, 2, 3, 100, 101, 3000, 20000);
}

/* The expiry that a write gets if it names this one. */
static uint64_t given_expiry(const world *w, uint64_t named_ms)
{
    const uint64_t ttl_ms = w->f->options.ttl_ms;
    if (named_ms > 0) {
        return named_ms;
    }
    return ttl_ms == 0 || ttl_ms == UINT64_MAX ? SIFTKV_NEVER : w->f->time.wall_ms + ttl_ms;
}

/* The same keys in the oracle's terms and in the store's. It uses the first two of w->keys. */
typedef struct {
    short_key brief_from, brief_to;
    const siftkv_slice *from, *to; /* NULL is no bound */
} test_range;

static const short_key *upper_bound(const test_range *range)
{
    return range->to ? &range->brief_to : NULL;
}

static test_range prefix_range(world *w)
{
    short_key prefix = any_short_key(w);
    prefix.size -= below(w, one_in(w, 2) ? prefix.size + 1 : MIN(prefix.size + 1, (size_t)2));
    test_range range = {prefix, prefix, &stretch_key(w, prefix, &w->keys[0])->slice, NULL};
    short_key *const end = &range.brief_to;
    while (end->size > 0 && ++end->bytes[end->size - 1] == 0) {
        end->size--;
    }
    siftkv_buffer bytes = {0};
    check_status(end->size > 0 ? SIFTKV_OK : SIFTKV_END, siftkv_prefix_end(*range.from, &bytes));
    if (end->size > 0) {
        check(bytes.data && bytes.size <= MAX_LONG_KEY_SIZE);
        w->keys[1].slice =
            (siftkv_slice){memcpy(w->keys[1].bytes, bytes.data, bytes.size), bytes.size};
        range.to = &w->keys[1].slice;
    }
    siftkv_buffer_free(&bytes);
    return range;
}

/* Its ends may be swapped. */
static test_range any_range(world *w)
{
    if (one_in(w, 3)) {
        return prefix_range(w);
    }
    const test_key *const from = one_in(w, 3) ? NULL : any_key(w, 0);
    const test_key *const to = one_in(w, 3) ? NULL : any_key(w, 1);
    return (test_range){from ? from->brief : (short_key){0}, to ? to->brief : (short_key){0},
                        from ? &from->slice : NULL, to ? &to->slice : NULL};
}

/* From a key to one that is stored a little above it, if there is any. */
static test_range narrow_range(world *w)
{
    const test_key *const from = any_key(w, 0);
    short_key to = from->brief;
    for (uint64_t left = below(w, 40); left > 0 && moment_first_from(&w->truth.now, &to, &to);
         left--) {
        if (left > 1 || one_in(w, 2)) {
            append(&to, 0);
        }
    }
    return (test_range){from->brief, to, &from->slice, &stretch_key(w, to, &w->keys[1])->slice};
}

static bool is_swapped(const test_range *range)
{
    return range->to && short_key_compare(&range->brief_from, &range->brief_to) > 0;
}

static handle *any_handle_before(world *w, role end)
{
    handle *const chosen = &w->handles[below(w, end)];
    return chosen->db ? chosen : &w->handles[WRITER];
}

static handle *any_handle(world *w)
{
    return any_handle_before(w, HANDLE_COUNT);
}

static siftkv_access any_access(world *w)
{
    return PICK(w, SIFTKV_ACCESS_PREAD, SIFTKV_ACCESS_PREAD, SIFTKV_ACCESS_MMAP, SIFTKV_ACCESS_MMAP,
                SIFTKV_ACCESS_DIRECT);
}

static size_t any_cache_bytes(world *w)
{
    return PICK(w, 0, 0, 1, 20 * KIB, 300 * KIB, 16 * MIB);
}

/* ---- Writes ---- */

static void put_key(world *w, const test_key *key)
{
    const siftkv_slice value = any_value(w);
    const uint64_t expiry_ms = any_expiry(w);
    check_ok(expiry_ms > 0 ? siftkv_put_until(w->f->db, key->slice, value, expiry_ms)
                           : siftkv_put(w->f->db, key->slice, value));
    oracle_put(&w->truth, &key->brief, value, given_expiry(w, expiry_ms));
}

static void delete_key(world *w, const test_key *key)
{
    check_ok(siftkv_delete(w->f->db, key->slice));
    oracle_delete(&w->truth, &key->brief);
}

static void do_put(world *w)
{
    put_key(w, any_key(w, 0));
}

static void do_delete(world *w)
{
    delete_key(w, any_key(w, 0));
}

static void do_put_sequence(world *w)
{
    for (uint64_t left = below(w, 300); left > 0; left--) {
        put_key(w, stretch_key(w, sequence_key(w, w->next_in_sequence++), &w->keys[0]));
    }
}

static void do_delete_sequence(world *w)
{
    short_key key = any_short_key(w);
    for (uint64_t left = below(w, 300); left > 0 && moment_first_from(&w->truth.now, &key, &key);
         left--) {
        delete_key(w, stretch_key(w, key, &w->keys[0]));
    }
}

static void do_delete_range(world *w)
{
    const test_range range = one_in(w, 6) ? any_range(w) : narrow_range(w);
    check_status(is_swapped(&range) ? SIFTKV_INVALID : SIFTKV_OK,
                 siftkv_delete_range(w->f->db, range.from, range.to));
    for (short_key key = range.brief_from;
         moment_first_from(&w->truth.now, &key, &key) &&
         (!range.to || short_key_compare(&key, &range.brief_to) < 0);) {
        oracle_delete(&w->truth, &key);
    }
}

static bool oracle_put_if_absent(world *w, const short_key *key, siftkv_slice value)
{
    siftkv_slice stored;
    const bool absent = !moment_get(&w->truth.now, key, &stored);
    if (absent) {
        oracle_put(&w->truth, key, value, given_expiry(w, 0));
    }
    return absent;
}

static void do_put_if_absent(world *w)
{
    const test_key *const key = any_key(w, 0);
    const siftkv_slice value = any_value(w);
    check_status(oracle_put_if_absent(w, &key->brief, value) ? SIFTKV_OK : SIFTKV_EXISTS,
                 siftkv_put_if_absent(w->f->db, key->slice, value));
}

static void do_put_many_if_absent(world *w)
{
    siftkv_slice keys[MAX_GROUP];
    siftkv_slice values[MAX_GROUP] = {0};
    bool inserted[MAX_GROUP];
    const size_t count = any_keys(w, keys);
    const bool has_values = !one_in(w, 3);
    for (size_t i = 0; has_values && i < count; i++) {
        values[i] = any_value(w);
    }
    check_ok(
        siftkv_put_many_if_absent(w->f->db, keys, has_values ? values : NULL, count, inserted));
    for (size_t i = 0; i < count; i++) {
        check_equal(inserted[i], oracle_put_if_absent(w, &w->keys[i].brief, values[i]));
    }
}

/* Adds an expectation, nearly always a true one, and tells whether it holds. */
static bool expect_key(world *w, siftkv_batch *batch, const test_key *key)
{
    siftkv_slice stored;
    const bool present = moment_get(&w->truth.now, &key->brief, &stored);
    const bool lies = one_in(w, 10);
    const bool names_value = lies ? !present || one_in(w, 2) : present;
    if (lies && present) {
        stored = stored.size > 0 ? (siftkv_slice){stored.data, stored.size - 1} : siftkv_text("x");
    }
    check_ok(siftkv_batch_expect(batch, key->slice, names_value ? &stored : NULL));
    return !lies;
}

static void do_write_batch(world *w)
{
    siftkv_batch *batch = NULL;
    check_ok(siftkv_batch_new(&batch));
    if (one_in(w, 4)) {
        check_ok(siftkv_batch_delete(batch, any_key(w, 0)->slice));
        check_ok(siftkv_batch_expect(batch, any_key(w, 0)->slice, &(siftkv_slice){"no", 2}));
        siftkv_batch_clear(batch);
    }
    siftkv_slice keys[MAX_GROUP];
    const size_t count = any_keys(w, keys);
    const bool is_conditional = one_in(w, 2);
    bool holds = true;
    struct {
        enum { NO_WRITE, DELETE, PUT } kind;
        siftkv_slice value;
        uint64_t expiry_ms;
    } writes[MAX_GROUP] = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_conditional && one_in(w, 3)) {
            holds &= expect_key(w, batch, &w->keys[i]);
        } else if (one_in(w, 3)) {
            writes[i].kind = DELETE;
            check_ok(siftkv_batch_delete(batch, keys[i]));
        } else {
            writes[i].kind = PUT;
            const siftkv_slice value = writes[i].value = any_value(w);
            const uint64_t expiry_ms = writes[i].expiry_ms = any_expiry(w);
            check_ok(expiry_ms > 0 ? siftkv_batch_put_until(batch, keys[i], value, expiry_ms)
                                   : siftkv_batch_put(batch, keys[i], value));
        }
    }
    check_status(holds ? SIFTKV_OK : SIFTKV_CONFLICT, siftkv_write(w->f->db, batch));
    for (size_t i = 0; holds && i < count; i++) {
        if (writes[i].kind == DELETE) {
            oracle_delete(&w->truth, &w->keys[i].brief);
        } else if (writes[i].kind == PUT) {
            oracle_put(&w->truth, &w->keys[i].brief, writes[i].value,
                       given_expiry(w, writes[i].expiry_ms));
        }
    }
    if (!is_conditional && one_in(w, 4)) {
        check_ok(siftkv_write(w->f->db, batch));
    }
    siftkv_batch_free(batch);
}

/* ---- Lookups ---- */

static void note_last_step(void *context, const siftkv_step *step)
{
    siftkv_step_outcome *const last = context;
    check(*last != SIFTKV_STEP_FOUND && *last != SIFTKV_STEP_DELETED);
    *last = step->outcome;
}

static void do_lookup(world *w)
{
    const handle *const through = any_handle(w);
    const test_key *const key = any_key(w, 0);
    siftkv_slice expected;
    const bool present = moment_get(through->seen, &key->brief, &expected);
    check_equal(has(through->db, key->slice), present);
    if (present) {
        check_value(through->db, key->slice, expected);
    } else {
        siftkv_buffer value = {0};
        check_status(SIFTKV_NOT_FOUND, siftkv_get(through->db, key->slice, &value));
        check(!value.data);
    }
    uint64_t expiry_ms = 0;
    check_status(present ? SIFTKV_OK : SIFTKV_NOT_FOUND,
                 siftkv_get_expiry(through->db, key->slice, &expiry_ms));
    check_equal(expiry_ms, moment_expiry(through->seen, &key->brief));
    siftkv_step_outcome last = SIFTKV_STEP_ABSENT;
    check_status(present ? SIFTKV_OK : SIFTKV_NOT_FOUND,
                 siftkv_explain(through->db, key->slice, note_last_step, &last));
    check_equal(last == SIFTKV_STEP_FOUND, present);
}

static void do_lookup_many(world *w)
{
    const handle *const through = any_handle(w);
    siftkv_slice keys[MAX_GROUP];
    siftkv_buffer values[MAX_GROUP] = {0};
    bool had[MAX_GROUP];
    bool got[MAX_GROUP];
    const size_t count = any_keys(w, keys);
    check_ok(siftkv_has_many(through->db, keys, count, had));
    check_ok(siftkv_get_many(through->db, keys, count, got, values));
    for (size_t i = 0; i < count; i++) {
        siftkv_slice expected;
        const bool present = moment_get(through->seen, &w->keys[i].brief, &expected);
        check(had[i] == present && got[i] == present);
        check(present ? values[i].data && values[i].data[values[i].size] == '\0' : !values[i].data);
        check_bytes(slice_of(&values[i]), expected);
        siftkv_buffer_free(&values[i]);
    }
}

static void do_has_prefix(world *w)
{
    const handle *const through = any_handle(w);
    const test_range range = prefix_range(w);
    short_key first;
    const bool present = moment_first_from(through->seen, &range.brief_from, &first) &&
                         (!range.to || short_key_compare(&first, &range.brief_to) < 0);
    bool found = !present;
    check_ok(siftkv_has_prefix(through->db, *range.from, &found));
    check_equal(found, present);
}

static void do_count(world *w)
{
    const handle *const through = any_handle(w);
    const test_range range = any_range(w);
    uint64_t count = 0;
    check_status(is_swapped(&range) ? SIFTKV_INVALID : SIFTKV_OK,
                 siftkv_count(through->db, range.from, range.to, &count));
    check_equal(count, moment_count(through->seen, &range.brief_from, upper_bound(&range)));
}

/* ---- Cursors ---- */

static bool model_next(cursor_model *model, short_key *key)
{
    const bool inside = short_key_compare(&model->place, &model->from) > 0;
    if (model->at_end ||
        !moment_first_from(model->seen, inside ? &model->place : &model->from, key) ||
        (model->has_to && short_key_compare(key, &model->to) >= 0)) {
        return false;
    }
    model->place = *key;
    append(&model->place, 0);
    return true;
}

static bool model_prev(cursor_model *model, short_key *key)
{
    const short_key *limit = model->at_end ? NULL : &model->place;
    if (model->has_to && (!limit || short_key_compare(&model->to, limit) < 0)) {
        limit = &model->to;
    }
    if (!moment_last_below(model->seen, limit, key) || short_key_compare(key, &model->from) < 0) {
        return false;
    }
    model->place = *key;
    model->at_end = false;
    return true;
}

static bool step_cursor(world *w, cursor_model *model, bool forward)
{
    short_key expected_key;
    siftkv_slice expected_value;
    siftkv_slice key;
    siftkv_slice value;
    const bool moved = (forward ? model_next : model_prev)(model, &expected_key);
    check_status(moved ? SIFTKV_OK : SIFTKV_END,
                 (forward ? siftkv_cursor_next : siftkv_cursor_prev)(model->cursor, &key, &value));
    if (moved) {
        check(moment_get(model->seen, &expected_key, &expected_value));
        check_bytes(key, stretch_key(w, expected_key, &w->keys[0])->slice);
        check_bytes(value, expected_value);
        check_equal(siftkv_cursor_expiry(model->cursor), moment_expiry(model->seen, &expected_key));
    }
    return moved;
}

static void seek_end(cursor_model *model)
{
    check_ok(siftkv_cursor_seek_end(model->cursor));
    model->at_end = true;
}

static void close_cursor(cursor_model *model)
{
    siftkv_cursor_close(model->cursor);
    moment_release(model->seen);
    *model = (cursor_model){0};
}

static void open_cursor(world *w, cursor_model *model)
{
    close_cursor(model);
    const handle *const through = any_handle(w);
    const test_range range = one_in(w, 6) ? narrow_range(w) : any_range(w);
    check_ok(siftkv_cursor_open(through->db, range.from, range.to, &model->cursor));
    model->seen = oracle_freeze(&w->truth, through->seen);
    model->from = range.brief_from;
    model->to = range.brief_to;
    model->has_to = range.to != NULL;
}

static void do_use_cursor(world *w)
{
    cursor_model *const model = &w->cursors[below(w, CURSOR_COUNT)];
    if (!model->cursor || one_in(w, 6)) {
        open_cursor(w, model);
    }
    if (one_in(w, 8)) {
        seek_end(model);
    } else if (one_in(w, 2)) {
        const test_key *const key = any_key(w, 0);
        check_ok(siftkv_cursor_seek(model->cursor, key->slice));
        model->place = key->brief;
        model->at_end = false;
    }
    const uint64_t steadiness = PICK(w, 2, 5, 100);
    bool forward = one_in(w, 2);
    for (uint64_t left = below(w, 40); left > 0; left--) {
        step_cursor(w, model, forward);
        forward ^= one_in(w, steadiness);
    }
}

static void check_contents(world *w, const handle *through)
{
    cursor_model model = {.seen = through->seen};
    check_ok(siftkv_cursor_open(through->db, NULL, NULL, &model.cursor));
    const bool forward = one_in(w, 2);
    if (!forward) {
        seek_end(&model);
    }
    while (step_cursor(w, &model, forward)) {
        /* A scan asks no filter and no fence, so look some of its keys up too. */
        check(!one_in(w, 4) || has(through->db, w->keys[0].slice));
    }
    siftkv_cursor_close(model.cursor);
}

static void do_check_contents(world *w)
{
    check_contents(w, any_handle(w));
}

/* ---- Snapshots and read-only handles ---- */

/* Closes the handles from `first` on, and with them all that may have been made from them. */
static void close_handles_from(world *w, role first)
{
    for (size_t i = 0; i < CURSOR_COUNT; i++) {
        close_cursor(&w->cursors[i]);
    }
    for (role which = HANDLE_COUNT - 1; which >= first; which--) {
        check_ok(siftkv_close(w->handles[which].db));
        moment_release(w->handles[which].seen);
        w->handles[which] = (handle){0};
    }
}

static void do_snapshot(world *w)
{
    const role which = one_in(w, 3) ? SNAPSHOT : LATER_SNAPSHOT;
    close_handles_from(w, which);
    const handle *const parent = any_handle_before(w, which);
    check_ok(siftkv_snapshot(parent->db, &w->handles[which].db));
    w->handles[which].seen = oracle_freeze(&w->truth, parent->seen);
}

static void do_refresh(world *w)
{
    handle *const reader = &w->handles[READER];
    if (reader->db && !one_in(w, 8)) {
        check_ok(siftkv_refresh(reader->db));
        moment_release(reader->seen);
    } else {
        close_handles_from(w, READER);
        w->f->options.access = any_access(w);
        w->f->options.cache_bytes = any_cache_bytes(w);
        reader->db = open_reader(w->f);
    }
    reader->seen = oracle_keep(&w->truth, &w->truth.now);
}

/* ---- Listing files ---- */

typedef struct {
    siftkv_stats sums;
    siftkv_buffer *largest; /* of the file before; NULL where ranges may overlap */
} file_tally;

static void tally_file(void *context, const siftkv_file_info *file)
{
    file_tally *const tally = context;
    check(file->run + 1 >= tally->sums.run_count);
    check(compare_keys(file->smallest_key, file->largest_key) <= 0);
    check(file->entry_count > 0 && file->deletion_count <= file->entry_count);
    if (tally->largest) {
        check(!tally->largest->data ||
              compare_keys(slice_of(tally->largest), file->smallest_key) < 0);
        check_ok(siftkv_buffer_assign(tally->largest, file->largest_key));
    }
    tally->sums.run_count = file->run + 1;
    tally->sums.file_count++;
    tally->sums.filter_bytes += file->filter_bytes;
    tally->sums.index_bytes += file->index_bytes;
}

/* Until a compaction is over, a run may be empty, or have files that are live only in part. */
static void check_listing(siftkv *db, siftkv_buffer *largest)
{
    file_tally tally = {.largest = largest};
    check_ok(siftkv_list_files(db, tally_file, &tally));
    const siftkv_stats stats = stats_of(db);
    check_at_most(tally.sums.run_count, stats.run_count);
    check_equal(tally.sums.file_count, stats.file_count);
    check_equal(tally.sums.filter_bytes, stats.filter_bytes);
    check_equal(tally.sums.index_bytes, stats.index_bytes);
}

/* ---- Calls that can be cancelled ---- */

static bool note_progress(void *context, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    world *const w = context;
    w->was_cancelled |= w->cancels;
    return !w->cancels;
}

static void prepare_progress(world *w, siftkv *db)
{
    w->cancels = one_in(w, 5);
    w->was_cancelled = false;
    check_ok(siftkv_set_progress(db, note_progress, w));
}

static bool went_through(const world *w, siftkv_status status)
{
    check_status(w->was_cancelled ? SIFTKV_CANCELLED : SIFTKV_OK, status);
    return status == SIFTKV_OK;
}

static void close_loader(world *w)
{
    siftkv_loader_close(w->loader);
    w->loader = NULL;
    oracle_clear(&w->loaded);
}

static void commit_load(world *w)
{
    prepare_progress(w, w->f->db);
    if (!went_through(w, siftkv_loader_commit(w->loader))) {
        return;
    }
    if (w->load_mode == SIFTKV_LOAD_REPLACE) {
        oracle_clear(&w->truth);
    }
    uint64_t alive_count = 0;
    uint64_t once_alive_count = 0; /* also those that have expired since they were added */
    for (short_key key = {0}; moment_first_from(&w->loaded.now, &key, &key); append(&key, 0)) {
        siftkv_slice value;
        check(moment_get(&w->loaded.now, &key, &value));
        const uint64_t expiry_ms = moment_expiry(&w->loaded.now, &key);
        oracle_put(&w->truth, &key, value, expiry_ms);
        alive_count += expiry_ms > w->f->time.wall_ms;
        once_alive_count += expiry_ms > 1;
    }
    check_range(siftkv_loader_key_count(w->loader), alive_count, once_alive_count);
}

/* A load stays open across other calls. */
static void do_load(world *w)
{
    if (!w->loader) {
        w->load_mode = one_in(w, 5) ? SIFTKV_LOAD_REPLACE : SIFTKV_LOAD_MERGE;
        check_ok(siftkv_loader_open(w->f->db, w->load_mode, &w->loader));
    }
    const bool in_order = one_in(w, 4);
    for (uint64_t left = below(w, PICK(w, 2, 30, 300)); left > 0; left--) {
        const short_key brief =
            in_order ? sequence_key(w, w->next_in_sequence++) : any_short_key(w);
        const siftkv_slice value = any_value(w);
        const siftkv_slice key = stretch_key(w, brief, &w->keys[0])->slice;
        const uint64_t named_ms = any_expiry(w);
        check_ok(named_ms > 0 ? siftkv_loader_add_until(w->loader, key, value, named_ms)
                              : siftkv_loader_add(w->loader, key, value));
        const uint64_t expiry_ms = given_expiry(w, named_ms);
        oracle_put(&w->loaded, &brief, value, expiry_ms > w->f->time.wall_ms ? expiry_ms : 1);
    }
    if (one_in(w, 2)) {
        if (!one_in(w, 6)) {
            commit_load(w);
        }
        close_loader(w);
    }
}

static void do_compact(world *w)
{
    prepare_progress(w, w->f->db);
    if (went_through(w, siftkv_compact(w->f->db))) {
        const siftkv_stats stats = stats_of(w->f->db);
        check_equal(stats.entry_count, moment_count(&w->truth.now, NULL, NULL));
        check_equal(stats.run_count, stats.entry_count > 0);
        siftkv_buffer largest = {0};
        check_listing(w->f->db, &largest);
        siftkv_buffer_free(&largest);
    }
}

static void fail_on_finding(void *context, const siftkv_finding *finding)
{
    fail_at(__FILE__, __LINE__, "in %s: %s", (const char *)context, finding->message);
}

static void verify_store(world *w, path_name *path)
{
    check_ok(siftkv_verify_in(&w->f->disk.fs, path->text, fail_on_finding, NULL, path->text));
}

static void do_backup(world *w)
{
    const handle *const source = any_handle(w);
    path_name path = path_in(&w->f->scratch, "backup");
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.must_exist = true;
    options.read_only = one_in(w, 2);
    /* The copy of a snapshot has its entries, but not its time. */
    moment entries = *source->seen;
    entries.now_ms = &w->f->time.wall_ms;
    handle copy = {.seen = &entries};
    prepare_progress(w, source->db);
    if (!went_through(w, siftkv_backup(source->db, path.text))) {
        check_status(SIFTKV_NO_STORE, try_open(w->f, &path, &options, &copy.db));
        return;
    }
    verify_store(w, &path);
    check_ok(try_open(w->f, &path, &options, &copy.db));
    check_contents(w, &copy);
    if (!options.read_only) {
        /* The two stores share files, and this must not show in the first. */
        check_ok(siftkv_delete(copy.db, any_key(w, 0)->slice));
        check_ok(siftkv_compact(copy.db));
    }
    check_ok(siftkv_close(copy.db));
    remove_tree(&path);
}

/* ---- Upkeep ---- */

static void do_upkeep(world *w)
{
    siftkv_status (*const calls[])(siftkv *) = {siftkv_flush, siftkv_flush, siftkv_sync,
                                                siftkv_wait_idle, siftkv_refresh};
    check_ok(calls[below(w, COUNT_OF(calls))](w->f->db));
}

static void do_background_step(world *w)
{
    if (!w->f->background_threads) {
        check_ok((one_in(w, 3) ? siftkv_run_flush_step
                               : siftkv_run_compaction_step)(w->f->db, &(bool){false}));
    }
}

static void do_pass_time(world *w)
{
    pass_time(w->f, PICK(w, 1, 1, 1, 2, 100, 100, 3000));
}

static void do_tune_lookups(world *w)
{
    siftkv *const db = any_handle(w)->db;
    check_ok(one_in(w, 3) ? siftkv_preload(db) : siftkv_use_filters(db, !one_in(w, 3)));
}

static void do_list_files(world *w)
{
    siftkv *still = NULL;
    check_ok(siftkv_snapshot(any_handle(w)->db, &still));
    check_listing(still, NULL);
    check_ok(siftkv_close(still));
}

static void do_verify(world *w)
{
    verify_store(w, &w->f->path);
}

static void open_writer(world *w)
{
    siftkv_options *const options = &w->f->options;
    options->access = any_access(w);
    options->sync_writes = one_in(w, 5);
    options->write_buffer_bytes = PICK(w, 256, 1000, 3000, 3000, 10000, 10000, 40000, 200000);
    options->filtering = PICK(w, SIFTKV_FILTER_DEFAULT, SIFTKV_FILTER_NONE, SIFTKV_FILTER_BLOOM,
                              SIFTKV_FILTER_FUSE, SIFTKV_FILTER_FUSE);
    options->compression =
        PICK(w, SIFTKV_COMPRESSION_DEFAULT, SIFTKV_COMPRESSION_NONE, SIFTKV_COMPRESSION_LZ4);
    options->filter_bits_per_key =
        options->filtering >= SIFTKV_FILTER_BLOOM ? (double)PICK(w, 0, 1, 2, 10, 20, 64) : 0;
    options->prefix_size = PICK(w, 0, 0, SIFTKV_PREFIX_NONE, 1, 2, 3, w->stretch, w->stretch + 1,
                                w->stretch + 2, w->stretch + 10);
    options->ttl_ms = w->uses_expiry ? PICK(w, 0, 0, 0, 2, 200, 10000, UINT64_MAX) : 0;
    options->cache_bytes = any_cache_bytes(w);
    open_store(w->f);
    w->handles[WRITER] = (handle){w->f->db, &w->truth.now};
}

/* The read-only handle stays open, and must follow the next writer too. */
static void do_reopen(world *w)
{
    close_handles_from(w, SNAPSHOT);
    close_loader(w);
    close_store(w->f);
    if (one_in(w, 4)) {
        char *const path = w->f->path.text;
        check_ok(siftkv_repair_in(&w->f->disk.fs, path, fail_on_finding, NULL, path));
    }
    open_writer(w);
}

/* ---- Rounds ---- */

static const struct {
    void (*run)(world *w);
    uint64_t weight;
} actions[] = {
    {do_put, 200},           {do_delete, 80},        {do_put_sequence, 5},
    {do_delete_sequence, 4}, {do_put_if_absent, 50}, {do_put_many_if_absent, 20},
    {do_write_batch, 40},    {do_lookup, 200},       {do_lookup_many, 40},
    {do_use_cursor, 100},    {do_check_contents, 4}, {do_snapshot, 12},
    {do_refresh, 20},        {do_load, 8},           {do_compact, 2},
    {do_backup, 2},          {do_upkeep, 15},        {do_background_step, 40},
    {do_tune_lookups, 10},   {do_list_files, 8},     {do_verify, 2},
    {do_reopen, 5},          {do_delete_range, 8},   {do_has_prefix, 80},
    {do_count, 20},          {do_pass_time, 20},
};

/* Each round leans on some actions and leaves others out, so that rare states get to build up. */
static void run_steps(world *w)
{
    uint64_t ends[COUNT_OF(actions)];
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        total += actions[i].weight * PICK(w, 0, 1, 1, 1, 3);
        ends[i] = total;
    }
    for (int step = 0; total > 0 && step < STEPS_IN_ROUND; step++) {
        const uint64_t draw = below(w, total);
        size_t chosen = 0;
        while (chosen + 1 < COUNT_OF(actions) && ends[chosen] <= draw) {
            chosen++;
        }
        actions[chosen].run(w);
    }
}

static void start_round(world *w, fixture *f, uint64_t seed)
{
    memset(w, 0, sizeof *w);
    w->f = f;
    w->random = scramble(seed);
    w->stretch = PICK(w, 1, 1, 7, 100, MAX_STRETCH);
    w->usual_value_size = PICK(w, 1, 20, 20, 200);
    w->key_space = PICK(w, 30, 500, 4000);
    w->shares_prefix = one_in(w, 2);
    w->uses_expiry = !one_in(w, 3);
    w->huge_value_odds = PICK(w, 0, 0, 0, 100, 10);
    random_bytes(&w->random, w->value_pool, MAX_VALUE_SIZE);
    for (size_t i = MAX_VALUE_SIZE; i < sizeof w->value_pool; i++) {
        w->value_pool[i] = (uint8_t)('a' + i / 16 % 26);
    }
    f->background_threads = one_in(w, 3);
    f->options.hash_seed = 1 + below(w, UINT64_MAX);
    oracle_open(&w->truth, path_in(&f->scratch, "truth").text, &f->time.wall_ms);
    oracle_open(&w->loaded, path_in(&f->scratch, "loaded").text, &w->zero_ms);
    open_writer(w);
}

static void finish_round(world *w)
{
    do_check_contents(w);
    close_handles_from(w, READER);
    do_reopen(w);
    check_contents(w, &w->handles[WRITER]);
    close_store(w->f);
    do_verify(w);
    check_equal(w->f->disk.open_count, 0);
    oracle_close(&w->truth);
    oracle_close(&w->loaded);
    remove_tree(&w->f->path);
}

static void every_call_agrees_with_lmdb(void **state)
{
    static world w;
    for (uint64_t round = 0; round < ROUNDS * test_rounds(); round++) {
        printf("round of SIFTKV_TEST_SEED=%" PRIu64 "\n", test_seed() + round);
        start_round(&w, *state, test_seed() + round);
        run_steps(&w);
        finish_round(&w);
    }
}

int main(int argument_count, char **arguments)
{
    start_tests(argument_count, arguments);
    const struct CMUnitTest tests[] = {TIMED_TEST(every_call_agrees_with_lmdb)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
