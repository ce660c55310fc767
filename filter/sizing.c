#include "filter/sizing.h"

#include "filter/kind_table.h"
#include "filter/own_form.h"

#include <inttypes.h>
#include <math.h>

/* Sets the probe count, up to `most`, that gives the lowest rate. */
static void choose_probe_count(filter_layout *layout, uint64_t most)
{
    /* The textbook's best count is never too low: small filters and blocks both want fewer. */
    const double textbook = ceil((double)layout->bit_count / (double)layout->items * M_LN2);
    layout->probe_count = (uint64_t)fmax(1, fmin(textbook, (double)most));
    double rate = layout->kind->rate(layout);
    for (filter_layout fewer = *layout; --fewer.probe_count > 0; *layout = fewer) {
        const double fewer_rate = layout->kind->rate(&fewer);
        if (fewer_rate >= rate) {
            break;
        }
        rate = fewer_rate;
    }
}

/* Gives the layout `steps` steps of size, and tells whether that is enough. */
static bool meets_rate(filter_layout *layout, uint64_t steps, const siftkv_filter_options *options)
{
    const filter_kind *const kind = layout->kind;
    layout->bit_count = steps * kind->bit_count_step;
    if (options->probe_count == 0) {
        const double useful = ceil(-log2(options->rate));
        choose_probe_count(layout, (uint64_t)fmin(useful, (double)kind->max_probe_count));
    }
    return kind->rate(layout) <= options->rate;
}

/* Doubles the size until it meets the rate, then bisects for the least that does. */
static bool search_size(filter_layout *layout, const siftkv_filter_options *options)
{
    uint64_t enough = 1;
    while (!meets_rate(layout, enough, options)) {
        if (layout->bit_count >= layout->kind->max_bit_count) {
            return false;
        }
        enough *= 2;
    }
    for (uint64_t cut = enough / 4; cut > 0; cut /= 2) {
        if (meets_rate(layout, enough - cut, options)) {
            enough -= cut;
        }
    }
    return meets_rate(layout, enough, options);
}

static siftkv_filter_status plan_for_rate(const siftkv_filter_options *options,
                                          filter_layout *layout)
{
    const filter_kind *const kind = layout->kind;
    if (!(options->rate > 0 && options->rate < 1)) {
        return FAIL(SIFTKV_FILTER_INVALID, "the rate must be above 0 and below 1, not %g",
                    options->rate);
    }
    layout->items = options->items > 0 ? options->items : 1;
    bool possible = false;
    if (kind->size_as_original == NULL) {
        possible = search_size(layout, options);
    } else {
        kind->size_as_original(layout, options->rate);
        if (options->probe_count != 0) {
            layout->probe_count = options->probe_count;
        }
        possible = layout->bit_count <= kind->max_bit_count &&
                   layout->probe_count <= kind->max_probe_count;
    }
    if (!possible) {
        return FAIL(SIFTKV_FILTER_TOO_BIG, "no %s filter holds %" PRIu64 " items at a rate of %g",
                    kind->name, layout->items, options->rate);
    }
    return SIFTKV_FILTER_OK;
}

static siftkv_filter_status plan_for_size(const siftkv_filter_options *options,
                                          filter_layout *layout)
{
    const filter_kind *const kind = layout->kind;
    if (options->rate != 0) {
        return FAIL(SIFTKV_FILTER_INVALID, "give a rate or a bit count, not both");
    }
    if (options->items == 0 && options->probe_count == 0) {
        return FAIL(SIFTKV_FILTER_INVALID, "a bit count needs items or a probe count with it");
    }
    if (options->bit_count > kind->max_bit_count) {
        return FAIL(SIFTKV_FILTER_TOO_BIG, "a %s filter has at most %" PRIu64 " bits", kind->name,
                    kind->max_bit_count);
    }
    const uint64_t step = kind->bit_count_step;
    layout->bit_count = (options->bit_count + step - 1) / step * step;
    if (options->probe_count == 0) {
        choose_probe_count(layout, kind->max_probe_count);
    }
    return SIFTKV_FILTER_OK;
}

