/* Run by the build: prints the man page, from the same descriptions as --help. */
#include "commands.h"
#include "help.h"
#include "io/output.h"

static const char opening[] =
    ".TH SIFTKV 1 \"\" \"siftkv " SIFTKV_VERSION "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "siftkv \\- load, query and look after a key-value store with fast, exact misses\n"
    ".SH SYNOPSIS\n"
    ".B siftkv\n.I COMMAND\n.RI [ ARGUMENTS ]\n.br\n"
    ".B siftkv\n.RI [ COMMAND ]\n.B \\-\\-help\n.br\n"
    ".B siftkv \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "A store is a directory of sorted files, each with a Bloom filter, so that most lookups of\n"
    "absent keys read nothing. It has any number of readers, and either one writer or any number\n"
    "that share it; see \\-\\-shared. Commands that only read never create or change a store.\n"
    ".PP\n"
    "Data goes to standard output, and messages to standard error. A missing FILE, or \\-, is\n"
    "standard input. Options may come anywhere; after \\-\\- every word is an operand.\n"
    ".PP\n"
    "A line keeps its bytes, but for the line end (LF or CRLF) and byte-order marks at its start.\n"
    "Empty lines are skipped. A key holds up to 65,535 bytes, and a value up to 256 MiB.\n"
    "A JSON line, and a record that may be printed, holds up to 64 MiB.\n"
    ".PP\n"
    "Input in gzip, zstd, xz, bzip2 or lz4 is unpacked, and fails if it is cut short or damaged.\n"
    "A DURATION is a whole number and its unit: 500ms, 90s, 15m, 24h or 7d.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nFound, or done.\n"
    ".TP\n1\nNothing was found.\n"
    ".TP\n2\nA failure, which a message names.\n"
    ".PP\n"
    "On SIGINT, SIGTERM, SIGHUP or a closed pipe, the command drops unfinished work, closes the\n"
    "store and then dies of that signal. That also ends a wait for another process.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B NO_COLOR\nIf set and not empty, output to a terminal has no colors.\n"
    ".TP\n.B TERM\nIf it is dumb, there are no colors and no progress bar.\n"
    ".SH SEE ALSO\n"
    ".BR grep (1),\n.BR mdb_dump (1),\n.BR mdb_load (1)\n";

/* Prints text so that roff shows it as it is, and examples can be copied. A line end inside it
 * becomes `line_break`. */
static void print_roff(const char *text, const char *line_break)
{
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['"'] = "\\(dq", ['`'] = "\\(ga"};
    print_text("\\&");
    for (; *text != '\0'; text++) {
        if (*text == '\n') {
            print("%s\\&", text[1] != '\0' ? line_break : "");
        } else if (escapes[(uint8_t)*text] != NULL) {
            print_text(escapes[(uint8_t)*text]);
        } else {
            print_bytes((siftkv_slice){text, 1});
        }
    }
}

static void print_section(const command *described)
{
    print_text(".SS siftkv ");
    print_roff(described->name, "");
    print_roff(synopsis(described).text, "");
    print_text("\n");
    print_roff(described->summary, "");
    print_text(".\n");
    print_roff(described->description != NULL ? described->description : "", "\n.PP\n");
    for (size_t i = 0; i < command_option_count(described); i++) {
        print_text("\n.TP\n.B ");
        print_roff(option_usage(&described->options[i]).text, "");
        print_text("\n");
        print_roff(described->options[i].help, "\n");
    }
    print_text("\n.PP\n.EX\n");
    for (size_t i = 0; i < MAX_EXAMPLE_COUNT && described->examples[i] != NULL; i++) {
        print_roff(described->examples[i], "\n");
        print_text("\n");
    }
    print_text(".EE\n");
}

int main(void)
{
    print_text(opening);
    for (const command *const *each = commands; *each != NULL; each++) {
        print_section(*each);
    }
    print_text(closing);
    return (int)output_flush();
}
