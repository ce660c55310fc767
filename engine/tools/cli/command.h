/* A command describes itself once. Parsing, --help, the man page and completion all follow from
 * that. To add one, define it in a file and name it in commands.h and commands.c. */
#ifndef SIFTKV_CLI_COMMAND_H
#define SIFTKV_CLI_COMMAND_H

#include "io/messages.h"

#include <siftkv/siftkv.h>

enum { MAX_OPERAND_COUNT = 3, MAX_OPTION_COUNT = 32, MAX_EXAMPLE_COUNT = 6 };

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* what help calls its value, such as "N"; NULL for a switch */
    const char *help;
    const char *const *choices; /* the only values allowed, ending in NULL; or NULL for any */
    bool required;
} option_spec;

typedef struct arguments arguments;

typedef enum {
    STORE_READ,   /* read-only, beside any writer */
    STORE_SIFT,   /* the same, to look up the keys of the file that the second operand names */
    STORE_WRITE,  /* the store must exist */
    STORE_CREATE, /* made if need be, and removed again if the work fails with nothing stored */
    STORE_OWN     /* the same, but it never joins writers that share unless --shared is given */
} store_use;

typedef outcome (*store_work_fn)(siftkv *db, const arguments *given);

typedef struct {
    const char *name;                        /* one word, or two as in "filter build" */
    const char *operands[MAX_OPERAND_COUNT]; /* optional ones last: "[FILE]" or "[FILE]..." */
    const char *summary;                     /* up to 60 characters, with no full stop */
    const char *description;                 /* paragraphs that end in \n; help wraps them */
    option_spec options[MAX_OPTION_COUNT];
    const char *examples[MAX_EXAMPLE_COUNT]; /* shell lines */

    /* Either `run`, or `work` on the store that the first operand names; see with_store. */
    outcome (*run)(const arguments *given);
    store_work_fn work;
    store_use use;
} command;

struct arguments {
    const command *command;
    char **operands; /* ending in NULL, which is thus an optional one that is left out */
    char *values[MAX_OPTION_COUNT]; /* read these through the calls below */
    bool wants_help;
};

size_t command_option_count(const command *described);

/* `words[0]` is the command's last word. The operands are gathered at the front of `words`. Checks
 * their number, the required options and the choices, unless help is wanted. */
outcome parse_arguments(const command *chosen, int word_count, char **words, arguments *given);

/* An option that the command does not have counts as not given. */
bool option_given(const arguments *given, const char *name);
char *option_text(const arguments *given, const char *name); /* or NULL */

/* The value's position among the option's choices, so 0 if it is not given. */
size_t option_choice(const arguments *given, const char *name);

/* These leave `*number` as it is if the option is not given. The bounds are inclusive. */
outcome option_integer(const arguments *given, const char *name, uint64_t lowest, uint64_t highest,
                       uint64_t *number);
outcome option_real(const arguments *given, const char *name, double *number); /* finite */

/* A whole number above zero and its unit: ms, s, m, h or d. */
outcome option_duration(const arguments *given, const char *name, uint64_t *milliseconds);

#endif
