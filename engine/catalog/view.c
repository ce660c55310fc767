#include "engine/catalog/view.h"

#include <stdlib.h>

#include "sst/base/memory.h"

siftkv_status siftkv_view_draft(const struct view *base, struct view **draft)
{
    struct view *const made = *draft = siftkv_allocate(1, sizeof *made);
    if (!made) {
        return FAIL_NO_MEMORY();
    }
    made->references = 1;
    if (!base) {
        return SIFTKV_OK;
    }
    made->remembered = base->remembered;
    made->next_file_number = base->next_file_number;
    for (size_t i = base->log_count; i-- > 0;) {
        siftkv_view_add_log(made, base->logs[i], base->synced_sizes[i]);
    }
    made->run_count = base->run_count;
    for (size_t i = 0; i < base->run_count; i++) {
        made->runs[i].is_draining = base->runs[i].is_draining;
        TRY(siftkv_run_add_all(&made->runs[i], &base->runs[i], (struct key_range){0}));
    }
    return SIFTKV_OK;
}

void siftkv_view_release(struct view *view)
{
    if (!view || !drop_reference(&view->references)) {
        return;
    }
    for (size_t i = 0; i < view->log_count; i++) {
        siftkv_log_release(view->logs[i]);
    }
    for (size_t i = 0; i < view->run_count; i++) {
        siftkv_run_free(&view->runs[i]);
    }
    siftkv_release(view->candidates);
    siftkv_release(view->fence_memory);
    siftkv_release(view->bounds);
    siftkv_release(view);
}

siftkv_status siftkv_view_add_run(struct view *draft, const struct run *added)
{
    INVARIANT(6, !draft->is_finished);
    if (added->count == 0) {
        return SIFTKV_OK;
    }
    if (draft->run_count == MAX_RUN_COUNT) {
        return FAIL(SIFTKV_BUSY, "the store has %d runs and must be compacted", MAX_RUN_COUNT);
    }
    memmove(&draft->runs[1], &draft->runs[0], draft->run_count++ * sizeof draft->runs[0]);
    draft->runs[0] = (struct run){0};
    return siftkv_run_add_all(&draft->runs[0], added, (struct key_range){0});
}

void siftkv_view_add_log(struct view *draft, struct log_file *added, uint64_t synced_size)
{
    _Static_assert(MAX_LOG_COUNT == 2, "only one log can have to move");
    INVARIANT(6, !draft->is_finished);
    add_reference(&added->references);
    draft->logs[1] = draft->logs[0];
    draft->synced_sizes[1] = draft->synced_sizes[0];
    draft->logs[0] = added;
    draft->synced_sizes[0] = synced_size;
    draft->log_count++;
}

void siftkv_view_drop_oldest_log(struct view *draft)
{
    INVARIANT(6, !draft->is_finished);
    siftkv_log_release(draft->logs[--draft->log_count]);
    draft->logs[draft->log_count] = NULL;
}

/* An empty run stays while others drain into it. */
static void drop_empty_runs(struct view *draft)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < draft->run_count; i++) {
        struct run next = draft->runs[i];
        draft->runs[i] = (struct run){0};
        const bool awaits_newer = kept_count > 0 && draft->runs[kept_count - 1].is_draining;
        if (next.count > 0 || (awaits_newer && !next.is_draining)) {
            draft->runs[kept_count++] = next;
        } else {
            siftkv_run_free(&next);
        }
    }
    draft->run_count = kept_count;
}

static int compare_bounds(const void *a, const void *b)
{
    return compare_keys(*(const siftkv_slice *)a, *(const siftkv_slice *)b);
}

