/* The one reader behind load, has, dedup, delete and the filter commands. */
#ifndef SIFTKV_CLI_RECORDS_H
#define SIFTKV_CLI_RECORDS_H

#include "formats/reader.h"

/* Before the first read: settles how lines end, and skips those that the options say. */
outcome start_records(input *source, const record_options *options);

/* Hands every record to the sink. A sink that needs all or nothing must be able to drop what it got
 * before a failure: a damaged archive shows only at its end. */
outcome read_records(input *source, const record_options *options, const record_sink *sink,
                     record_counts *counts);

#endif
