#include "command.h"

#include "suggestion.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t command_option_count(const command *described)
{
    size_t count = 0;
    while (count < MAX_OPTION_COUNT && described->options[count].name != NULL) {
        count++;
    }
    return count;
}

/* MAX_OPTION_COUNT if there is none. Names are never abbreviated, as getopt_long would allow,
 * because a script that did so would break when a later version added an option. */
static size_t find_option(const command *chosen, const char *name, size_t name_size)
{
    for (size_t i = 0; i < command_option_count(chosen); i++) {
        const char *known = chosen->options[i].name;
        if (strlen(known) == name_size && memcmp(known, name, name_size) == 0) {
            return i;
        }
    }
    return MAX_OPTION_COUNT;
}

static size_t find_choice(const option_spec *option, const char *value)
{
    size_t position = 0;
    while (option->choices[position] != NULL && strcmp(option->choices[position], value) != 0) {
        position++;
    }
    return position;
}

static outcome refuse_option(const command *chosen, const char *word)
{
    const char *name = word + strspn(word, "-");
    suggestion nearest = suggestion_for((siftkv_slice){name, strcspn(name, "=")});
    for (size_t i = 0; i < command_option_count(chosen); i++) {
        suggestion_consider(&nearest, chosen->options[i].name);
    }
    phrase shown = quoted(siftkv_text(word));
    if (nearest.word != NULL) {
        return FAIL("%s has no option %s; did you mean --%s?", chosen->name, shown.text,
                    nearest.word);
    }
    return FAIL("%s has no option %s; see 'siftkv %s --help', or put -- before it if it is data",
                chosen->name, shown.text, chosen->name);
}

static outcome check_choice(const option_spec *option, const char *value)
{
    if (option->choices == NULL || option->choices[find_choice(option, value)] != NULL) {
        return DONE;
    }
    phrase list = {{0}};
    for (const char *const *choice = option->choices; *choice != NULL; choice++) {
        size_t size = strlen(list.text);
        const char *joint = choice[1] == NULL ? " or " : ", ";
        snprintf(list.text + size, sizeof list.text - size, "%s%s", size > 0 ? joint : "", *choice);
    }
    return FAIL("--%s takes %s, not %s", option->name, list.text, quoted(siftkv_text(value)).text);
}

static void warn_of_repeat(const command *chosen, const char *name, const char *earlier,
                           const char *later)
{
    char plural[64];
    snprintf(plural, sizeof plural, "%ss", name);
    const bool has_plural = find_option(chosen, plural, strlen(plural)) < MAX_OPTION_COUNT;
    note("warning: --%s is given as %s and as %s, and only the last counts%s%s%s", name,
         quoted(siftkv_text(earlier)).text, quoted(siftkv_text(later)).text,
         has_plural ? "; --" : "", has_plural ? plural : "",
         has_plural ? " A,B makes one key of both" : "");
}

/* Takes the option at `words[*position]`, and the word after it if that is its value. */
static outcome take_option(arguments *given, int word_count, char **words, int *position)
{
    char *word = words[*position];
    char *equals = strchr(word, '=');
    size_t found = find_option(given->command, word + 2, strcspn(word + 2, "="));
    if (word[1] != '-' || found == MAX_OPTION_COUNT) {
        return refuse_option(given->command, word);
    }
    const option_spec *option = &given->command->options[found];
    if (option->value == NULL) {
        given->values[found] = word;
        return equals == NULL ? DONE : FAIL("--%s takes no value", option->name);
    }
    if (equals == NULL && *position + 1 == word_count) {
        return FAIL("--%s needs a value", option->name);
    }
    const char *earlier = given->values[found];
    given->values[found] = equals != NULL ? equals + 1 : words[++*position];
    if (earlier != NULL && strcmp(earlier, given->values[found]) != 0) {
        warn_of_repeat(given->command, option->name, earlier, given->values[found]);
    }
    return check_choice(option, given->values[found]);
}

static bool takes_operand(const command *chosen, size_t position)
{
    for (size_t i = 0; i < MAX_OPERAND_COUNT && chosen->operands[i] != NULL; i++) {
        if (i == position || strstr(chosen->operands[i], "...") != NULL) {
            return true;
        }
    }
    return false;
}