static siftkv_status collect_bounds(struct view *draft, size_t *distinct_count)
{
    size_t part_count = 0;
    for (size_t i = 0; i < draft->run_count; i++) {
        part_count += draft->runs[i].count;
    }
    siftkv_slice *const bounds = draft->bounds = siftkv_allocate(2 * part_count, sizeof *bounds);
    if (!bounds) {
        return FAIL_NO_MEMORY();
    }
    size_t count = 0;
    for (size_t i = 0; i < draft->run_count; i++) {
        for (size_t j = 0; j < draft->runs[i].count; j++) {
            bounds[count++] = draft->runs[i].parts[j].from;
            bounds[count++] = draft->runs[i].parts[j].to;
        }
    }
    qsort(bounds, count, sizeof *bounds, compare_bounds);
    *distinct_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !keys_equal(bounds[i], bounds[i - 1])) {
            bounds[(*distinct_count)++] = bounds[i];
        }
    }
    return SIFTKV_OK;
}

static siftkv_status build_fences(struct view *draft, size_t count)
{
    const siftkv_slice *const bounds = draft->bounds;
    siftkv_slice prefix = {0};
    if (count > 0) {
        prefix = (siftkv_slice){bounds[0].data, shared_prefix_size(bounds[0], bounds[count - 1])};
    }
    size_t suffix_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        suffix_bytes += bounds[i].size - prefix.size;
    }
    draft->fence_memory = siftkv_allocate(1, siftkv_fences_size(count, suffix_bytes));
    if (!draft->fence_memory) {
        return FAIL_NO_MEMORY();
    }
    siftkv_fences_start(&draft->segments, draft->fence_memory, count, prefix);
    for (size_t i = 0; i < count; i++) {
        siftkv_fences_add(&draft->segments, bounds[i]);
    }
    siftkv_fences_finish(&draft->segments);
    return SIFTKV_OK;
}

siftkv_status siftkv_view_finish(struct view *draft)
{
    INVARIANT(6, !draft->is_finished);
    draft->is_finished = true;
    drop_empty_runs(draft);
    size_t count = 0;
    TRY(collect_bounds(draft, &count));
    TRY(build_fences(draft, count));
    draft->row_size = draft->run_count + 1;
    draft->candidates = siftkv_allocate((count + 1) * draft->row_size, sizeof(struct table *));
    if (!draft->candidates) {
        return FAIL_NO_MEMORY();
    }
    /* The first segment lies below every bound, and has no candidates. */
    for (size_t segment = 1; segment <= count; segment++) {
        struct table **row = draft->candidates + segment * draft->row_size;
        for (size_t i = 0; i < draft->run_count; i++) {
            const struct part *const found =
                siftkv_run_part_at(&draft->runs[i], draft->bounds[segment - 1]);
            if (found) {
                *row++ = &found->file->contents;
            }
        }
    }
    return SIFTKV_OK;
}

siftkv_status siftkv_open_log_in(struct directory *directory, struct log_file *log, open_mode mode)
{
    return siftkv_log_open(log, directory, siftkv_name_of(LOG_FILE, log->info.number).text, mode);
}

struct table_file *siftkv_view_find_table(const struct view *view, uint64_t number)
{
    for (struct walk at = {.view = view}; next_table(&at);) {
        if (at.table->contents.info.number == number) {
            return at.table;
        }
    }
    return NULL;
}

struct log_file *siftkv_view_find_log(const struct view *view, uint64_t number)
{
    for (size_t i = 0; i < view->log_count; i++) {
        if (view->logs[i]->info.number == number) {
            return view->logs[i];
        }
    }
    return NULL;
}

format_version siftkv_view_format(const struct view *view)
{
    bool needs_2 = view->remembered.has_fuse || view->remembered.prefix_size > 0;
    for (size_t i = 0; i < view->log_count; i++) {
        needs_2 |= view->logs[i]->info.takes_expiry;
    }
    for (struct walk at = {.view = view}; next_table(&at);) {
        needs_2 |= at.table->contents.info.format >= FORMAT_2;
    }
    return needs_2 ? FORMAT_2 : FORMAT_1;
}

struct totals siftkv_view_total(const struct view *view, size_t first, size_t end)
{
    struct totals sum = {0};
    for (size_t i = first; i < end; i++) {
        siftkv_run_total(&view->runs[i], &sum);
    }
    return sum;
}
