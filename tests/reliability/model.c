#include "tests/reliability/model.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "tests/reliability/harness.h"

static char key_texts[KEY_COUNT][48];
static const siftkv_slice model_end = {BALLAST_PREFIX, sizeof BALLAST_PREFIX - 1};

/* The first key is empty, and some are longer than any fixed-width prefix. */
static void make_keys(void)
{
    for (size_t i = 1; i < KEY_COUNT; i++) {
        const char *tail = i % 7 == 0 ? "/with/a/tail/of/some/length" : "";
        snprintf(key_texts[i], sizeof key_texts[i], "key-%02zu%s", i, tail);
    }
}

siftkv_slice key_at(size_t index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_keys);
    return siftkv_text(key_texts[index]);
}

uint32_t make_version(uint32_t serial, size_t value_size)
{
    REQUIRE(value_size >= SMALLEST_VALUE_SIZE && value_size < VALUE_CAPACITY, "bad value size");
    return serial * VALUE_CAPACITY + (uint32_t)value_size;
}

siftkv_slice value_of(size_t key, uint64_t version, char storage[VALUE_CAPACITY])
{
    size_t size = version % VALUE_CAPACITY;
    memset(storage, (int)('A' + key), size);
    for (size_t i = 0; i < SMALLEST_VALUE_SIZE; i++) {
        storage[i] = (char)(version >> (8 * i));
    }
    return (siftkv_slice){storage, size};
}

uint64_t expiring_version(uint32_t version, uint32_t expiry_ms)
{
    return (uint64_t)expiry_ms << 32 | version;
}

uint64_t expiry_of(uint64_t version)
{
    return version >> 32 ? version >> 32 : SIFTKV_NEVER;
}

void contents_expire(contents *held, uint32_t now_ms)
{
    for (size_t i = 0; i < KEY_COUNT; i++) {
        held->versions[i] *= expiry_of(held->versions[i]) > now_ms;
    }
}

bool contents_equal(const contents *one, const contents *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

static uint64_t version_of(size_t key, siftkv_slice value, uint64_t expiry_ms)
{
    REQUIRE(expiry_ms == SIFTKV_NEVER || expiry_ms <= UINT32_MAX, "key %zu has a wild expiry", key);
    REQUIRE(value.size >= SMALLEST_VALUE_SIZE, "key %zu has a value that is too short", key);
    uint32_t version = 0;
    for (size_t i = 0; i < SMALLEST_VALUE_SIZE; i++) {
        version |= (uint32_t)((const unsigned char *)value.data)[i] << (8 * i);
    }
    char storage[VALUE_CAPACITY];
    REQUIRE(slices_equal(value, value_of(key, version, storage)), "key %zu has wrong bytes", key);
    return expiry_ms == SIFTKV_NEVER ? version : expiring_version(version, (uint32_t)expiry_ms);
}

contents read_contents(siftkv *db)
{
    contents found = {0};
    siftkv_cursor *cursor = NULL;
    siftkv_slice key;
    siftkv_slice value;
    siftkv_status status;
    MUST(siftkv_cursor_open(db, NULL, &model_end, &cursor));
    for (size_t i = 0; (status = siftkv_cursor_next(cursor, &key, &value)) == SIFTKV_OK; i++) {
        while (i < KEY_COUNT && !slices_equal(key, key_at(i))) {
            i++;
        }
        REQUIRE(i < KEY_COUNT, "the scan gave a key that is unknown or out of order");
        found.versions[i] = version_of(i, value, siftkv_cursor_expiry(cursor));
    }
    EXPECT(SIFTKV_END, status);
    siftkv_cursor_close(cursor);
    return found;
}

typedef struct {
    siftkv *db;
    const contents *expected;
    siftkv_status tolerated, outcome;
} checker;

static bool answered(checker *check, siftkv_status status)
{
    if (status < 0) {
        EXPECT(check->tolerated, status);
        check->outcome = status;
    }
    return status >= 0;
}

static void check_version(const checker *check, size_t key, uint64_t version)
{
    REQUIRE(version == check->expected->versions[key],
            "key %zu has version %" PRIx64 ", not %" PRIx64, key, version,
            check->expected->versions[key]);
}

/* For the calls that do not tell the expiry. */
static void check_answer(const checker *check, size_t key, bool found, siftkv_slice value)
{
    uint64_t expiry_ms = expiry_of(check->expected->versions[key]);
    check_version(check, key, found ? version_of(key, value, expiry_ms) : 0);
}

static void check_gets(checker *check)
{
    siftkv_buffer value = {0};
    for (size_t i = 0; i < KEY_COUNT; i++) {
        siftkv_status status = siftkv_get(check->db, key_at(i), &value);
        if (answered(check, status)) {
            check_answer(check, i, status == SIFTKV_OK, (siftkv_slice){value.data, value.size});
        }
        uint64_t expected = expiry_of(check->expected->versions[i]);
        uint64_t expiry_ms = 0;
        if (expected != SIFTKV_NEVER &&
            answered(check, siftkv_get_expiry(check->db, key_at(i), &expiry_ms))) {
            REQUIRE(expiry_ms == expected, "key %zu has another expiry", i);
        }
    }
    siftkv_buffer_free(&value);
}

static size_t count_present(const contents *held, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        count += held->versions[i] != 0;
    }
    return count;
}

