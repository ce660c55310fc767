#include "bench/data/key_list.h"

#include "bench/harness/support.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 1 << 20 };
_Static_assert(CHUNK_BYTES >= SIFTKV_MAX_KEY_SIZE, "any key fits in a chunk");

typedef struct key_chunk {
    struct key_chunk *previous;
    size_t used_bytes;
    char bytes[CHUNK_BYTES];
} key_chunk;

void key_list_add(key_list *list, siftkv_slice key)
{
    if (list->chunk == NULL || list->chunk->used_bytes + key.size > CHUNK_BYTES) {
        key_chunk *const chunk = allocate(1, sizeof *chunk);
        chunk->previous = list->chunk;
        list->chunk = chunk;
    }
    char *const copy = list->chunk->bytes + list->chunk->used_bytes;
    memcpy(copy, key.data, key.size);
    list->chunk->used_bytes += key.size;
    list->keys = make_room(list->keys, list->count, sizeof *list->keys);
    list->keys[list->count++] = (siftkv_slice){copy, key.size};
}

static int compare_elements(const void *left, const void *right)
{
    return compare_keys(*(const siftkv_slice *)left, *(const siftkv_slice *)right);
}

void key_list_sort(key_list *list)
{
    if (list->count == 0) {
        return;
    }
    qsort(list->keys, list->count, sizeof *list->keys, compare_elements);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (compare_keys(list->keys[i], list->keys[kept - 1]) != 0) {
            list->keys[kept++] = list->keys[i];
        }
    }
    list->count = kept;
}

bool key_list_has(const key_list *sorted, siftkv_slice key)
{
    return sorted->count > 0 &&
           bsearch(&key, sorted->keys, sorted->count, sizeof key, compare_elements) != NULL;
}

void key_list_shuffle(key_list *list)
{
    key_list shuffled = {0};
    for (size_t left = list->count; left > 0; left--) {
        siftkv_slice *const picked = &list->keys[scramble(left) % left];
        key_list_add(&shuffled, *picked);
        *picked = list->keys[left - 1];
    }
    key_list_free(list);
    *list = shuffled;
}

void key_list_free(key_list *list)
{
    while (list->chunk != NULL) {
        key_chunk *const previous = list->chunk->previous;
        free(list->chunk);
        list->chunk = previous;
    }
    free(list->keys);
    *list = (key_list){0};
}