static siftkv_filter_status check_limit(const filter_kind *kind, const char *what, uint64_t value,
                                        uint64_t limit)
{
    if (value <= limit) {
        return SIFTKV_FILTER_OK;
    }
    if (limit == 0) {
        return FAIL(SIFTKV_FILTER_INVALID, "a %s filter has no %s", kind->name, what);
    }
    return FAIL(SIFTKV_FILTER_INVALID, "the %s of a %s filter can be at most %" PRIu64, what,
                kind->name, limit);
}

static siftkv_filter_status plan(const siftkv_filter_options *options, filter_layout *layout)
{
    const filter_kind *const kind = siftkv_filter_find_kind(
        options->kind == SIFTKV_FILTER_ANY ? SIFTKV_FILTER_BLOCKED : options->kind);
    if (kind == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "%d is not a kind of filter", (int)options->kind);
    }
    TRY_FILTER(check_limit(kind, "probe count", options->probe_count, kind->max_probe_count));
    TRY_FILTER(check_limit(kind, "seed", options->seed, kind->max_seed));
    TRY_FILTER(check_limit(kind, "flags", options->flags, kind->max_flags));
    *layout = (filter_layout){.kind = kind,
                              .probe_count = options->probe_count,
                              .seed = options->seed,
                              .items = options->items,
                              .flags = options->flags};
    return options->bit_count == 0 ? plan_for_rate(options, layout)
                                   : plan_for_size(options, layout);
}

siftkv_filter_status siftkv_filter_plan(const siftkv_filter_options *options, filter_layout *layout)
{
    siftkv_filter_options ours;
    TRY_FILTER(siftkv_filter_take_struct(&ours, sizeof ours, FIRST_OPTIONS_SIZE, options));
    return plan(&ours, layout);
}

static const char *advise(const filter_layout *layout, double rate, double asked_rate)
{
    if (asked_rate > 0 && rate > 1.5 * asked_rate) {
        return "sized as the original sizes it, this filter misses the rate; the classic kind "
               "meets it";
    }
    /* Under a kilobyte, the waste is only rounding to whole blocks and not worth a word. */
    const double classic_bits = -(double)layout->items * log(rate) / (M_LN2 * M_LN2);
    if (layout->kind->block_bits != 0 && layout->items > 0 && rate < 0.01 &&
        (double)layout->bit_count > fmax(1.25 * classic_bits, 8 * 1024)) {
        return "at so low a rate the blocked kind wastes memory; the classic kind needs at least a "
               "fifth less";
    }
    return NULL;
}

static siftkv_filter_status describe(const filter_layout *layout, double asked_rate,
                                     siftkv_filter_shape *shape)
{
    const double rate = layout->kind->rate(layout);
    const siftkv_filter_shape ours = {
        .kind = layout->kind->id,
        .flags = layout->flags,
        .items = layout->items,
        .rate = rate,
        .bit_count = layout->bit_count,
        .probe_count = layout->probe_count,
        .seed = layout->seed,
        .memory_bytes = filter_memory_bytes(layout),
        .saved_bytes = filter_saved_bytes(filter_form_of(layout->kind), layout),
        .advice = advise(layout, rate, asked_rate),
    };
    return siftkv_filter_give_struct(&ours, sizeof ours, FIRST_SHAPE_SIZE, shape);
}

siftkv_filter_status siftkv_filter_size(const siftkv_filter_options *options,
                                        siftkv_filter_shape *shape)
{
    filter_layout layout;
    TRY_FILTER(siftkv_filter_plan(options, &layout));
    return describe(&layout, options->rate, shape);
}

siftkv_filter_status siftkv_filter_read_shape(const siftkv_filter *filter,
                                              siftkv_filter_shape *shape)
{
    if (filter == NULL) {
        return FAIL(SIFTKV_FILTER_INVALID, "the filter is NULL");
    }
    return describe(&filter->layout, 0, shape);
}