/* "key-07" is the prefix of one key, and "key-0" that of ten. */
static void check_prefixes(checker *check)
{
    for (size_t i = 1; i < KEY_COUNT; i++) {
        bool found = false;
        if (answered(check,
                     siftkv_has_prefix(check->db, (siftkv_slice){key_at(i).data, 6}, &found))) {
            REQUIRE(found == (check->expected->versions[i] != 0), "the prefix of key %zu is wrong",
                    i);
        }
    }
    for (size_t first = 0; first < KEY_COUNT; first += 10) {
        char end[] = {'k', 'e', 'y', '-', (char)('1' + first / 10)};
        siftkv_slice from = {key_at(first + 1).data, sizeof end};
        uint64_t count = 0;
        if (answered(check,
                     siftkv_count(check->db, &from, &(siftkv_slice){end, sizeof end}, &count))) {
            REQUIRE(count == count_present(check->expected, first ? first : 1, first + 10),
                    "the count of the ten keys from %zu is wrong", first);
        }
    }
}

static void check_count(checker *check)
{
    uint64_t count = 0;
    if (answered(check, siftkv_count(check->db, NULL, &model_end, &count))) {
        REQUIRE(count == count_present(check->expected, 0, KEY_COUNT), "the count is wrong");
    }
}

static void check_get_many(checker *check)
{
    siftkv_slice keys[KEY_COUNT];
    bool found[KEY_COUNT];
    siftkv_buffer values[KEY_COUNT] = {0};
    for (size_t i = 0; i < KEY_COUNT; i++) {
        keys[i] = key_at(i);
    }
    bool has_answers = answered(check, siftkv_get_many(check->db, keys, KEY_COUNT, found, values));
    for (size_t i = 0; i < KEY_COUNT; i++) {
        if (has_answers) {
            check_answer(check, i, found[i], (siftkv_slice){values[i].data, values[i].size});
        }
        siftkv_buffer_free(&values[i]);
    }
}

static void check_steps(checker *check, siftkv_cursor *cursor, bool forward)
{
    for (size_t n = 0; n <= KEY_COUNT; n++) {
        size_t i = forward ? n : KEY_COUNT - 1 - n;
        if (n < KEY_COUNT && check->expected->versions[i] == 0) {
            continue;
        }
        siftkv_slice key;
        siftkv_slice value;
        siftkv_status status = forward ? siftkv_cursor_next(cursor, &key, &value)
                                       : siftkv_cursor_prev(cursor, &key, &value);
        if (!answered(check, status)) {
            REQUIRE(siftkv_cursor_next(cursor, &key, &value) < 0, "a failed cursor went on");
            return;
        }
        EXPECT(n < KEY_COUNT ? SIFTKV_OK : SIFTKV_END, status);
        if (n < KEY_COUNT) {
            REQUIRE(slices_equal(key, key_at(i)), "the scan did not give key %zu in its turn", i);
            check_version(check, i, version_of(i, value, siftkv_cursor_expiry(cursor)));
        }
    }
}

static void check_scans(checker *check)
{
    siftkv_cursor *cursor = NULL;
    if (answered(check, siftkv_cursor_open(check->db, NULL, &model_end, &cursor))) {
        check_steps(check, cursor, true);
        if (answered(check, siftkv_cursor_seek_end(cursor))) {
            check_steps(check, cursor, false);
        }
    }
    siftkv_cursor_close(cursor);
}

siftkv_status check_contents(siftkv *db, const contents *expected, siftkv_status tolerated)
{
    /* Whichever comes first loads the indexes and filters, so the order varies with the data. */
    void (*const ways[])(checker *) = {check_gets, check_get_many, check_scans, check_prefixes,
                                       check_count};
    size_t first = 0;
    for (size_t i = 0; i < KEY_COUNT; i++) {
        first += expected->versions[i];
    }
    checker check = {db, expected, tolerated, SIFTKV_OK};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        ways[(first + i) % COUNT_OF(ways)](&check);
    }
    return check.outcome;
}
