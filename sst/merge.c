#include "sst/merge.h"

#include "sst/base/memory.h"

struct contender {
    uint64_t head; /* of the current key, inverted going backward, so that lowest always leads */
    struct iterator *input;
    size_t age;
};

enum { FEW_INPUT_COUNT = 8 };

struct merger {
    struct iterator base;
    struct contender *heap; /* all the inputs; those past `live_count` have ended */
    size_t live_count;      /* the first of these leads, and each leads its two children */
    size_t count;
    uint64_t rival_head; /* no head but the leader's is lower */
    direction way;
    struct contender few[FEW_INPUT_COUNT]; /* the heap, unless it has outgrown this */
    siftkv_buffer many;
};

static inline bool leads(const struct merger *merge, const struct contender *a,
                         const struct contender *b)
{
    if (a->head != b->head) {
        return a->head < b->head;
    }
    const int order = compare_keys(a->input->current->key, b->input->current->key);
    if (order != 0) {
        return (order < 0) == (merge->way == FORWARD);
    }
    /* A placeholder may stand for a version of this very key, so it must be read first. */
    const bool is_placeholder = a->input->current->is_placeholder;
    return is_placeholder != b->input->current->is_placeholder ? is_placeholder : a->age < b->age;
}

static void take_head(const struct merger *merge, struct contender *contender)
{
    const uint64_t head = key_head(contender->input->current->key);
    contender->head = merge->way == FORWARD ? head : ~head;
}

static inline void sift_down(struct merger *merge, size_t at)
{
    struct contender *const heap = merge->heap;
    const struct contender sinking = heap[at];
    for (size_t child = 2 * at + 1; child < merge->live_count; child = 2 * at + 1) {
        child += child + 1 < merge->live_count && leads(merge, &heap[child + 1], &heap[child]);
        if (!leads(merge, &heap[child], &sinking)) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = sinking;
}

static void retire(struct merger *merge, size_t at)
{
    const struct contender ended = merge->heap[at];
    merge->heap[at] = merge->heap[--merge->live_count];
    merge->heap[merge->live_count] = ended;
}

/* Takes in the step of the leader or one of its children. What takes its place never has to move
 * up. */
static inline siftkv_status reorder(struct merger *merge, size_t at, siftkv_status stepped)
{
    if (stepped == SIFTKV_OK) {
        take_head(merge, &merge->heap[at]);
    } else {
        TRY(end_is_ok(stepped));
        retire(merge, at);
    }
    sift_down(merge, at);
    return SIFTKV_OK;
}

static siftkv_status present_leader(struct merger *merge)
{
    while (merge->live_count > 0 && UNLIKELY(merge->heap[0].input->current->is_placeholder)) {
        TRY(reorder(merge, 0, merge->heap[0].input->step(merge->heap[0].input)));
    }
    if (merge->live_count == 0) {
        return SIFTKV_END;
    }
    merge->base.current = merge->heap[0].input->current;
    merge->rival_head = UINT64_MAX;
    for (size_t child = 1; child <= 2 && child < merge->live_count; child++) {
        merge->rival_head = MIN(merge->rival_head, merge->heap[child].head);
    }
    return SIFTKV_OK;
}

OUT_OF_LINE static siftkv_status pass_older_versions(struct merger *merge)
{
    const struct contender *const heap = merge->heap;
    for (size_t child = 1; child <= 2; child++) {
        while (child < merge->live_count && heap[child].head == heap[0].head &&
               keys_equal(heap[child].input->current->key, merge->base.current->key)) {
            TRY(reorder(merge, child, heap[child].input->step(heap[child].input)));
        }
    }
    return SIFTKV_OK;
}

OUT_OF_LINE static siftkv_status choose_leader(struct merger *merge, siftkv_status stepped)
{
    TRY(reorder(merge, 0, stepped));
    return present_leader(merge);
}

/* One input usually holds most of the entries, and keeps the lead with no work on the heap. */
static siftkv_status merge_step(struct iterator *self)
{
    struct merger *const merge = (struct merger *)self;
    struct contender *const leader = merge->heap;
    if (UNLIKELY(leader->head == merge->rival_head)) {
        TRY(pass_older_versions(merge)); /* while the leader still holds the key */
    }
    const siftkv_status stepped = leader->input->step(leader->input);
    if (stepped == SIFTKV_OK) {
        take_head(merge, leader);
        if (leader->head < merge->rival_head && !leader->input->current->is_placeholder) {
            self->current = leader->input->current;
            return SIFTKV_OK;
        }
    }
    return choose_leader(merge, stepped);
}

static siftkv_status merge_seek(struct iterator *self, const siftkv_slice *key, direction way)
{
    struct merger *const merge = (struct merger *)self;
    merge->way = way;
    merge->live_count = merge->count;
    for (size_t at = merge->count; at-- > 0;) {
        struct iterator *const input = merge->heap[at].input;
        const siftkv_status status = input->seek(input, key, way);
        if (status == SIFTKV_OK) {
            take_head(merge, &merge->heap[at]);
        } else {
            TRY(end_is_ok(status));
            retire(merge, at);
        }
    }
    for (size_t at = merge->live_count / 2; at-- > 0;) {
        sift_down(merge, at);
    }
    return present_leader(merge);
}

static void merge_close(struct iterator *self)
{
    struct merger *const merge = (struct merger *)self;
    for (size_t i = 0; i < merge->count; i++) {
        iterator_close(merge->heap[i].input);
    }
    siftkv_buffer_free(&merge->many);
    siftkv_release(merge);
}

siftkv_status siftkv_merge_open(struct iterator **merge)
{
    struct merger *const opened = siftkv_allocate(1, sizeof *opened);
    if (!opened) {
        return FAIL_NO_MEMORY();
    }
    opened->base = (struct iterator){.seek = merge_seek, .step = merge_step, .close = merge_close};
    opened->heap = opened->few;
    *merge = &opened->base;
    return SIFTKV_OK;
}

static siftkv_status grow_heap(struct merger *merge)
{
    TRY(buffer_reserve(&merge->many, (merge->count + 1) * sizeof(struct contender)));
    if (merge->heap == merge->few) {
        memcpy(merge->many.data, merge->few, sizeof merge->few);
    }
    merge->heap = (void *)merge->many.data;
    return SIFTKV_OK;
}

siftkv_status siftkv_merge_add(struct iterator *merge, struct iterator *input)
{
    struct merger *const into = (struct merger *)merge;
    const siftkv_status status = into->count < FEW_INPUT_COUNT ? SIFTKV_OK : grow_heap(into);
    if (status != SIFTKV_OK) {
        iterator_close(input);
        return status;
    }
    into->heap[into->count] = (struct contender){.input = input, .age = into->count};
    into->count++;
    return SIFTKV_OK;
}
