#include "formats/domains.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { MAX_LABEL_SIZE = 63 };

siftkv_slice without_final_dot(siftkv_slice name)
{
    name.size -= name.size > 0 && ((const char *)name.data)[name.size - 1] == '.';
    return name;
}

siftkv_slice fold_domain(siftkv_slice name, char *folded)
{
    const char *text = name.data;
    for (size_t i = 0; i < name.size; i++) {
        folded[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    }
    return (siftkv_slice){folded, name.size};
}

/* The bytes of the character at `text` if a label may hold it, or else 0. */
static size_t letter_size(const char *text, size_t available)
{
    if ((uint8_t)*text < 0x80) {
        return isalnum((uint8_t)*text) || *text == '-' || *text == '_';
    }
    wchar_t character = 0;
    const size_t size = mbrtowc(&character, text, available, &(mbstate_t){0});
    return size <= available && iswalnum((wint_t)character) ? size : 0;
}

bool is_domain(siftkv_slice name)
{
    name = without_final_dot(name);
    const char *text = name.data;
    if (name.size == 0 || name.size > MAX_DOMAIN_SIZE || text[0] == '-') {
        return false;
    }
    size_t label_size = 0;
    bool only_digits = true;
    for (size_t i = 0, size = 1; i < name.size; i += size) {
        const bool ends_label = text[i] == '.' && label_size > 0;
        size = ends_label ? 1 : letter_size(text + i, name.size - i);
        label_size = ends_label ? 0 : label_size + 1;
        only_digits = ends_label || (only_digits && isdigit((uint8_t)text[i]));
        if (size == 0 || label_size > MAX_LABEL_SIZE) {
            return false;
        }
    }
    return !only_digits;
}

siftkv_slice take_word(siftkv_slice *text)
{
    const char *start = text->data, *end = start + text->size;
    while (start < end && isspace((uint8_t)*start)) {
        start++;
    }
    const char *stop = start;
    while (stop < end && !isspace((uint8_t)*stop)) {
        stop++;
    }
    *text = (siftkv_slice){stop, (size_t)(end - stop)};
    return (siftkv_slice){start, (size_t)(stop - start)};
}

static bool is_address(siftkv_slice word)
{
    char text[2 * INET6_ADDRSTRLEN] = {0};
    struct in6_addr address;
    if (word.size >= sizeof text) {
        return false;
    }
    memcpy(text, word.data, word.size);
    text[strcspn(text, "%")] = '\0'; /* fe80::1%lo0 */
    /* Some lists shorten 0.0.0.0 to 0. */
    return strcmp(text, "0") == 0 || inet_pton(AF_INET, text, &address) == 1 ||
           inet_pton(AF_INET6, text, &address) == 1;
}

/* A lone word could be anything, such as "Forbidden", so here each name needs a dot. */
static bool are_dotted_domains(siftkv_slice words)
{
    for (siftkv_slice word; (word = take_word(&words)).size > 0;) {
        if (!is_domain(word) || memchr(word.data, '.', word.size - 1) == NULL) {
            return false;
        }
    }
    return true;
}

/* a.example##.banner hides part of a page, and does not block the site. */
static bool is_cosmetic_rule(siftkv_slice word)
{
    const char *end = (const char *)word.data + word.size;
    const char *mark = memchr(word.data, '#', word.size);
    if (mark == NULL || mark == word.data) {
        return false;
    }
    do {
        mark++;
    } while (mark < end && *mark != '\0' && strchr("@?$%", *mark) != NULL);
    return mark < end && *mark == '#';
}

hosts_line_kind classify_hosts_line(siftkv_slice line, siftkv_slice *names)
{
    siftkv_slice rest = line;
    if (is_cosmetic_rule(take_word(&rest))) {
        return HOSTS_OTHER;
    }
    const char *comment = memchr(line.data, '#', line.size);
    line.size = comment != NULL ? (size_t)(comment - (const char *)line.data) : line.size;
    rest = line;
    const siftkv_slice first = take_word(&rest);
    const char *text = first.data;
    if (first.size == 0 || text[0] == '!' ||
        (first.size >= 8 && memcmp(text, "[Adblock", 8) == 0)) {
        return HOSTS_NOTHING;
    }
    *names = rest;
    const bool alone = take_word(&rest).size == 0;
    if (!alone && is_address(first)) {
        return HOSTS_ADDRESS;
    }
    if (first.size > 3 && memcmp(text, "||", 2) == 0 && text[first.size - 1] == '^') {
        *names = (siftkv_slice){text + 2, first.size - 3};
        return alone && is_domain(*names) ? HOSTS_RULE : HOSTS_OTHER;
    }
    *names = line;
    return are_dotted_domains(line) ? HOSTS_PLAIN : HOSTS_OTHER;
}
