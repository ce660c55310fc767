#include "formats/guess.h"

#include "formats/domains.h"
#include "formats/reader.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>

enum { SAMPLED_ROW_COUNT = 8, SAMPLED_BYTES = 512 };

/* Takes the next line that is not blank off the front of `head`. False if there is none. */
static bool take_line(siftkv_slice *head, piece *line)
{
    *line = (piece){.text = head->data, .size = head->size};
    while (line->size > 0 &&
           (isspace((uint8_t)*line->text) || starts_with(line, BYTE_ORDER_MARK))) {
        const size_t size = isspace((uint8_t)*line->text) ? 1 : strlen(BYTE_ORDER_MARK);
        line->text += size;
        line->size -= size;
    }
    size_t size = 0;
    while (size < line->size && line->text[size] != '\n' && line->text[size] != '\r') {
        size++;
    }
    *head = (siftkv_slice){line->text + size, line->size - size};
    line->size = size;
    return size > 0;
}

static bool contains(const piece *line, const char *text)
{
    return memmem(line->text, line->size, text, strlen(text)) != NULL;
}

const char *evident_format(const char *name, const piece *first)
{
    if (starts_with(first, "VERSION=3")) {
        return "mdb_dump's output; load it with --format mdb";
    }
    if (starts_with(first, "Keys in range: ") ||
        (starts_with(first, "0x") && (contains(first, " ==> 0x") || contains(first, " : 0x")))) {
        return "ldb's output; load it with --format ldb";
    }
    const size_t hash_size = counted_hash_size(first);
    if (hash_size % 2 == 1) {
        return "a range of hashes that lack their first digits, and their counts; pass --format "
               "csv "
               "--delimiter :";
    }
    if (hash_size > 0) {
        return "a list of hashes and counts; pass --format csv --delimiter : --hex";
    }
    if (fnmatch("*.csv?(.gz|.zst|.xz|.bz2|.lz4)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0) {
        return "a csv file; pass --format csv";
    }
    if (fnmatch("*.tsv?(.gz|.zst|.xz|.bz2|.lz4)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0) {
        return "a tsv file; pass --format tsv";
    }
    return NULL;
}

static bool has_hosts_line(siftkv_slice head)
{
    for (piece line; take_line(&head, &line);) {
        siftkv_slice names;
        const hosts_line_kind kind =
            classify_hosts_line((siftkv_slice){line.text, line.size}, &names);
        if (kind == HOSTS_RULE ||
            ((kind == HOSTS_BLOCKING || kind == HOSTS_ADDRESS) && is_domain(take_word(&names)))) {
            return true;
        }
    }
    return false;
}

static size_t count_unquoted(const piece *line, char delimiter)
{
    size_t count = 0;
    bool in_quotes = false;
    for (size_t i = 0; i < line->size; i++) {
        in_quotes ^= line->text[i] == '"';
        count += !in_quotes && line->text[i] == delimiter;
    }
    return count;
}

/* Whether the first lines all have the same number of fields, and several. */
static bool is_table(siftkv_slice head, char delimiter, size_t least_row_count)
{
    size_t row_count = 0, delimiter_count = 0;
    for (piece line; row_count < SAMPLED_ROW_COUNT && take_line(&head, &line); row_count++) {
        const size_t count = count_unquoted(&line, delimiter);
        if (count == 0 || (row_count > 0 && count != delimiter_count)) {
            return false;
        }
        delimiter_count = count;
    }
    return row_count >= least_row_count;
}

const char *likely_format(const char *name, siftkv_slice head, size_t least_row_count)
{
    siftkv_slice rest = head;
    piece first;
    if (!take_line(&rest, &first)) {
        return NULL;
    }
    const char *evident = evident_format(name, &first);
    if (evident != NULL) {
        return evident;
    }
    if (starts_with(&first, "{\"") || starts_with(&first, "{ \"")) {
        return "JSON lines; pass --format jsonl --key-field NAME";
    }
    if (has_hosts_line(head)) {
        return "a hosts file or a list of blocking rules; pass --format hosts";
    }
    if (is_table(head, '\t', least_row_count)) {
        return "a tsv file; pass --format tsv";
    }
    if (is_table(head, ';', least_row_count)) {
        return "a csv file; pass --format csv --delimiter ';'";
    }
    return is_table(head, ',', least_row_count) ? "a csv file; pass --format csv" : NULL;
}

/* By its tag, since a list of message ids starts with < too. */
static bool is_markup(const piece *first)
{
    static const char *const tags[] = {
        "<!doctype", "<?xml",  "<html", "<head", "<body", "<title", "<meta",   "<link",
        "<script",   "<style", "<div",  "<span", "<h1",   "<h2",    "<center", "<table",
        "<iframe",   "<pre",   "<p",    "<a",    "<b",    "<br",    "<font",   "<error",
    };
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        const size_t size = strlen(tags[i]);
        if (first->size >= size && strncasecmp(first->text, tags[i], size) == 0 &&
            (first->size == size || strchr(" \t/>", first->text[size]) != NULL)) {
            return true;
        }
    }
    return starts_with(first, "<!--");
}

/* Such as "404: Not Found", or {"message": "Not Found"}. */
static bool is_error_status(const piece *line)
{
    char text[64] = {0};
    memcpy(text, line->text, line->size < sizeof text ? line->size : 0);
    return fnmatch("[45][0-9][0-9]?(:) [A-Za-z]*", text, FNM_EXTMATCH) == 0 ||
           starts_with(line, "{\"error") || starts_with(line, "{\"message\"");
}

/* Text in an old encoding is not UTF-8, and a log may have control characters. Packed bytes have
 * both faults. */
bool looks_binary(siftkv_slice head)
{
    const char *text = head.data;
    const size_t size = head.size < SAMPLED_BYTES ? head.size : SAMPLED_BYTES;
    bool has_control = false;
    for (size_t i = 0; i < size; i++) {
        has_control |= iscntrl((uint8_t)text[i]) && strchr("\t\n\v\f\r\032\033", text[i]) == NULL;
    }
    return memchr(text, '\0', size) != NULL ||
           (has_control && mbsnrtowcs(NULL, &text, size, 0, &(mbstate_t){0}) == (size_t)-1);
}

const char *likely_web_page(siftkv_slice head)
{
    piece first, second;
    if (!take_line(&head, &first)) {
        return NULL;
    }
    if (is_markup(&first) || starts_with(&first, "HTTP/")) {
        return "an HTML page or a server's reply";
    }
    return is_error_status(&first) && !take_line(&head, &second) ? "a server's error message"
                                                                 : NULL;
}
