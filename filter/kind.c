#include "filter/kind.h"

#include <inttypes.h>

siftkv_filter_status siftkv_filter_check_saved_size(const filter_form *form,
                                                    const filter_layout *layout, size_t size)
{
    const uint64_t expected = filter_saved_bytes(form, layout);
    if (size != expected) {
        return FAIL(SIFTKV_FILTER_CORRUPT,
                    "the %s filter is %s: it has %zu bytes, and its header calls for %" PRIu64,
                    layout->kind->name, size < expected ? "cut short" : "too long", size, expected);
    }
    return SIFTKV_FILTER_OK;
}
