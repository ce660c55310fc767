/* Blocklists of domains in their three usual forms, which may be mixed. */
#include "formats/domains.h"
#include "formats/formats.h"

#include <string.h>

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

static void count_skipped(record_reader *reader)
{
    if (reader->counts.skipped_count++ == 0) {
        reader->counts.first_skipped_line = reader->source->line_number;
    }
}

static outcome read_rule(record_reader *reader, siftkv_slice text)
{
    siftkv_slice names;
    const hosts_line_kind kind = classify_hosts_line(without_comment(reader, text), &names);
    if (kind == HOSTS_OTHER) {
        count_skipped(reader);
    }
    if (kind == HOSTS_OTHER || kind == HOSTS_NOTHING) {
        return DONE;
    }
    record next = {.text = text};
    for (siftkv_slice name; (name = take_word(&names)).size > 0;) {
        char folded[MAX_DOMAIN_SIZE];
        if (!is_domain(name)) {
            if (!is_local_name(name)) {
                count_skipped(reader);
            }
            continue;
        }
        next.key = fold_domain(without_final_dot(name), folded);
        if (!is_local_name(next.key)) {
            RETURN_IF_FAILED(add_record(reader, next));
            next.continues = true;
        }
    }
    return DONE;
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
        while (line.size > 0) {
            RETURN_IF_FAILED(read_rule(reader, take_rule(&line)));
        }
    }
    return more == FAILED ? FAILED : DONE;
}