static outcome check_complete(const arguments *given, size_t operand_count)
{
    const command *chosen = given->command;
    for (size_t i = 0; i < MAX_OPERAND_COUNT && chosen->operands[i] != NULL; i++) {
        if (i >= operand_count && chosen->operands[i][0] != '[') {
            return FAIL("%s needs %s; see 'siftkv %s --help'", chosen->name, chosen->operands[i],
                        chosen->name);
        }
    }
    for (size_t i = 0; i < command_option_count(chosen); i++) {
        if (given->values[i] == NULL && chosen->options[i].required) {
            return FAIL("%s needs --%s; see 'siftkv %s --help'", chosen->name,
                        chosen->options[i].name, chosen->name);
        }
    }
    return DONE;
}

outcome parse_arguments(const command *chosen, int word_count, char **words, arguments *given)
{
    *given = (arguments){.command = chosen, .operands = words};
    size_t operand_count = 0;
    bool options_ended = false;
    for (int i = 1; i < word_count; i++) {
        if (options_ended || words[i][0] != '-' || words[i][1] == '\0') {
            if (!takes_operand(chosen, operand_count)) {
                return FAIL("%s is one argument too many; see 'siftkv %s --help'",
                            quoted(siftkv_text(words[i])).text, chosen->name);
            }
            given->operands[operand_count++] = words[i];
        } else if (strcmp(words[i], "--") == 0) {
            options_ended = true;
        } else if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0) {
            given->wants_help = true;
            return DONE;
        } else {
            RETURN_IF_FAILED(take_option(given, word_count, words, &i));
        }
    }
    given->operands[operand_count] = NULL;
    return check_complete(given, operand_count);
}

char *option_text(const arguments *given, const char *name)
{
    size_t found = find_option(given->command, name, strlen(name));
    return found < MAX_OPTION_COUNT ? given->values[found] : NULL;
}

bool option_given(const arguments *given, const char *name)
{
    return option_text(given, name) != NULL;
}

size_t option_choice(const arguments *given, const char *name)
{
    size_t found = find_option(given->command, name, strlen(name));
    if (found == MAX_OPTION_COUNT || given->values[found] == NULL) {
        return 0;
    }
    return find_choice(&given->command->options[found], given->values[found]);
}

outcome option_integer(const arguments *given, const char *name, uint64_t lowest, uint64_t highest,
                       uint64_t *number)
{
    const char *text = option_text(given, name);
    if (text == NULL) {
        return DONE;
    }
    char *end;
    errno = 0;
    uint64_t parsed = strtoull(text, &end, 10);
    if (!isdigit((uint8_t)*text) || *end != '\0' || errno != 0) {
        return FAIL("--%s takes a whole number, not %s", name, quoted(siftkv_text(text)).text);
    }
    if (parsed < lowest || parsed > highest) {
        return FAIL("--%s must be at %s %s", name, parsed < lowest ? "least" : "most",
                    grouped(parsed < lowest ? lowest : highest).text);
    }
    *number = parsed;
    return DONE;
}

outcome option_real(const arguments *given, const char *name, double *number)
{
    const char *text = option_text(given, name);
    if (text == NULL) {
        return DONE;
    }
    char *end;
    double parsed = strtod(text, &end);
    if (end == text || *end != '\0' || !isfinite(parsed)) {
        return FAIL("--%s takes a number, not %s", name, quoted(siftkv_text(text)).text);
    }
    *number = parsed;
    return DONE;
}

outcome option_duration(const arguments *given, const char *name, uint64_t *milliseconds)
{
    static const struct {
        const char *name;
        uint64_t milliseconds;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};
    /* Far more than anyone means, and far less than overflows when the present is added. */
    const uint64_t longest_days = 365000, longest = longest_days * 86400000;
    const char *text = option_text(given, name);
    if (text == NULL) {
        return DONE;
    }
    char *unit;
    const uint64_t count = strtoull(text, &unit, 10);
    const phrase shown = quoted(siftkv_text(text));
    for (size_t i = 0; isdigit((uint8_t)*text) && i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) != 0) {
            continue;
        }
        if (count == 0) {
            return FAIL("--%s must be longer than zero, not %s", name, shown.text);
        }
        if (count > longest / units[i].milliseconds) {
            return FAIL("--%s must be at most %" PRIu64 "d, not %s", name, longest_days,
                        shown.text);
        }
        *milliseconds = count * units[i].milliseconds;
        return DONE;
    }
    return FAIL(
        "--%s takes a whole number above zero and its unit, such as 500ms, 90s, 15m, 24h or "
        "7d, not %s",
        name, shown.text);
}
