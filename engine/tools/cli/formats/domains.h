/* Domain names, and the lines of a blocklist that name them. */
#ifndef SIFTKV_CLI_DOMAINS_H
#define SIFTKV_CLI_DOMAINS_H

#include <siftkv/types.h>

enum { MAX_DOMAIN_SIZE = 253 };

/* Drops a final dot. */
siftkv_slice without_final_dot(siftkv_slice name);

/* Copies `name` to `folded` with ASCII letters in lower case, as DNS compares them. */
siftkv_slice fold_domain(siftkv_slice name, char *folded);

/* Labels of letters, digits, hyphens and underscores, within DNS's limits. Not an address. */
bool is_domain(siftkv_slice name);

/* Takes the next word off the front of `text`. It is empty if none is left. */
siftkv_slice take_word(siftkv_slice *text);

typedef enum {
    HOSTS_NOTHING, /* blank, or a comment */
    HOSTS_ADDRESS, /* 0.0.0.0 a.example b.example */
    HOSTS_RULE,    /* ||a.example^ */
    HOSTS_PLAIN,   /* a.example */
    HOSTS_OTHER
} hosts_line_kind;

/* Sets `names` to the words of the line that should be names. Only those of HOSTS_ADDRESS may still
 * fail is_domain. */
hosts_line_kind classify_hosts_line(siftkv_slice line, siftkv_slice *names);

#endif
