#include "formats/domains.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <wchar.h>

enum { MAX_LABEL_LENGTH = 63 };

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

bool has_inner_dot(siftkv_slice name)
{
    return name.size > 0 && memchr(name.data, '.', name.size - 1) != NULL;
}

static bool begins(siftkv_slice text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

siftkv_slice without_wildcard(siftkv_slice name)
{
    return begins(name, "*.") ? (siftkv_slice){(const char *)name.data + 2, name.size - 2} : name;
}

/* Many scripts need characters that are no letters, such as vowel signs and joiners, and some
 * registries allow emoji. So all pass but the blanks and punctuation that stray into lists. */
static bool may_be_in_label(wchar_t character)
{
    static const struct {
        wchar_t first, last;
    } strays[] = {
        {0x80, 0xb6},     {0xb8, 0xbf}, /* Latin-1's controls and signs, but Catalan's middle dot */
        {0x2000, 0x200b}, {0x200e, 0x206f}, /* general punctuation, but the two joiners */
        {0x3000, 0x3002}, {0xfeff, 0xff0f}, /* East Asian blanks and punctuation */
        {0xfffd, 0xfffd},                   /* what a failed conversion leaves */
    };
    for (size_t i = 0; i < sizeof strays / sizeof strays[0]; i++) {
        if (character >= strays[i].first && character <= strays[i].last) {
            return false;
        }
    }
    return true;
}

/* The bytes of the character at `text` if a label may hold it, or else 0. */
static size_t letter_size(const char *text, size_t available)
{
    if ((uint8_t)*text < 0x80) {
        return isalnum((uint8_t)*text) || *text == '-' || *text == '_';
    }
    wchar_t character = 0;
    const size_t size = mbrtowc(&character, text, available, &(mbstate_t){0});
    return size <= available && may_be_in_label(character) ? size : 0;
}

bool is_domain(siftkv_slice name)
{
    name = without_final_dot(name);
    const char *text = name.data;
    size_t length = 0, label_length = 0;
    bool only_digits = true;
    for (size_t i = 0, size = 1; i < name.size; i += size) {
        const bool ends_label = text[i] == '.' && label_length > 0;
        size = ends_label ? 1 : letter_size(text + i, name.size - i);
        label_length = ends_label ? 0 : label_length + 1;
        only_digits = ends_label || (only_digits && isdigit((uint8_t)text[i]));
        if (size == 0 || label_length > MAX_LABEL_LENGTH || ++length > MAX_DOMAIN_LENGTH) {
            return false;
        }
    }
    /* Hosts whose names start with a hyphen exist, but only below a domain. */
    return !only_digits && name.size <= MAX_DOMAIN_SIZE && (text[0] != '-' || has_inner_dot(name));
}

siftkv_slice take_word(siftkv_slice *text)
{
    const char *start = text->data, *end = start + text->size;
    while (start < end && isblank((uint8_t)*start)) {
        start++;
    }
    const char *stop = start;
    while (stop < end && !isblank((uint8_t)*stop)) {
        stop++;
    }
    *text = (siftkv_slice){stop, (size_t)(end - stop)};
    return (siftkv_slice){start, (size_t)(stop - start)};
}

/* HOSTS_BLOCKING or HOSTS_ADDRESS for a line that starts with this address, or else HOSTS_OTHER. */
static hosts_line_kind classify_address(siftkv_slice word)
{
    char text[2 * INET6_ADDRSTRLEN] = {0};
    if (word.size >= sizeof text || memchr(word.data, '\0', word.size) != NULL) {
        return HOSTS_OTHER;
    }
    memcpy(text, word.data, word.size);
    text[strcspn(text, "%")] = '\0'; /* fe80::1%lo0 */
    /* An IPv4 address is read into its IPv6 form. Some lists shorten 0.0.0.0 to 0. */
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    uint8_t *ipv4 = &address.s6_addr[12];
    if (strcmp(text, "0") != 0 && inet_pton(AF_INET, text, ipv4) != 1 &&
        inet_pton(AF_INET6, text, &address) != 1) {
        return HOSTS_OTHER;
    }
    const bool leads_nowhere =
        IN6_IS_ADDR_V4MAPPED(&address)
            ? ipv4[0] == IN_LOOPBACKNET || (ipv4[0] | ipv4[1] | ipv4[2] | ipv4[3]) == 0
            : IN6_IS_ADDR_UNSPECIFIED(&address) || IN6_IS_ADDR_LOOPBACK(&address);
    return leads_nowhere ? HOSTS_BLOCKING : HOSTS_ADDRESS;
}

/* Whether the start of `text` matches the shell pattern. */
static bool matches(siftkv_slice text, const char *pattern)
{
    char start[128] = {0};
    memcpy(start, text.data, text.size < sizeof start ? text.size : sizeof start - 1);
    return fnmatch(pattern, start, FNM_EXTMATCH) == 0;
}

/* A lone word could be anything, such as "Forbidden", so here each name needs a dot. In an Adblock
 * list, -ad.gif is a piece of a URL. */
static bool are_dotted_domains(siftkv_slice words)
{
    for (siftkv_slice word; (word = take_word(&words)).size > 0;) {
        if (!is_domain(without_wildcard(word)) || !has_inner_dot(word) ||
            (begins(word, "-") && matches(word, "*.@(gif|jpg|png|js|css|html|php)"))) {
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

static siftkv_slice without_remark(siftkv_slice line)
{
    const char *text = line.data;
    size_t size = 0;
    while (size < line.size && text[size] != '#' && text[size] != '!' && text[size] != ';') {
        size++;
    }
    return (siftkv_slice){text, size};
}

/* $important only ranks a rule above exceptions. Any other option narrows or changes it. */
static bool is_domain_rule(siftkv_slice word, siftkv_slice *name)
{
    const char *text = word.data, *mark = memchr(text, '^', word.size);
    if (mark == NULL) {
        return false;
    }
    const siftkv_slice options = {mark + 1, (size_t)(text + word.size - mark - 1)};
    *name = (siftkv_slice){text + strlen("||"), (size_t)(mark - text) - strlen("||")};
    const siftkv_slice domain = without_wildcard(*name);
    return is_domain(domain) && (domain.size == name->size || has_inner_dot(domain)) &&
           (options.size == 0 ||
            (options.size == strlen("$important") && begins(options, "$important")));
}

hosts_line_kind classify_hosts_line(siftkv_slice line, siftkv_slice *names)
{
    const siftkv_slice rule = without_remark(line);
    siftkv_slice rest = rule;
    const siftkv_slice first = take_word(&rest);
    if (first.size == 0 || begins(first, "[Adblock")) {
        return HOSTS_NOTHING;
    }
    if (is_cosmetic_rule(take_word(&line))) {
        return HOSTS_OTHER;
    }
    *names = rest;
    const bool alone = take_word(&rest).size == 0;
    const hosts_line_kind by_address = alone ? HOSTS_OTHER : classify_address(first);
    if (by_address != HOSTS_OTHER) {
        return by_address;
    }
    if (begins(first, "||")) {
        return alone && is_domain_rule(first, names) ? HOSTS_RULE : HOSTS_OTHER;
    }
    *names = rule;
    return are_dotted_domains(rule) ? HOSTS_PLAIN : HOSTS_OTHER;
}

const char *syntax_of_rule(siftkv_slice line)
{
    static const struct {
        const char *pattern, *name;
    } syntaxes[] = {
        {"@(address|server|local)=/*", "dnsmasq's syntax"},
        {"@(local-zone|local-data|server):*", "Unbound's syntax"},
        {"zone \"*", "BIND's syntax"},
        {"@($TTL*|*[[:blank:]]@(CNAME|SOA)[[:blank:]]*)", "a DNS zone file (RPZ)"},
        {"@(http|https)://*", "URLs"},
        {"@([|/]*|@@*|*#?([@?$])#*)", "Adblock rules for parts of sites"},
        {".[!.]*", "Squid's syntax, with a dot before each name"},
        {"+([0-9]).+([0-9]).+([0-9]).+([0-9])?(/*)", "IP addresses"},
        {"[0-9:]*[[:blank:]]+([!.])", "a hosts file whose names have no dots"},
    };
    for (size_t i = 0; i < sizeof syntaxes / sizeof syntaxes[0]; i++) {
        if (matches(line, syntaxes[i].pattern)) {
            return syntaxes[i].name;
        }
    }
    return NULL;
}
