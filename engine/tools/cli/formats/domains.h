/* Domain names, and the lines of a blocklist that name them. */
#ifndef SIFTKV_CLI_DOMAINS_H
#define SIFTKV_CLI_DOMAINS_H

#include <siftkv/types.h>

/* DNS allows 253 bytes of Punycode, which spends at least one on each character of up to four. */
enum { MAX_DOMAIN_LENGTH = 253, MAX_DOMAIN_SIZE = 4 * MAX_DOMAIN_LENGTH };

/* Drops a final dot. */
siftkv_slice without_final_dot(siftkv_slice name);

/* Copies `name` to `folded` with ASCII letters in lower case, as DNS compares them. */
siftkv_slice fold_domain(siftkv_slice name, char *folded);

/* Labels in any script, with digits, hyphens and underscores, within DNS's limits. Not an address.
 */
bool is_domain(siftkv_slice name);

/* Whether a dot stands before the last character, so that it is no top-level domain. */
bool has_inner_dot(siftkv_slice name);

/* Drops the "*." with which a rule says that it includes subdomains. */
siftkv_slice without_wildcard(siftkv_slice name);

/* Takes the next word off the front of `text`. It is empty if none is left. */
siftkv_slice take_word(siftkv_slice *text);

typedef enum {
    HOSTS_NOTHING,  /* blank, or a comment */
    HOSTS_BLOCKING, /* 0.0.0.0 a.example b.example, or after :: or a loopback address */
    HOSTS_ADDRESS,  /* 192.0.2.1 a.example nas */
    HOSTS_RULE,     /* ||a.example^ */
    HOSTS_PLAIN,    /* a.example, or *.a.example */
    HOSTS_OTHER
} hosts_line_kind;

/* Sets `names` to the words of the line that should be names, each perhaps with a wildcard. Only
 * those after an address may still fail is_domain. */
hosts_line_kind classify_hosts_line(siftkv_slice line, siftkv_slice *names);

/* What kind of list has such a line of HOSTS_OTHER, to follow "look like"; or NULL. */
const char *syntax_of_rule(siftkv_slice line);

#endif
