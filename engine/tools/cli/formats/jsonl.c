/* JSON lines, through yajl. It builds no tree, and it gives a number as its text, so that a long id
 * is never rounded. One parser reads all lines, and the depth shows whether each was whole. */
#include "formats/formats.h"
#include "io/encoding.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { MAX_DEPTH = 128 };

typedef enum { FIELD_MISSING, FIELD_NULL, FIELD_TEXT, FIELD_HALF_PAIR, FIELD_OTHER } field_kind;

/* The search of a line for one field of the key. */
typedef struct {
    /* What is left of the field's name inside each open object, and one level deeper for the value
     * that comes next. NULL is off the path, and "" is the field's own place. With "user.id", the
     * line's object has "user.id", the object under "user" has "id", and the value under that "".
     */
    const char *paths[MAX_DEPTH + 2];
    const char *found_paths[MAX_DEPTH + 2]; /* as they were at the value that was found */
    field_kind found;
    siftkv_buffer text;
} field_search;

typedef struct {
    record_reader *reader;
    yajl_handle parser;
    piece line;
    size_t depth;
    bool saw_object;
    size_t name_end; /* where in the line the latest name ended */
    field_search *fields, *fields_end;
} json_reader;

#define JQ_WARNING " (jq before 1.7 rounds numbers of more than 15 digits)"

/* yajl's callbacks return nonzero to go on. */
static int goes_on(outcome result)
{
    return result != FAILED;
}

static outcome refuse_non_object(const json_reader *json)
{
    record_reader *reader = json->reader;
    const siftkv_slice text = without_spaces((siftkv_slice){json->line.text, json->line.size});
    if (json->saw_object) {
        return REFUSE(reader,
                      "more follows the object on its line; for one object a line, %s" JQ_WARNING,
                      input_pipe_advice(reader->source, "jq -c .").text);
    }
    if (*(const char *)text.data == '[') {
        return REFUSE(reader, "expected a JSON object, not %s; if this is an array, %s" JQ_WARNING,
                      quoted(text).text, input_pipe_advice(reader->source, "jq -c '.[]'").text);
    }
    return REFUSE(reader, "expected a JSON object, not %s", quoted(text).text);
}

static bool is_wanted(const json_reader *json, const field_search *field)
{
    const char *path = field->paths[json->depth + 1];
    return path != NULL && *path == '\0';
}

static outcome take_value(json_reader *json, field_kind kind, const char *text, size_t size)
{
    if (json->depth == 0) {
        return refuse_non_object(json);
    }
    for (field_search *field = json->fields; field < json->fields_end; field++) {
        if (is_wanted(json, field)) {
            memcpy(field->found_paths, field->paths, (json->depth + 2) * sizeof field->paths[0]);
            field->found = kind;
            field->text.size = 0;
            RETURN_IF_FAILED(buffer_append(&field->text, text, size));
        }
    }
    return DONE;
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
    for (const field_search *field = json->fields; field < json->fields_end; field++) {
        if (is_wanted(json, field) && json->depth > 0 &&
            has_half_a_pair(json->line.text + json->name_end,
                            json->line.text + yajl_get_bytes_consumed(json->parser))) {
            return goes_on(take_value(json, FIELD_HALF_PAIR, "", 0));
        }
    }
    return goes_on(take_value(json, FIELD_TEXT, (const char *)text, size));
}

/* A name may hold dots itself, so "user.id" also finds {"user.id": 7}. */
static const char *path_after(const char *path, const unsigned char *name, size_t size)
{
    const bool matches = path != NULL && *path != '\0' && strlen(path) >= size &&
                         memcmp(path, name, size) == 0 && (path[size] == '\0' || path[size] == '.');
    return matches ? path + size + (path[size] == '.') : NULL;
}

static int on_name(void *context, const unsigned char *name, size_t size)
{
    json_reader *json = context;
    const size_t depth = json->depth;
    for (field_search *field = json->fields; field < json->fields_end; field++) {
        field->paths[depth + 1] = path_after(field->paths[depth], name, size);
        if (field->paths[depth + 1] == NULL) {
            continue;
        }
        json->name_end = yajl_get_bytes_consumed(json->parser);
        /* Of two fields with one name the last counts, as in jq. So what was found anywhere
         * under an earlier one is gone, whatever this one holds. */
        if (memcmp(field->found_paths, field->paths, (depth + 2) * sizeof field->paths[0]) == 0) {
            field->found = FIELD_MISSING;
        }
    }
    return true;
}

static outcome descend(json_reader *json, bool into_object)
{
    if (json->depth == MAX_DEPTH) {
        return REFUSE(json->reader, "the record is nested deeper than the limit of %d", MAX_DEPTH);
    }
    json->depth++;
    for (field_search *field = json->fields; field < json->fields_end; field++) {
        field->paths[json->depth] = into_object ? field->paths[json->depth] : NULL;
        field->paths[json->depth + 1] = NULL;
    }
    return DONE;
}

static int on_object(void *context)
{
    json_reader *json = context;
    const bool is_record = json->depth == 0 && !json->saw_object;
    json->saw_object |= is_record;
    return (is_record || goes_on(take_value(json, FIELD_OTHER, "", 0))) &&
           goes_on(descend(json, true));
}

