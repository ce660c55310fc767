/* The siftkv command: finds the command that the first words name, and runs it. */
#include "commands.h"
#include "help.h"
#include "io/output.h"
#include "io/progress.h"
#include "io/signals.h"
#include "store.h"
#include "suggestion.h"

#include <fcntl.h>
#include <locale.h>
#include <siftkv/siftkv.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static const command *find_command(const char *name)
{
    const command *const *each = commands;
    while (*each != NULL && strcmp((*each)->name, name) != 0) {
        each++;
    }
    return *each;
}

/* Whether `word` is the first of some command's two words. */
static bool is_group(const char *word)
{
    size_t size = strlen(word);
    for (const command *const *each = commands; *each != NULL; each++) {
        if (strncmp((*each)->name, word, size) == 0 && (*each)->name[size] == ' ') {
            return true;
        }
    }
    return false;
}

static outcome refuse_command(const char *name)
{
    suggestion nearest = suggestion_for(siftkv_text(name));
    for (const command *const *each = commands; *each != NULL; each++) {
        suggestion_consider(&nearest, (*each)->name);
    }
    suggestion_consider(&nearest, "filter");
    suggestion_consider(&nearest, "--version");
    suggestion_consider(&nearest, "--help");
    phrase shown = quoted(siftkv_text(name));
    return nearest.word != NULL
               ? FAIL("%s is not a command; did you mean '%s'?", shown.text, nearest.word)
               : FAIL("%s is not a command; see 'siftkv --help'", shown.text);
}

static outcome run_command(const char *name, int word_count, char **words, bool wants_help)
{
    const command *chosen = find_command(name);
    if (chosen == NULL) {
        return refuse_command(name);
    }
    arguments given = {.wants_help = wants_help};
    if (!wants_help) {
        RETURN_IF_FAILED(parse_arguments(chosen, word_count, words, &given));
    }
    if (given.wants_help) {
        print_help(chosen);
        return DONE;
    }
    return chosen->run != NULL ? chosen->run(&given)
                               : with_store(&given, chosen->use, chosen->work);
}

static outcome dispatch(int word_count, char **words)
{
    if (word_count > 0 && strcmp(words[0], "--version") == 0) {
        print("siftkv %s (filter probe: %s)\n", siftkv_version(), siftkv_probe_path());
        return DONE;
    }
    bool wants_help = word_count > 0 && is_help(words[0]);
    if (wants_help) {
        word_count--, words++;
    }
    phrase group = {{0}};
    if (word_count > 0 && is_group(words[0])) {
        snprintf(group.text, sizeof group.text, "%s ", words[0]);
        word_count--, words++;
    }
    if (word_count == 0 && !wants_help) {
        return FAIL("a command is needed; see 'siftkv %s--help'", group.text);
    }
    if (word_count == 0 || is_help(words[0])) {
        print_overview(group.text);
        return DONE;
    }
    char name[2 * sizeof group];
    snprintf(name, sizeof name, "%s%s", group.text, words[0]);
    return run_command(name, word_count, words, wants_help);
}

/* A store's file must never get the number of a closed standard stream, or we would print into it.
 * Opening the stand-in the wrong way round keeps every use of the stream an error. */
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    setvbuf(stderr, NULL, _IOLBF, 0); /* one write for each message */
    setlocale(LC_CTYPE, "C.UTF-8");   /* so that output does not depend on the environment */
    signals_catch();

    outcome result = dispatch(argc - 1, argv + 1);
    progress_erase();
    if (output_flush() == FAILED) {
        result = FAILED;
    }
    signals_deliver();
    return (int)result;
}
