#include "formats/keys.h"

#include "formats/entries.h"
#include "io/encoding.h"
#include "io/output.h"

#include <stdlib.h>

_Static_assert(2 * SIFTKV_MAX_KEY_SIZE + sizeof "\r\n" < INPUT_BUFFER_SIZE, "keys come whole");

typedef struct {
    input *source;
    bool hex;
    size_t count, decoded_size;
    siftkv_slice lines[KEY_BATCH_MAX_COUNT], keys[KEY_BATCH_MAX_COUNT];
    char decoded[INPUT_BUFFER_SIZE / 2]; /* a batch comes from one filling of the input's buffer */
} key_reader;

static bool is_too_long(const key_reader *reader, const piece *line)
{
    return line->size > (reader->hex ? 2 : 1) * SIFTKV_MAX_KEY_SIZE;
}

static bool add_line(key_reader *reader, const piece *line)
{
    if (line->size == 0) {
        return true;
    }
    if (is_too_long(reader, line)) {
        return false;
    }
    if (reader->hex) {
        siftkv_slice digits = without_spaces((siftkv_slice){line->text, line->size});
        char *key = reader->decoded + reader->decoded_size;
        if (digits.size == 0) {
            return true;
        }
        if (!hex_decode(digits.data, digits.size, key)) {
            return false;
        }
        reader->keys[reader->count] = (siftkv_slice){key, digits.size / 2};
        reader->decoded_size += digits.size / 2;
    }
    reader->lines[reader->count++] = (siftkv_slice){line->text, line->size};
    return true;
}

static outcome refuse_line(const key_reader *reader, const piece *line)
{
    return is_too_long(reader, line)
               ? refuse_too_long(reader->source, "key", SIFTKV_MAX_KEY_SIZE)
               : refuse_not_hex(reader->source, (siftkv_slice){line->text, line->size}, "");
}

static outcome read_batches(key_reader *reader, key_batch_fn handle, void *context)
{
    outcome overall = NOTHING;
    outcome reading;
    piece line;
    while ((reading = input_next(reader->source, &line)) == DONE) {
        reader->count = reader->decoded_size = 0;
        bool sound;
        do {
            sound = add_line(reader, &line);
        } while (sound && reader->count < KEY_BATCH_MAX_COUNT &&
                 input_next_buffered(reader->source, &line));

        key_batch batch = {reader->lines, reader->hex ? reader->keys : reader->lines,
                           reader->count};
        outcome handled = batch.count > 0 ? handle(context, &batch) : NOTHING;
        RETURN_IF_FAILED(handled);
        if (!sound) {
            return refuse_line(reader, &line);
        }
        overall = handled == DONE ? DONE : overall;
    }
    return reading == FAILED ? FAILED : overall;
}

outcome read_keys(input *source, bool hex, key_batch_fn handle, void *context)
{
    key_reader *reader = malloc(sizeof *reader);
    if (reader == NULL) {
        return FAIL("out of memory");
    }
    reader->source = source;
    reader->hex = hex;
    outcome result = read_batches(reader, handle, context);
    free(reader);
    return result;
}

outcome read_keys_from(const char *path, bool hex, key_batch_fn handle, void *context)
{
    input source;
    outcome result = input_open(&source, path);
    if (result == DONE) {
        result = read_keys(&source, hex, handle, context);
    }
    input_close(&source);
    return result;
}

outcome print_lines_where(const key_batch *batch, const bool *answers, bool wanted)
{
    outcome result = NOTHING;
    for (size_t i = 0; i < batch->count; i++) {
        if (answers[i] == wanted) {
            print_line(batch->lines[i]);
            result = DONE;
        }
    }
    RETURN_IF_FAILED(output_state());
    return result;
}

static outcome add_keys(void *context, const key_batch *batch)
{
    const entry_sink *sink = context;
    for (size_t i = 0; i < batch->count; i++) {
        RETURN_IF_FAILED(sink->add(sink->context, batch->keys[i], (siftkv_slice){0}));
    }
    return DONE;
}

outcome read_lines(input *source, bool hex, const entry_sink *sink)
{
    entry_sink target = *sink;
    RETURN_IF_FAILED(read_keys(source, hex, add_keys, &target));
    return DONE;
}
