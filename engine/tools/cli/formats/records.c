#include "formats/records.h"

#include "formats/formats.h"

#include <stdlib.h>

outcome start_records(input *source, const record_options *options)
{
    source->cr_may_end_lines = options->format != FORMAT_LINES;
    return input_skip_lines(source, options->skipped_line_count) == FAILED ? FAILED : DONE;
}

static outcome flush_before_refill(void *reader)
{
    return flush_records(reader);
}

outcome read_records(input *source, const record_options *options, const record_sink *sink,
                     record_counts *counts)
{
    static outcome (*const readers[])(record_reader *) = {
        [FORMAT_LINES] = read_lines, [FORMAT_CSV] = read_delimited, [FORMAT_TSV] = read_delimited,
        [FORMAT_JSONL] = read_jsonl, [FORMAT_HOSTS] = read_hosts,   [FORMAT_MDB] = read_mdb,
        [FORMAT_LDB] = read_ldb,
    };
    record_reader *reader = calloc(1, sizeof *reader);
    if (reader == NULL) {
        return FAIL("out of memory");
    }
    reader->source = source;
    reader->options = options;
    reader->sink = sink;
    source->before_refill = flush_before_refill;
    source->context = reader;

    const outcome read = readers[options->format](reader);
    const outcome flushed = flush_records(reader);
    source->before_refill = NULL;
    *counts = reader->counts;
    free(reader->long_line.data);
    free(reader->joined_key.data);
    free(reader);
    return read == FAILED || flushed == FAILED ? FAILED : DONE;
}
