/* The formats that "siftkv load" reads. Three bytes pick the format and its options. They can also
 * ask for a stretch of digits in the middle, so that a line comes in more than one piece. */
#include <string.h>

#include "formats/entries.h"
#include "tests/fuzz/target.h"

enum { MDB, LDB, LINES, CSV, TSV, FORMAT_COUNT };
enum { AT_FORMAT, AT_FLAGS, AT_COLUMNS, PREFIX_SIZE };
enum { STRETCH = 0xFF }; /* as the columns byte */

bool input_was_accepted;

static outcome take_entry(void *context, siftkv_slice key, siftkv_slice value)
{
    RULE(key.size <= SIFTKV_MAX_KEY_SIZE && value.size <= SIFTKV_MAX_VALUE_SIZE);
    /* Copying makes AddressSanitizer look at every byte. */
    siftkv_buffer *copy = context;
    copy->size = 0;
    RULE(buffer_append(copy, key.data, key.size) == DONE);
    return buffer_append(copy, value.data, value.size);
}

static outcome read_format(const uint8_t *prefix, input *source, const entry_sink *sink)
{
    static const char *const key_columns[] = {NULL, "2", "id", "3"};
    static const char *const value_columns[] = {NULL, "0", "name", "1"};
    static const char delimiters[] = {'\0', ';', ' ', '|'};
    const unsigned flags = prefix[AT_FLAGS];
    const unsigned columns = prefix[AT_COLUMNS];
    const table_options options = {
        .tsv = prefix[AT_FORMAT] % FORMAT_COUNT == TSV,
        .hex = flags & 1,
        .header = flags & 2,
        .no_quotes = flags & 4,
        .spaces = (flags >> 3) % (SPACES_TRIM + 1),
        .key_column = key_columns[columns % 4],
        .value_column = value_columns[columns / 4 % 4],
        .delimiter = delimiters[columns / 16 % 4],
    };
    switch (prefix[AT_FORMAT] % FORMAT_COUNT) {
    case MDB:
        return read_mdb(source, sink);
    case LDB:
        return read_ldb(source, flags & 1, sink);
    case LINES:
        return read_lines(source, flags & 1, sink);
    default:
        return read_delimited(source, &options, sink);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < PREFIX_SIZE) {
        return 0;
    }
    size -= PREFIX_SIZE;
    const size_t half = size / 2;
    const size_t stretch = data[AT_COLUMNS] == STRETCH ? INPUT_BUFFER_SIZE - data[AT_FLAGS] : 0;
    char *text = malloc(size + stretch + 1);
    RULE(text);
    memcpy(text, data + PREFIX_SIZE, half);
    memset(text + half, '6', stretch);
    memcpy(text + half + stretch, data + PREFIX_SIZE + half, size - half);

    input source;
    siftkv_buffer copy = {0};
    RULE(input_open_memory(&source, (siftkv_slice){text, size + stretch}) == DONE);
    const outcome result = read_format(data, &source, &(entry_sink){take_entry, &copy});
    RULE(result == DONE || result == FAILED);
    input_was_accepted = result == DONE;
    input_close(&source);
    free(copy.data);
    free(text);
    return 0;
}

void make_seeds(seed_fn emit)
{
    static const struct {
        uint8_t prefix[PREFIX_SIZE];
        const char *text;
    } seeds[] = {
        {{MDB},
         "VERSION=3\nformat=bytevalue\ntype=btree\nmapsize=1048576\nHEADER=END\n"
         " 6b\n 00ff\n 6c\n \nDATA=END\n"},
        {{MDB}, "VERSION=3\nformat=print\nHEADER=END\n a\\\\b\n \\00\\ff\nDATA=END\n"},
        {{LDB, 1}, "0x6B ==> 0x00FF\n0x6c ==> 0x\nKeys in range: 2\n"},
        {{LDB}, "0x6B : 0x00FF\n"},
        {{LDB, 0, STRETCH}, "0x6B ==> 0x666666666666\n"},
        {{LINES}, "\xEF\xBB\xBFone\r\ntwo\nthree"},
        {{LINES, 1}, "00ff\n6b\n"},
        {{CSV}, "a,1\n\"b,\"\"c\"\"\n\",2\n"},
        {{CSV, 2, 2 + 2 * 4}, "sep=;\nid;name\n1;one\n2;two\n"},
        {{TSV}, "a\t1\n\"b\"\t2\n"},
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        char bytes[256];
        memcpy(bytes, seeds[i].prefix, PREFIX_SIZE);
        const int size =
            snprintf(bytes + PREFIX_SIZE, sizeof bytes - PREFIX_SIZE, "%s", seeds[i].text);
        emit(bytes, PREFIX_SIZE + (size_t)size);
    }
}
