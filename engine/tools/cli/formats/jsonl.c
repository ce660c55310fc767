/* JSON lines, through yajl. It builds no tree, and it gives a number as its text, so that a long id
 * is never rounded. One parser reads all lines, and the depth shows whether each was whole. */
#include "formats/formats.h"
#include "io/encoding.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { MAX_DEPTH = 128 };

typedef enum { FIELD_MISSING, FIELD_NULL, FIELD_TEXT, FIELD_OTHER } field_kind;

typedef struct {
    record_reader *reader;
    yajl_handle parser;
    piece line;
    size_t depth;
    bool saw_object;
    /* What is left of --key-field inside each open object, and for the value that comes next. NULL
     * is off the path, and "" is the key's own place. With "user.id", the line's object has
     * "user.id", the object under "user" has "id", and the value under that has "". */
    const char *paths[MAX_DEPTH + 1], *next_path;
    size_t name_end; /* where in the line the latest name ended */
    field_kind found;
    siftkv_buffer key;
} json_reader;

/* yajl's callbacks return nonzero to go on. */
static int goes_on(outcome result)
{
    return result != FAILED;
}

static outcome refuse_non_object(const json_reader *json)
{
    if (json->saw_object) {
        return FAIL_AT(json->reader->source, "more follows the object on its line; pipe it through "
                                             "jq -c . for one object a line");
    }
    return FAIL_AT(json->reader->source, "expected a JSON object, not %s%s",
                   quoted((siftkv_slice){json->line.text, json->line.size}).text,
                   starts_with(&json->line, "[") ? "; pipe an array through jq -c '.[]'" : "");
}

/* Of two fields with one name the last counts, as in jq. */
static outcome take_value(json_reader *json, field_kind kind, const char *text, size_t size)
{
    const bool is_key = json->next_path != NULL && *json->next_path == '\0';
    json->next_path = NULL;
    if (json->depth == 0) {
        return refuse_non_object(json);
    }
    if (!is_key) {
        return DONE;
    }
    json->found = kind;
    json->key.size = 0;
    return buffer_append(&json->key, text, size);
}

static int on_null(void *context)
{
    return goes_on(take_value(context, FIELD_NULL, "", 0));
}

static int on_boolean(void *context, int value)
{
    (void)value;
    return goes_on(take_value(context, FIELD_OTHER, "", 0));
}

static int on_number(void *context, const char *text, size_t size)
{
    return goes_on(take_value(context, FIELD_TEXT, text, size));
}

/* The UTF-16 unit of the \uXXXX at `text`, or 0. */
static unsigned escaped_unit(const char *text, const char *end)
{
    char bytes[2];
    const bool escaped =
        end - text >= 6 && memcmp(text, "\\u", 2) == 0 && hex_decode(text + 2, 4, bytes);
    return escaped ? (unsigned)(uint8_t)bytes[0] << 8 | (uint8_t)bytes[1] : 0;
}

/* yajl turns the first half of a surrogate pair without its second into '?' or another character,
 * which would make different keys equal. */
static bool has_half_a_pair(const char *text, const char *end)
{
    const unsigned first_half = 0xd800, second_half = 0xdc00, half_mask = 0xfc00;
    for (; text < end; text += *text == '\\' ? 2 : 1) {
        if ((escaped_unit(text, end) & half_mask) == first_half &&
            (escaped_unit(text + 6, end) & half_mask) != second_half) {
            return true;
        }
    }
    return false;
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    json_reader *json = context;
    if (json->next_path != NULL && *json->next_path == '\0' &&
        has_half_a_pair(json->line.text + json->name_end,
                        json->line.text + yajl_get_bytes_consumed(json->parser))) {
        return goes_on(FAIL_AT(json->reader->source, "the key holds half of a surrogate pair"));
    }
    return goes_on(take_value(json, FIELD_TEXT, (const char *)text, size));
}

/* A name may hold dots itself, so "user.id" also finds {"user.id": 7}. */
static int on_name(void *context, const unsigned char *name, size_t size)
{
    json_reader *json = context;
    const char *path = json->paths[json->depth];
    json->next_path = NULL;
    if (path != NULL && strlen(path) >= size && memcmp(path, name, size) == 0 &&
        (path[size] == '\0' || path[size] == '.')) {
        json->next_path = path + size + (path[size] == '.');
        json->name_end = yajl_get_bytes_consumed(json->parser);
    }
    return true;
}

