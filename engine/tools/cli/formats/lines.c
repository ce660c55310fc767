/* A key on each line. Its bytes stay as they are, but for what input.h drops. Empty lines go, and
 * so does padding. */
#include "formats/formats.h"

_Static_assert(2 * SIFTKV_MAX_KEY_SIZE + sizeof "\r\n" < INPUT_BUFFER_SIZE, "keys come whole");

static outcome read_line(record_reader *reader, piece *line)
{
    record next = {.key = without_comment(reader, (siftkv_slice){line->text, line->size})};
    if (!line->ends_line && (reader->sink->takes_long_keys || next.key.size < line->size)) {
        RETURN_IF_FAILED(gather_line(reader, line));
        next.key = without_comment(reader, (siftkv_slice){line->text, line->size});
    } else if (!line->ends_line) {
        return refuse_too_long(reader, "key", SIFTKV_MAX_KEY_SIZE);
    }
    next.text = (siftkv_slice){line->text, line->size};
    next.key = without_padding(reader, next.key);
    if (reader->source->may_hold_strays) {
        warn_of_inner_cr(reader, line);
        warn_of_inner_mark(reader, line);
    }
    return next.key.size > 0 ? add_spelled_record(reader, next, "") : DONE;
}

outcome read_lines(record_reader *reader)
{
    const bool lines_are_keys = !reader->options->hex && reader->options->comment == NULL;
    outcome more;
    for (piece line; (more = input_next(reader->source, &line)) == DONE;) {
        RETURN_IF_FAILED(read_line(reader, &line));
        RETURN_IF_FAILED(lines_are_keys ? add_plain_lines(reader) : DONE);
    }
    return more == FAILED ? FAILED : DONE;
}
