/* A blocklist of IPv4 and IPv6 ranges, such as 192.0.2.0/24. A key is a prefix length and a
 * network, so checking an address is one batch of lookups, one for each length in use, and nearly
 * all of them miss. A running check picks up each new load.
 *
 *     blocklist load STORE < ranges.txt
 *     blocklist check STORE < addresses.txt
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <siftkv/siftkv.h>

enum { ADDRESS_SIZE = 16, ADDRESS_BITS = 128, IPV4_BITS = 32, LENGTH_COUNT = ADDRESS_BITS + 1 };

/* IPv4 lies within ::ffff:0:0/96. */
typedef struct {
    uint8_t length;
    uint8_t network[ADDRESS_SIZE];
} range;

/* Its value has a byte for each prefix length, set if the list uses that length. */
static const siftkv_slice lengths_key = {"lengths", 7};

static void require(siftkv_status status)
{
    if (status < 0) {
        fprintf(stderr, "blocklist: %s\n", siftkv_last_error());
        exit(EXIT_FAILURE);
    }
}

static range widen(range narrow, size_t length)
{
    narrow.length = (uint8_t)length;
    if (length < ADDRESS_BITS) {
        narrow.network[length / 8] &= (uint8_t)(0xFF00 >> length % 8);
        memset(narrow.network + length / 8 + 1, 0, ADDRESS_SIZE - length / 8 - 1);
    }
    return narrow;
}

static bool parse_range(const char *text, range *parsed)
{
    char address[INET6_ADDRSTRLEN + 1];
    const size_t address_size = strcspn(text, "/");
    snprintf(address, sizeof address, "%.*s", (int)address_size, text);
    *parsed = (range){.network = {[10] = 0xFF, [11] = 0xFF}};
    const bool is_ipv4 = inet_pton(AF_INET, address, parsed->network + 12) == 1;
    const size_t bits = is_ipv4 ? IPV4_BITS : ADDRESS_BITS;
    const char *const digits = text[address_size] ? text + address_size + 1 : NULL;
    const size_t length = digits ? strtoul(digits, NULL, 10) : bits;
    if ((!is_ipv4 && inet_pton(AF_INET6, address, parsed->network) != 1) || length > bits ||
        (digits && (!*digits || digits[strspn(digits, "0123456789")]))) {
        fprintf(stderr, "blocklist: \"%s\" is not an address or a range\n", text);
        return false;
    }
    *parsed = widen(*parsed, ADDRESS_BITS - bits + length);
    return true;
}

/* The first word of the next line that is not blank or a comment, or NULL at the end. */
static const char *read_word(void)
{
    static char *line;
    static size_t capacity;
    while (getline(&line, &capacity, stdin) >= 0) {
        char *const word = line + strspn(line, " \t");
        word[strcspn(word, " \t\r\n#;")] = '\0';
        if (*word) {
            return word;
        }
    }
    return NULL;
}

static bool add_ranges(siftkv_loader *loader)
{
    uint8_t in_use[LENGTH_COUNT] = {0};
    for (const char *text; (text = read_word());) {
        range key;
        if (!parse_range(text, &key)) {
            return false;
        }
        in_use[key.length] = 1;
        require(siftkv_loader_add(loader, (siftkv_slice){&key, sizeof key}, siftkv_text(text)));
    }
    require(siftkv_loader_add(loader, lengths_key, (siftkv_slice){in_use, sizeof in_use}));
    return !ferror(stdin) && memchr(in_use, 1, sizeof in_use);
}

/* A download that is damaged or empty leaves the old list in force. */
static bool load(siftkv *db)
{
    siftkv_loader *loader = NULL;
    require(siftkv_loader_open(db, SIFTKV_LOAD_REPLACE, &loader));
    const bool is_sound = add_ranges(loader);
    if (is_sound) {
        require(siftkv_loader_commit(loader));
    } else {
        fputs("blocklist: no list was loaded\n", stderr);
    }
    siftkv_loader_close(loader);
    return is_sound;
}

/* Whether a range holds the address. If so, `value` is the narrowest, as the list wrote it. */
static bool find_range(siftkv *db, range address, siftkv_buffer *value)
{
    const siftkv_status status = siftkv_get(db, lengths_key, value);
    require(status);
    if (status == SIFTKV_NOT_FOUND || value->size != LENGTH_COUNT) {
        fputs("blocklist: this store holds no list\n", stderr);
        exit(EXIT_FAILURE);
    }
    range ranges[LENGTH_COUNT];
    siftkv_slice keys[LENGTH_COUNT];
    size_t count = 0;
    for (size_t length = address.length + 1U; length-- > 0;) {
        if (value->data[length]) {
            ranges[count] = widen(address, length);
            keys[count] = (siftkv_slice){&ranges[count], sizeof ranges[count]};
            count++;
        }
    }
    bool found[LENGTH_COUNT];
    require(siftkv_has_many(db, keys, count, found));
    const bool *const first = memchr(found, true, count);
    if (first) {
        require(siftkv_get(db, keys[first - found], value));
    }
    return first != NULL;
}

static bool check(siftkv *db)
{
    siftkv_buffer value = {0};
    const char *text = NULL;
    for (range address; (text = read_word()) && parse_range(text, &address);) {
        /* Between refreshes the handle sees one list. A busy server would refresh on a timer. */
        require(siftkv_refresh(db));
        if (find_range(db, address, &value)) {
            printf("%s blocked by %s\n", text, value.data);
        } else {
            printf("%s allowed\n", text);
        }
        fflush(stdout);
    }
    siftkv_buffer_free(&value);
    return text == NULL;
}

int main(int argument_count, char **arguments)
{
    const char *const verb = argument_count == 3 ? arguments[1] : "";
    const bool loads = strcmp(verb, "load") == 0;
    if (!loads && strcmp(verb, "check") != 0) {
        fputs("usage: blocklist load|check STORE < LINES\n", stderr);
        return EXIT_FAILURE;
    }
    siftkv *db = NULL;
    require(siftkv_open(arguments[2],
                        &(siftkv_options){sizeof(siftkv_options), .read_only = !loads}, &db));
    const bool ok = loads ? load(db) : check(db);
    require(siftkv_close(db));
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