static outcome descend(json_reader *json, const char *path)
{
    if (json->depth == MAX_DEPTH) {
        return FAIL_AT(json->reader->source, "the record is nested deeper than the limit of %d",
                       MAX_DEPTH);
    }
    json->paths[++json->depth] = path;
    return DONE;
}

static int on_object(void *context)
{
    json_reader *json = context;
    if (json->depth == 0 && !json->saw_object) {
        json->saw_object = true;
        return goes_on(descend(json, json->reader->options->key_field));
    }
    const char *path = json->next_path != NULL && *json->next_path != '\0' ? json->next_path : NULL;
    return goes_on(take_value(json, FIELD_OTHER, "", 0)) && goes_on(descend(json, path));
}

static int on_array(void *context)
{
    return goes_on(take_value(context, FIELD_OTHER, "", 0)) && goes_on(descend(context, NULL));
}

static int on_end(void *context)
{
    json_reader *json = context;
    json->depth--;
    return true;
}

static outcome refuse_syntax(const json_reader *json)
{
    unsigned char *error = yajl_get_error(json->parser, false, NULL, 0);
    const char *cause = error != NULL ? (const char *)error : "";
    input_complain(json->reader->source, "this is not JSON, at byte %zu: %.*s",
                   yajl_get_bytes_consumed(json->parser), (int)strcspn(cause, "\n"), cause);
    yajl_free_error(json->parser, error);
    return FAILED;
}

static outcome parse_line(json_reader *json, const piece *line)
{
    json->line = *line;
    json->saw_object = false;
    json->found = FIELD_MISSING;
    json->key.size = 0;
    const yajl_status status = yajl_parse(json->parser, (const uint8_t *)line->text, line->size);
    if (status != yajl_status_ok) {
        return status == yajl_status_error ? refuse_syntax(json) : FAILED;
    }
    if (json->depth > 0) {
        return FAIL_AT(json->reader->source,
                       "the object is cut short, or goes on in the next line; "
                       "jq -c . puts each on one line");
    }
    /* yajl holds back a last token that may be incomplete. A line end finishes or refutes it. */
    const yajl_status ended = yajl_parse(json->parser, (const uint8_t *)"\n", 1);
    if (ended == yajl_status_client_canceled) {
        return FAILED;
    }
    return ended == yajl_status_ok && json->saw_object ? DONE : refuse_non_object(json);
}

static outcome add_line(json_reader *json, const piece *line)
{
    record_reader *reader = json->reader;
    const record_options *options = reader->options;
    const siftkv_slice text = {line->text, line->size};
    record next = {.key = buffer_slice(&json->key), .value = text, .text = text};
    next.key = without_padding(reader, next.key);
    if (json->found == FIELD_OTHER) {
        return FAIL_AT(reader->source, "the field %s is neither a string nor a number",
                       quoted(siftkv_text(options->key_field)).text);
    }
    if (next.key.size > 0 || options->empty_keys == EMPTY_KEYS_KEEP) {
        return add_spelled_record(reader, next, "");
    }
    static const char *const states[] = {
        [FIELD_MISSING] = "missing", [FIELD_NULL] = "null", [FIELD_TEXT] = "empty"};
    return options->empty_keys == EMPTY_KEYS_SKIP
               ? DONE
               : FAIL_AT(reader->source,
                         "the field %s is %s; check --key-field, or pass --empty-keys skip, or "
                         "--empty-keys keep for the empty key",
                         quoted(siftkv_text(options->key_field)).text, states[json->found]);
}

static outcome read_objects(json_reader *json)
{
    record_reader *reader = json->reader;
    outcome more;
    for (piece line; (more = input_next(reader->source, &line)) == DONE;) {
        RETURN_IF_FAILED(gather_line(reader, &line));
        if (without_spaces((siftkv_slice){line.text, line.size}).size > 0 &&
            !is_comment_line(reader, &line)) {
            RETURN_IF_FAILED(parse_line(json, &line));
            RETURN_IF_FAILED(add_line(json, &line));
        }
    }
    return more == FAILED ? FAILED : DONE;
}

outcome read_jsonl(record_reader *reader)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_name,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    json_reader json = {.reader = reader};
    json.parser = yajl_alloc(&callbacks, NULL, &json);
    if (json.parser == NULL) {
        return FAIL("out of memory");
    }
    yajl_config(json.parser, yajl_allow_multiple_values, 1);
    const outcome result = read_objects(&json);
    yajl_free(json.parser);
    free(json.key.data);
    return result;
}
