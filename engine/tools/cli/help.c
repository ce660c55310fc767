#include "help.h"

#include "commands.h"
#include "io/output.h"

#include <stdio.h>
#include <string.h>

enum { HELP_WIDTH = 79, OPTION_HELP_COLUMN = 24 };

static void print_heading(const char *heading)
{
    print_style(STYLE_BOLD);
    print_text(heading);
    print_style(STYLE_PLAIN);
}

/* Prints one paragraph from column `indent`, where the cursor stands, and returns what follows. */
static const char *print_wrapped(const char *text, int indent)
{
    for (int column = indent; *text != '\0' && *text != '\n'; text += *text == ' ') {
        int size = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + size > HELP_WIDTH) {
            print("\n%*s", indent, "");
            column = indent;
        }
        print("%s%.*s", column > indent ? " " : "", size, text);
        column += (column > indent) + size;
        text += size;
    }
    print_text("\n");
    return text + (*text == '\n');
}

void print_overview(const char *prefix)
{
    print_heading("Usage:");
    print(" siftkv %sCOMMAND [ARGUMENTS]\n\n", prefix);
    if (*prefix == '\0') {
        print_text("A key-value store that answers \"not found\" exactly, at nearly the speed of "
                   "a\nBloom filter. A store is a directory.\n\n");
    }
    print_heading("Commands:\n");
    for (const command *const *each = commands; *each != NULL; each++) {
        if (strncmp((*each)->name, prefix, strlen(prefix)) == 0) {
            print("  %-14s %s\n", (*each)->name, (*each)->summary);
        }
    }
    if (*prefix == '\0') {
        print_heading("\nExamples:\n");
        print_text("  siftkv load blocked.db domains.txt\n"
                   "  siftkv has blocked.db visits.txt\n");
    }
    print("\nA missing FILE, or -, is standard input. Put -- before a key that starts with\n"
          "a dash. The exit status is 0 for found or done, 1 for nothing found and 2 for\n"
          "a failure. See also 'siftkv %sCOMMAND --help' and 'siftkv --version'.\n",
          prefix);
}

static void append(phrase *line, const char *prefix, const char *word)
{
    size_t size = strlen(line->text);
    snprintf(line->text + size, sizeof line->text - size, "%s%s", prefix, word);
}

phrase synopsis(const command *described)
{
    phrase line = {{0}};
    for (size_t i = 0; i < MAX_OPERAND_COUNT && described->operands[i] != NULL; i++) {
        append(&line, " ", described->operands[i]);
    }
    bool has_optional = false;
    for (size_t i = 0; i < command_option_count(described); i++) {
        const option_spec *option = &described->options[i];
        if (option->required) {
            append(&line, " --", option->name);
            append(&line, " ", option->value);
        }
        has_optional |= !option->required;
    }
    append(&line, "", has_optional ? " [OPTIONS]" : "");
    return line;
}

phrase option_usage(const option_spec *option)
{
    phrase usage = {{0}};
    append(&usage, "--", option->name);
    if (option->choices != NULL) {
        for (const char *const *choice = option->choices; *choice != NULL; choice++) {
            append(&usage, choice == option->choices ? " " : "|", *choice);
        }
    } else if (option->value != NULL) {
        append(&usage, " ", option->value);
    }
    return usage;
}

static void print_option(const option_spec *option)
{
    phrase usage = option_usage(option);
    if (strlen(usage.text) + 4 > OPTION_HELP_COLUMN) {
        print("  %s\n%*s", usage.text, OPTION_HELP_COLUMN, "");
    } else {
        print("  %-*s", OPTION_HELP_COLUMN - 2, usage.text);
    }
    print_wrapped(option->help, OPTION_HELP_COLUMN);
}

void print_help(const command *described)
{
    print_heading("Usage:");
    print(" siftkv %s%s\n\n%s.\n", described->name, synopsis(described).text, described->summary);
    for (const char *rest = described->description; rest != NULL && *rest != '\0';) {
        print_text("\n");
        rest = print_wrapped(rest, 0);
    }
    if (command_option_count(described) > 0) {
        print_heading("\nOptions:\n");
    }
    for (size_t i = 0; i < command_option_count(described); i++) {
        print_option(&described->options[i]);
    }
    print_heading("\nExamples:\n");
    for (size_t i = 0; i < MAX_EXAMPLE_COUNT && described->examples[i] != NULL; i++) {
        print("  %s\n", described->examples[i]);
    }
}
