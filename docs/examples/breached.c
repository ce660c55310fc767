/* Checks passwords against a Have I Been Pwned download, whose lines are a SHA-1 in hexadecimal, a
 * colon and a count. Most new passwords are not in it, and those answers read no data block.
 *
 *     breached load STORE < pwnedpasswords.txt
 *     printf %s "$password" | sha1sum | breached check STORE
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <siftkv/siftkv.h>

enum { SHA1_SIZE = 20, SHA1_DIGITS = 2 * SHA1_SIZE, MAX_LINE_SIZE = 256 };

static void require(siftkv_status status)
{
    if (status < 0) {
        fprintf(stderr, "breached: %s\n", siftkv_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Keys are the 20 bytes and not their 40 digits: half the size, and free of letter case. */
static bool parse_sha1(const char *line, unsigned char sha1[SHA1_SIZE])
{
    if (strspn(line, "0123456789abcdefABCDEF") != SHA1_DIGITS) {
        return false;
    }
    for (size_t i = 0; i < SHA1_SIZE; i++) {
        const char pair[] = {line[2 * i], line[2 * i + 1], '\0'};
        sha1[i] = (unsigned char)strtoul(pair, NULL, 16);
    }
    return true;
}

/* Returns how many hashes it added, or 0 if the list is unsound. */
static size_t add_hashes(siftkv_loader *loader)
{
    size_t line_count = 0;
    for (char line[MAX_LINE_SIZE]; fgets(line, sizeof line, stdin);) {
        line_count++;
        unsigned char sha1[SHA1_SIZE];
        const char *const count = line + SHA1_DIGITS + 1;
        if (!parse_sha1(line, sha1) || line[SHA1_DIGITS] != ':' || !strspn(count, "0123456789")) {
            fprintf(stderr, "breached: line %zu is not SHA1:COUNT\n", line_count);
            return 0;
        }
        require(siftkv_loader_add(loader, (siftkv_slice){sha1, sizeof sha1},
                                  (siftkv_slice){count, strspn(count, "0123456789")}));
    }
    return ferror(stdin) ? 0 : line_count;
}

/* The new list replaces the old one at once, or not at all. */
static bool load(siftkv *db)
{
    siftkv_loader *loader = NULL;
    require(siftkv_loader_open(db, SIFTKV_LOAD_REPLACE, &loader));
    const bool is_sound = add_hashes(loader) > 0;
    if (is_sound) {
        require(siftkv_loader_commit(loader));
    } else {
        fputs("breached: no list was loaded\n", stderr);
    }
    siftkv_loader_close(loader);
    return is_sound;
}

static bool check(siftkv *db)
{
    siftkv_buffer count = {0};
    bool is_sound = true;
    for (char line[MAX_LINE_SIZE]; fgets(line, sizeof line, stdin);) {
        unsigned char sha1[SHA1_SIZE];
        is_sound = parse_sha1(line, sha1);
        if (!is_sound) {
            fputs("breached: a line does not start with a SHA-1\n", stderr);
            break;
        }
        const siftkv_status status = siftkv_get(db, (siftkv_slice){sha1, sizeof sha1}, &count);
        require(status); /* a failure must never pass for "not breached" */
        if (status == SIFTKV_OK) {
            printf("breached %s times\n", count.data);
        } else {
            puts("not in the list");
        }
    }
    siftkv_buffer_free(&count);
    return is_sound;
}

int main(int argument_count, char **arguments)
{
    siftkv_options options = SIFTKV_OPTIONS_INIT;
    options.read_only = argument_count == 3 && strcmp(arguments[1], "check") == 0;
    if (argument_count != 3 || (!options.read_only && strcmp(arguments[1], "load") != 0)) {
        fputs("usage: breached load|check STORE < LINES\n", stderr);
        return EXIT_FAILURE;
    }
    siftkv *db = NULL;
    require(siftkv_open(arguments[2], &options, &db));
    const bool ok = options.read_only ? check(db) : load(db);
    require(siftkv_close(db));
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
