/* Manifests. The input is the payload, and gets a frame with right checksums around it. */
#include "engine/catalog/manifest.h"
#include "tests/fuzz/target.h"
#include "tests/reliability/forgery.h"

bool input_was_accepted;

static siftkv_status decode(const siftkv_buffer *bytes, const struct view *known,
                            struct view **decoded)
{
    const struct source from =
        source_in_memory((const uint8_t *)bytes->data, bytes->size, NO_IDENTITY);
    return siftkv_manifest_decode(&from, known, decoded);
}

/* The one search over all runs must find what a search of each run does. */
static void check_candidates(const struct view *of, siftkv_slice key)
{
    struct table *const *candidate = view_candidates(of, key);
    for (size_t i = 0; i < of->run_count; i++) {
        for (size_t j = 0; j < of->runs[i].count; j++) {
            const struct part *each = &of->runs[i].parts[j];
            if (compare_keys(each->from, key) <= 0 && compare_keys(key, each->to) < 0) {
                RULE(*candidate++ == &each->file->contents);
            }
        }
    }
    RULE(*candidate == NULL);
}

static void check_view(struct view *decoded)
{
    RULE(siftkv_view_finish(decoded) == SIFTKV_OK);
    check_candidates(decoded, siftkv_text(""));
    for (size_t i = 0; i < decoded->run_count; i++) {
        for (size_t j = 0; j < decoded->runs[i].count; j++) {
            check_candidates(decoded, decoded->runs[i].parts[j].from);
            check_candidates(decoded, decoded->runs[i].parts[j].to);
        }
    }

    /* A writer that opened this must be able to read the manifest that it writes next. */
    siftkv_buffer bytes = {0};
    struct view *again = NULL;
    RULE(siftkv_manifest_encode(decoded, &bytes) == SIFTKV_OK);
    RULE(decode(&bytes, decoded, &again) == SIFTKV_OK);
    RULE(again->run_count == decoded->run_count && again->log_count == decoded->log_count);
    RULE(settings_equal(&again->remembered, &decoded->remembered));
    RULE(siftkv_view_format(again) == siftkv_view_format(decoded));
    siftkv_view_release(again);
    siftkv_buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    siftkv_buffer bytes = {0};
    struct encoder out = {.buffer = &bytes};
    const size_t start = siftkv_frame_begin(&out);
    encode_bytes(&out, data, size);
    RULE(siftkv_frame_end(&out, start, FRAME_MANIFEST, NO_IDENTITY, 0) == SIFTKV_OK);

    struct view *decoded = NULL;
    const siftkv_status status = decode(&bytes, NULL, &decoded);
    siftkv_buffer_free(&bytes);
    input_was_accepted = status == SIFTKV_OK;
    if (input_was_accepted) {
        check_view(decoded);
    } else {
        RULE(!decoded && (status == SIFTKV_CORRUPT || status == SIFTKV_NEWER_FORMAT));
    }
    siftkv_view_release(decoded);
    return 0;
}

static void add_log(struct view *draft)
{
    const struct log_info info = {.number = draft->next_file_number++, .capacity = 999};
    struct log_file *log = NULL;
    RULE(siftkv_log_new(&info, &log) == SIFTKV_OK);
    siftkv_view_add_log(draft, log, LOG_HEADER_SIZE);
    siftkv_log_release(log);
}

static struct table_info *add_table(struct view *draft, const char *smallest, const char *largest,
                                    struct key_range range)
{
    const struct table_info info = {.number = draft->next_file_number++,
                                    .entry_count = 9,
                                    .block_count = 1,
                                    .index_offset = 100,
                                    .index_size = 20,
                                    .filter_offset = 184,
                                    .format = FORMAT_1,
                                    .bloom = {.block_count = 1, .probe_count = 6},
                                    .smallest = siftkv_text(smallest),
                                    .largest = siftkv_text(largest)};
    struct table_file *file = NULL;
    RULE(siftkv_table_file_new(&info, 400, &file) == SIFTKV_OK);
    RULE(siftkv_run_add(&draft->runs[0], file, range) == SIFTKV_OK);
    siftkv_table_file_release(file); /* the run keeps it */
    return &file->contents.info;
}

static void emit_view(const struct view *of, seed_fn emit)
{
    siftkv_buffer bytes = {0};
    RULE(siftkv_manifest_encode(of, &bytes) == SIFTKV_OK);
    emit(bytes.data + FRAME_HEADER_SIZE, bytes.size - FRAME_OVERHEAD);
    siftkv_buffer_free(&bytes);
}

void make_seeds(seed_fn emit)
{
    struct view *draft = NULL;
    RULE(siftkv_view_draft(NULL, &draft) == SIFTKV_OK);
    draft->remembered = (struct settings){.has_filters = true, .filter_bits_per_key = 10};
    draft->next_file_number = 1;
    add_log(draft);
    emit_view(draft, emit);

    draft->run_count++;
    add_table(draft, "apple", "fig", (struct key_range){0});
    add_table(draft, "grape", "plum", (struct key_range){0});
    emit_view(draft, emit);

    const siftkv_slice middle = siftkv_text("g");
    draft->runs[draft->run_count++] = draft->runs[0];
    draft->runs[0] = (struct run){.is_draining = true};
    add_table(draft, "cherry", "melon", (struct key_range){.from = &middle});
    add_log(draft);
    emit_view(draft, emit);

    draft->remembered.has_fuse = true;
    draft->remembered.prefix_size = 3;
    draft->logs[0]->info.takes_expiry = true;
    struct table_info *info = add_table(draft, "nut", "pear", (struct key_range){0});
    info->format = FORMAT_2;
    info->expiry = (struct expiry_summary){4, 100, 900, {100, 200, 900, SIFTKV_NEVER}};
    info->prefix_size = 3;
    info->prefix_count = 5;
    emit_view(draft, emit);

    info->bloom = (blocked_shape){0};
    info->fuse =
        (fuse_shape){.salt = 1, .segment_bits = 2, .segment_count = 6, .fingerprint_bits = 9};
    emit_view(draft, emit);
    siftkv_view_release(draft);
}
