/* Saved filters of all five kinds. The first byte is the kind that the caller names. Our own form
 * gets right checksums, unless that byte's top bit is set. */
#include <siftkv/filter.h>
#include <string.h>
#include <xxhash.h>

#include "tests/fuzz/target.h"

enum { AT_BITS_CHECKSUM = 48, AT_HEADER_CHECKSUM = 56, HEADER_SIZE = 64, LEAVE_CHECKSUMS = 0x80 };

bool input_was_accepted;

static void store_checksum(uint8_t *field, const uint8_t *bytes, size_t size)
{
    uint64_t checksum = XXH3_64bits(bytes, size);
    for (size_t i = 0; i < sizeof checksum; i++) {
        field[i] = (uint8_t)(checksum >> (8 * i));
    }
}

static uint8_t *save(const siftkv_filter *filter, size_t room_before, size_t *size)
{
    siftkv_filter_shape shape = SIFTKV_FILTER_SHAPE_INIT;
    RULE(siftkv_filter_read_shape(filter, &shape) == SIFTKV_FILTER_OK);
    *size = shape.saved_bytes;
    uint8_t *bytes = malloc(room_before + *size);
    RULE(bytes && siftkv_filter_save(filter, bytes + room_before, *size) == SIFTKV_FILTER_OK);
    return bytes;
}

static void use(siftkv_filter_kind kind, siftkv_filter *filter, const siftkv_filter *view)
{
    siftkv_filter_fill fill = SIFTKV_FILTER_FILL_INIT;
    RULE(siftkv_filter_read_fill(view, &fill) == SIFTKV_FILTER_OK);
    RULE(fill.rate >= 0 && fill.rate <= 1 && fill.share >= 0 && fill.share <= 1);
    for (uint32_t key = 0; key < 8; key++) {
        RULE(siftkv_filter_may_contain(filter, &key, sizeof key) ==
             siftkv_filter_may_contain(view, &key, sizeof key));
    }
    siftkv_filter_remove(filter, "gone", 4);
    RULE(siftkv_filter_merge(filter, view) == SIFTKV_FILTER_OK);
    siftkv_filter_add(filter, "new", 3);

    size_t size = 0;
    uint8_t *saved = save(filter, 0, &size);
    const siftkv_filter *again = NULL;
    RULE(siftkv_filter_view(kind, saved, size, &again) == SIFTKV_FILTER_OK);
    RULE(siftkv_filter_may_contain(again, "new", 3));
    siftkv_filter_free(again);
    free(saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2) {
        return 0;
    }
    siftkv_filter_kind kind = data[0] % LEAVE_CHECKSUMS % (SIFTKV_FILTER_BIP37 + 1);
    uint8_t *bytes = malloc(--size);
    RULE(bytes);
    memcpy(bytes, data + 1, size);
    if (data[0] < LEAVE_CHECKSUMS && kind < SIFTKV_FILTER_GUAVA && size >= HEADER_SIZE) {
        store_checksum(bytes + AT_BITS_CHECKSUM, bytes + HEADER_SIZE, size - HEADER_SIZE);
        store_checksum(bytes + AT_HEADER_CHECKSUM, bytes, AT_HEADER_CHECKSUM);
    }

    siftkv_filter *filter = NULL;
    const siftkv_filter *view = NULL;
    siftkv_filter_status status = siftkv_filter_load(kind, bytes, size, &filter);
    RULE(siftkv_filter_view(kind, bytes, size, &view) == status);
    input_was_accepted = status == SIFTKV_FILTER_OK;
    if (input_was_accepted) {
        use(kind, filter, view);
    } else {
        RULE(!filter && !view && *siftkv_filter_last_error());
    }
    siftkv_filter_free(filter);
    siftkv_filter_free(view);
    free(bytes);
    return 0;
}

void make_seeds(seed_fn emit)
{
    for (siftkv_filter_kind kind = SIFTKV_FILTER_BLOCKED; kind <= SIFTKV_FILTER_BIP37; kind++) {
        siftkv_filter_options options = SIFTKV_FILTER_OPTIONS_INIT;
        options.kind = kind;
        options.items = 12;
        options.rate = 0.02;
        siftkv_filter *filter = NULL;
        RULE(siftkv_filter_new(&options, &filter) == SIFTKV_FILTER_OK);
        siftkv_filter_add(filter, "gone", 4);
        size_t size = 0;
        uint8_t *input = save(filter, 1, &size);
        input[0] = (uint8_t)kind;
        emit(input, 1 + size);
        free(input);
        siftkv_filter_free(filter);
    }
}
