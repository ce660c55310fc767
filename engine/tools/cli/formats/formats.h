/* The reader of each format. */
#ifndef SIFTKV_CLI_FORMATS_H
#define SIFTKV_CLI_FORMATS_H

#include "formats/reader.h"

/* A key on each line, with an empty value. */
outcome read_lines(record_reader *reader);

/* csv and tsv. */
outcome read_delimited(record_reader *reader);

/* A JSON object on each line. One of its fields is the key, and the line is the value. */
outcome read_jsonl(record_reader *reader);

/* Hosts files, lists of domains and ||domain^ rules. Values are empty. */
outcome read_hosts(record_reader *reader);

/* What mdb_dump writes, for one database without duplicate keys. */
outcome read_mdb(record_reader *records);

/* What ldb dump --hex and ldb scan --hex write. */
outcome read_ldb(record_reader *records);

#endif