static int on_array(void *context)
{
    return goes_on(take_value(context, FIELD_OTHER, "", 0)) && goes_on(descend(context, false));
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
    size_t cause_size = strcspn(cause, "\n");
    cause_size -= cause_size > 0 && cause[cause_size - 1] == '.';
    const size_t offset = yajl_get_bytes_consumed(json->parser), lead_size = 12;
    const size_t start = offset > lead_size && offset <= json->line.size ? offset - lead_size : 0;
    refuse_record(json->reader, "this is not JSON, at byte %zu, near %s: %.*s", offset,
                  quoted((siftkv_slice){json->line.text + start, json->line.size - start}).text,
                  (int)cause_size, cause);
    yajl_free_error(json->parser, error);
    return FAILED;
}

static outcome parse_line(json_reader *json, const piece *line)
{
    json->line = *line;
    json->saw_object = false;
    for (size_t i = 0; json->fields + i < json->fields_end; i++) {
        json->fields[i].paths[1] = json->reader->options->key_parts[i];
        json->fields[i].found = FIELD_MISSING;
    }
    const yajl_status status = yajl_parse(json->parser, (const uint8_t *)line->text, line->size);
    if (status != yajl_status_ok) {
        return status == yajl_status_error ? refuse_syntax(json) : FAILED;
    }
    if (json->depth > 0) {
        return REFUSE(json->reader,
                      "the object is cut short; if it goes on in the next line, %s" JQ_WARNING,
                      input_pipe_advice(json->reader->source, "jq -c .").text);
    }
    /* yajl holds back a last token that may be incomplete. A line end finishes or refutes it. */
    const yajl_status ended = yajl_parse(json->parser, (const uint8_t *)"\n", 1);
    if (ended == yajl_status_client_canceled) {
        return FAILED;
    }
    return ended == yajl_status_ok && json->saw_object ? DONE : refuse_non_object(json);
}

static phrase field_name(const json_reader *json, const field_search *field)
{
    return quoted(siftkv_text(json->reader->options->key_parts[field - json->fields]));
}

static outcome add_line(json_reader *json, const piece *line)
{
    static const char *const states[] = {[FIELD_MISSING] = "is missing",
                                         [FIELD_NULL] = "is null",
                                         [FIELD_TEXT] = "is empty",
                                         [FIELD_HALF_PAIR] = "holds half of a surrogate pair",
                                         [FIELD_OTHER] = "is neither a string nor a number"};
    record_reader *reader = json->reader;
    siftkv_slice parts[MAX_KEY_PART_COUNT], *part = parts;
    const field_search *empty = NULL;
    for (const field_search *field = json->fields; field < json->fields_end; field++, part++) {
        if (field->found == FIELD_OTHER || field->found == FIELD_HALF_PAIR) {
            return REFUSE(reader, "the field %s %s", field_name(json, field).text,
                          states[field->found]);
        }
        *part = field->found == FIELD_TEXT ? without_padding(reader, buffer_slice(&field->text))
                                           : siftkv_text("");
        empty = empty == NULL && part->size == 0 ? field : empty;
    }
    const outcome kept = empty == NULL
                             ? DONE
                             : judge_empty_key(reader, "the field %s %s",
                                               field_name(json, empty).text, states[empty->found]);
    const siftkv_slice text = {line->text, line->size};
    return kept == DONE
               ? add_record_with_key(reader, (record){.value = text, .text = text}, parts, "")
               : kept;
}

static outcome read_line(json_reader *json, piece *line)
{
    RETURN_IF_FAILED(gather_line(json->reader, line));
    if (without_spaces((siftkv_slice){line->text, line->size}).size == 0 ||
        is_comment_line(json->reader, line)) {
        return DONE;
    }
    json->reader->may_be_comment = json->reader->options->comment == NULL && line->text[0] == '#';
    RETURN_IF_FAILED(parse_line(json, line));
    return add_line(json, line);
}

/* yajl cannot go on after an error, so each bad line that is skipped takes a new parser. */
static outcome renew_parser(json_reader *json)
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
    if (json->parser != NULL) {
        yajl_free(json->parser);
    }
    json->depth = 0;
    json->parser = yajl_alloc(&callbacks, NULL, json);
    if (json->parser == NULL) {
        return FAIL("out of memory");
    }
    yajl_config(json->parser, yajl_allow_multiple_values, 1);
    return DONE;
}

static outcome read_objects(json_reader *json)
{
    record_reader *reader = json->reader;
    reader->may_skip = true;
    RETURN_IF_FAILED(renew_parser(json));
    outcome more;
    for (piece line; (more = input_next(reader->source, &line)) == DONE;) {
        if (read_line(json, &line) == FAILED) {
            RETURN_IF_FAILED(step_over_bad_record(reader));
            RETURN_IF_FAILED(renew_parser(json));
        }
    }
    return more == FAILED ? FAILED : DONE;
}

outcome read_jsonl(record_reader *reader)
{
    field_search fields[MAX_KEY_PART_COUNT] = {0};
    json_reader json = {
        .reader = reader, .fields = fields, .fields_end = fields + reader->options->key_part_count};
    const outcome result = read_objects(&json);
    if (json.parser != NULL) {
        yajl_free(json.parser);
    }
    for (field_search *field = fields; field < json.fields_end; field++) {
        free(field->text.data);
    }
    return result;
}
