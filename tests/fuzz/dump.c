/* The formats that the command reads. Three bytes pick the format and its options. They can also
 * ask for a stretch of digits in the middle, so that a line comes in more than one piece. */
#include <string.h>

#include "formats/guess.h"
#include "formats/records.h"
#include "tests/fuzz/target.h"

enum { FORMAT_COUNT = FORMAT_LDB + 1 };
enum { AT_FORMAT, AT_FLAGS, AT_COLUMNS, PREFIX_SIZE };
enum { HEX = 1, HEADER = 2, NO_QUOTES = 4, COMMENTS = 32, QUERY = 64, NO_COUNT = 128 };
enum { TWO_PARTS = FORMAT_COUNT, SKIP_BAD = 2 * FORMAT_COUNT }; /* added to the format */
enum { STRETCH = 0xFF };                                        /* as the columns byte */

bool input_was_accepted;

typedef struct {
    bool is_query;
    uint64_t last_number;
    siftkv_buffer copy; /* copying makes AddressSanitizer look at every byte */
} receiver;

static void take_bytes(void *context, siftkv_slice bytes)
{
    receiver *state = context;
    state->copy.size = 0;
    RULE(buffer_append(&state->copy, bytes.data, bytes.size) == DONE);
}

static outcome take_batch(void *context, const record_batch *batch)
{
    receiver *state = context;
    RULE(batch->count > 0 && batch->count <= RECORD_BATCH_MAX_COUNT);
    for (size_t i = 0; i < batch->count; i++) {
        RULE(state->is_query || batch->keys[i].size <= SIFTKV_MAX_KEY_SIZE);
        RULE(batch->values[i].size <= SIFTKV_MAX_VALUE_SIZE);
        RULE(batch->numbers[i] > 0 && batch->numbers[i] - state->last_number <= 1);
        state->last_number = batch->numbers[i];
        take_bytes(state, batch->keys[i]);
        take_bytes(state, batch->values[i]);
        take_bytes(state, batch->texts[i]);
    }
    return DONE;
}

static outcome read_format(const uint8_t *prefix, input *source, receiver *state)
{
    static const char *const key_columns[] = {"1", "2", "id", "3"};
    static const char *const key_fields[] = {"id", "user.id", "a..b.", "."};
    static const char *const value_columns[] = {NULL, "0", "name", "1"};
    static const char delimiters[] = {'\0', ';', ' ', '|'};
    const unsigned flags = prefix[AT_FLAGS];
    const unsigned columns = prefix[AT_COLUMNS];
    const record_format format = prefix[AT_FORMAT] % FORMAT_COUNT;
    const char *const *names = format == FORMAT_JSONL ? key_fields : key_columns;
    const size_t part_count = 1 + prefix[AT_FORMAT] / TWO_PARTS % 2;
    const record_options options = {
        .format = format,
        .hex = flags & HEX && part_count == 1 ? "hex" : NULL,
        .skips_bad_records = prefix[AT_FORMAT] / SKIP_BAD % 2,
        .header = flags & HEADER,
        .no_quotes = flags & NO_QUOTES,
        .spaces = (flags >> 3) % 4 % (SPACES_TRIM + 1),
        .comment = flags & COMMENTS ? "//" : NULL,
        .no_count = flags & NO_COUNT,
        .key_parts = {names[columns % 4], names[(columns + 1) % 4]},
        .key_part_count = part_count,
        .value_column = value_columns[columns / 4 % 4],
        .delimiter = delimiters[columns / 16 % 4],
        .empty_keys = columns / 64 % (EMPTY_KEYS_KEEP + 1),
    };
    state->is_query = flags & QUERY;
    const record_sink sink = {take_batch, state->is_query ? take_bytes : NULL, state,
                              state->is_query};
    record_counts counts;
    RULE(start_records(source, &options) == DONE);
    const outcome result = read_records(source, &options, &sink, &counts);
    RULE(counts.key_count >= state->last_number);

    const siftkv_slice head = input_head(source);
    likely_format("list", head, 1);
    likely_web_page(head);
    looks_binary(head);
    return result;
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
    receiver state = {0};
    RULE(input_open_memory(&source, (siftkv_slice){text, size + stretch}) == DONE);
    const outcome result = read_format(data, &source, &state);
    RULE(result == DONE || result == FAILED);
    input_was_accepted = result == DONE;
    input_close(&source);
    free(state.copy.data);
    free(text);
    return 0;
}

void make_seeds(seed_fn emit)
{
    static const struct {
        uint8_t prefix[PREFIX_SIZE];
        const char *text;
    } seeds[] = {
        {{FORMAT_MDB},
         "VERSION=3\nformat=bytevalue\ntype=btree\nmapsize=1048576\nHEADER=END\n"
         " 6b\n 00ff\n 6c\n \nDATA=END\n"},
        {{FORMAT_MDB}, "VERSION=3\nformat=print\nHEADER=END\n a\\\\b\n \\00\\ff\nDATA=END\n"},
        {{FORMAT_LDB}, "0x6B ==> 0x00FF\n0x6c ==> 0x\nKeys in range: 2\n"},
        {{FORMAT_LDB, NO_COUNT}, "0x6B : 0x00FF\n"},
        {{FORMAT_LDB, NO_COUNT, STRETCH}, "0x6B ==> 0x666666666666\n"},
        {{FORMAT_LINES}, "\xEF\xBB\xBFone\r\ntwo\nthree"},
        {{FORMAT_LINES, HEX}, "00ff\n6b\n"},
        {{FORMAT_CSV}, "a,1\n\"b,\"\"c\"\"\n\",2\n"},
        {{FORMAT_CSV, HEADER | QUERY, 2 + 2 * 4}, "sep=;\nid;name\n1;one\n2;two\n"},
        {{FORMAT_TSV}, "a\t1\n\"b\"\t2\n"},
        {{FORMAT_LINES, QUERY | COMMENTS, STRETCH}, "one // 1\ntwo\rthree\n// four\n"},
        {{FORMAT_JSONL}, "{\"id\":1e3,\"a\":[null,true,{}]}\n{\"id\":\"\\ud83d\\ude00\\n\"}\n"},
        {{FORMAT_JSONL, QUERY, 1}, "{\"user\":{\"id\":\"a\"}}\r\n\n{\"user.id\":7}"},
        {{FORMAT_JSONL + TWO_PARTS + SKIP_BAD},
         "{\"id\":1,\"user\":{\"id\":\"\\t\"}}\n{\"id\n[]\n"},
        {{FORMAT_TSV + TWO_PARTS + SKIP_BAD, QUERY}, "a\\\t1\tx\nb\n\"c\t2\ty\nd\t3\tz\n"},
        {{FORMAT_HOSTS}, "*.a.example ; b\n||c.example^$important\n127.0.0.1 be\naddress=/d/\n"},
        {{FORMAT_HOSTS}, "# a\n::1 localhost\n0.0.0.0\tA.example. b.example # c\n||d.example^\n"},
        {{FORMAT_HOSTS, QUERY}, "[Adblock]\n! a\nb.example##.ad\nc.example\r\xEF\xBB\xBFx.example"},
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        char bytes[256];
        memcpy(bytes, seeds[i].prefix, PREFIX_SIZE);
        const int size =
            snprintf(bytes + PREFIX_SIZE, sizeof bytes - PREFIX_SIZE, "%s", seeds[i].text);
        emit(bytes, PREFIX_SIZE + (size_t)size);
    }
}
