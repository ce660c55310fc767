/* Two parties find the keys that they share, without either sending its whole set.
 *
 * The asker sends a filter of its keys. The answerer sends back those of its own keys that pass,
 * and the asker drops the false positives, so the result is exact.
 *
 * This saves bandwidth. IT IS NOT PRIVATE: the answerer can test any guess against the filter, and
 * the asker sees some keys that it does not have. For privacy, use a protocol for private set
 * intersection.
 *
 *     cc set_intersection.c $(pkg-config --cflags --libs siftkv-filter) */
#include <siftkv/filter.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_SIZE = 32, SET_COUNT = 100000, SHARED_COUNT = 2000 };

typedef struct {
    char keys[SET_COUNT][KEY_SIZE]; /* sorted */
    size_t count;
} key_set;

static void check(siftkv_filter_status status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", siftkv_filter_last_error());
        exit(1);
    }
}

static void make_set(key_set *set, unsigned first)
{
    for (set->count = 0; set->count < SET_COUNT; set->count++) {
        snprintf(set->keys[set->count], KEY_SIZE, "document-%022u", first + (unsigned)set->count);
    }
}

/* The asker's message, which the caller frees. */
static void *write_question(const key_set *ours, size_t *size)
{
    siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
    options.kind = SIFTKV_FILTER_CLASSIC; /* the smallest on the wire */
    options.items = ours->count;
    options.rate = 0.01;
    siftkv_filter *filter = NULL;
    check(siftkv_filter_new(&options, &filter));
    for (size_t i = 0; i < ours->count; i++) {
        siftkv_filter_add(filter, ours->keys[i], KEY_SIZE);
    }
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    check(siftkv_filter_read_shape(filter, &shape));
    *size = shape.saved_bytes;
    void *const message = malloc(*size);
    check(siftkv_filter_save(filter, message, *size));
    siftkv_filter_free(filter);
    return message;
}

/* The answerer uses the filter where it lies, once it has passed its checks. */
static void write_answer(const key_set *theirs, const void *question, size_t size, key_set *answer)
{
    const siftkv_filter *filter = NULL;
    check(siftkv_filter_view(SIFTKV_FILTER_ANY, question, size, &filter));
    for (size_t i = 0; i < theirs->count; i++) {
        if (siftkv_filter_may_contain(filter, theirs->keys[i], KEY_SIZE)) {
            memcpy(answer->keys[answer->count++], theirs->keys[i], KEY_SIZE);
        }
    }
    siftkv_filter_free(filter);
}

static int compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, KEY_SIZE);
}

int main(void)
{
    static key_set asker, answerer, answer;
    make_set(&asker, 0);
    make_set(&answerer, SET_COUNT - SHARED_COUNT);

    size_t question_size = 0;
    void *const question = write_question(&asker, &question_size);
    write_answer(&answerer, question, question_size, &answer);
    free(question);

    size_t shared = 0;
    for (size_t i = 0; i < answer.count; i++) {
        shared += bsearch(answer.keys[i], asker.keys, asker.count, KEY_SIZE, compare_keys) != NULL;
    }
    const size_t sent = question_size + answer.count * KEY_SIZE;
    printf("%zu shared keys, after dropping %zu false positives\n", shared, answer.count - shared);
    printf("%zu bytes sent, where one whole set is %zu\n", sent, sizeof asker.keys);
    puts("This saves bandwidth. It is not private.");
    return shared == SHARED_COUNT && sent < sizeof asker.keys / 10 ? 0 : 1;
}
