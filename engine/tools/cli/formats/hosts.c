/* Blocklists of domains in their three usual forms, which may be mixed. */
#include "formats/domains.h"
#include "formats/formats.h"

#include <stdio.h>
#include <string.h>

/* How many skipped rules are searched for a syntax that has a name. */
enum { SAMPLED_RULE_COUNT = 16 };

/* What hosts files say of the machine itself, which nobody means to block. */
static bool is_local_name(siftkv_slice name)
{
    static const char *const names[] = {
        "localhost",     "localhost.localdomain",
        "localhost4",    "localhost4.localdomain4",
        "localhost6",    "localhost6.localdomain6",
        "local",         "broadcasthost",
        "ip6-localhost", "ip6-loopback",
        "ip6-localnet",  "ip6-mcastprefix",
        "ip6-allnodes",  "ip6-allrouters",
        "ip6-allhosts",  "0.0.0.0",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strlen(names[i]) == name.size && memcmp(names[i], name.data, name.size) == 0) {
            return true;
        }
    }
    return false;
}

static void count_skipped(record_reader *reader, siftkv_slice rule)
{
    record_counts *counts = &reader->counts;
    fault_count *skipped = &counts->other_rules;
    rule = without_spaces(rule);
    if (skipped->count++ == 0) {
        skipped->first_line = reader->source->line_number;
        snprintf(skipped->first_cause, sizeof skipped->first_cause, "%s", quoted(rule).text);
    }
    if (counts->other_syntax == NULL && skipped->count <= SAMPLED_RULE_COUNT) {
        counts->other_syntax = syntax_of_rule(rule);
    }
}

/* After an address that blocks, a word without a dot is a slip or a remark. As a name it would
 * block a whole top-level domain. */
static bool is_key(hosts_line_kind kind, siftkv_slice name)
{
    return is_domain(name) && (kind != HOSTS_BLOCKING || has_inner_dot(name));
}

static outcome read_rule(record_reader *reader, siftkv_slice text)
{
    siftkv_slice names;
    const hosts_line_kind kind = classify_hosts_line(without_comment(reader, text), &names);
    if (kind == HOSTS_OTHER) {
        count_skipped(reader, text);
    }
    if (kind == HOSTS_OTHER || kind == HOSTS_NOTHING) {
        return DONE;
    }
    /* dedup remembers a batch at a time, and must not remember half of a line. */
    RETURN_IF_FAILED(reserve_batch_room(reader, (names.size + 1) / 2, names.size));
    record next = {.text = text};
    for (siftkv_slice word; (word = take_word(&names)).size > 0;) {
        char folded[MAX_DOMAIN_SIZE];
        const siftkv_slice name = without_wildcard(word);
        next.key = without_final_dot(name);
        next.key = next.key.size <= sizeof folded ? fold_domain(next.key, folded) : next.key;
        if (is_local_name(next.key)) {
            continue;
        }
        if (!is_key(kind, name)) {
            count_skipped(reader, text);
            continue;
        }
        RETURN_IF_FAILED(add_record(reader, next));
        next.continues = true;
    }
    return DONE;
}

/* One NUL is a bad byte in one rule. Packed bytes, and the zeros at the end of a download that
 * broke off, put several on a line. */
static bool is_binary(const piece *line)
{
    return memchr(line->text, '\0', line->size) != memrchr(line->text, '\0', line->size);
}

/* No name holds a CR or a byte-order mark, so inside a line either shows where lists were joined.
 * Takes the text up to the next one off the front of `line`. */
static siftkv_slice take_rule(piece *line)
{
    const char *start = line->text;
    while (line->size > 0 && line->text[0] != '\r' && !starts_with(line, BYTE_ORDER_MARK)) {
        line->text++, line->size--;
    }
    const siftkv_slice rule = {start, (size_t)(line->text - start)};
    const size_t joint_size = line->size == 0 ? 0 : line->text[0] == '\r' ? 1 : 3;
    line->text += joint_size;
    line->size -= joint_size;
    return rule;
}

outcome read_hosts(record_reader *reader)
{
    outcome more;
    for (piece line; (more = input_next(reader->source, &line)) == DONE;) {
        RETURN_IF_FAILED(gather_line(reader, &line));
        reader->counts.saw_binary_line |= reader->source->saw_nul && is_binary(&line);
        while (line.size > 0) {
            RETURN_IF_FAILED(read_rule(reader, take_rule(&line)));
        }
    }
    return more == FAILED ? FAILED : DONE;
}
