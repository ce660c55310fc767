#include "bench/harness/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_COLUMN_WIDTH = 7, MAX_CELLS = 24 };

typedef struct {
    char *row, *metric;
    const char *entrant;
    double *values;
    size_t count;
} series;

typedef struct {
    const char *row, *entrant, *text;
} label;

static series *all_series;
static label *labels;
static size_t series_count, label_count;
static FILE *output;

static series *find_series(const char *row, const char *entrant, const char *metric)
{
    for (size_t i = 0; i < series_count; i++) {
        series *const one = &all_series[i];
        if (strcmp(one->row, row) == 0 && strcmp(one->entrant, entrant) == 0 &&
            strcmp(one->metric, metric) == 0) {
            return one;
        }
    }
    return NULL;
}

void results_record(const char *name, const char *metric, double value)
{
    const size_t row_size = strcspn(name, "/");
    char *const row = text_of("%s", name);
    row[row_size] = '\0';
    const char *const entrant = row + row_size + 1;
    series *one = find_series(row, entrant, metric);
    if (one == NULL) {
        all_series = make_room(all_series, series_count, sizeof *all_series);
        one = &all_series[series_count++];
        *one = (series){.row = row, .entrant = entrant, .metric = text_of("%s", metric)};
    } else {
        free(row);
    }
    one->values = make_room(one->values, one->count, sizeof *one->values);
    one->values[one->count++] = value;
    sort_doubles(one->values, one->count);
}

void results_label(const char *row, const char *entrant, const char *text)
{
    labels = make_room(labels, label_count, sizeof *labels);
    labels[label_count++] = (label){row, entrant, text};
}

static double median(const series *one)
{
    return quantile(one->values, one->count, 0.5);
}

double result(const char *row, const char *entrant, const char *metric)
{
    const series *const one = find_series(row, entrant, metric);
    return one == NULL ? (double)NAN : median(one);
}

void results_print_to(FILE *stream)
{
    output = stream;
}

/* Line 0 holds the headings, and column 0 the entrants. An empty cell is NULL. */
typedef struct {
    char *cells[MAX_CELLS][MAX_CELLS];
    size_t line_count, column_count;
} table;

static size_t one_more(size_t *count)
{
    if (*count == MAX_CELLS) {
        die("a table is too large");
    }
    return (*count)++;
}

static char **line_of(table *shown, const char *entrant)
{
    for (size_t i = 1; i < shown->line_count; i++) {
        if (strcmp(shown->cells[i][0], entrant) == 0) {
            return shown->cells[i];
        }
    }
    char **const line = shown->cells[one_more(&shown->line_count)];
    line[0] = text_of("%s", entrant);
    return line;
}

static bool belongs_to(const series *one, const column *wanted)
{
    return strcmp(one->row, wanted->row) == 0 && strcmp(one->metric, wanted->metric) == 0;
}

static const series *baseline_of(const column *wanted)
{
    if (strcmp(wanted->heading, FASTEST_PEER) != 0) {
        return find_series(wanted->row, wanted->heading, wanted->metric);
    }
    const series *fastest = NULL;
    for (size_t i = 0; i < series_count; i++) {
        const series *const one = &all_series[i];
        if (belongs_to(one, wanted) && strncmp(one->entrant, "siftkv", strlen("siftkv")) != 0 &&
            (fastest == NULL || median(one) < median(fastest))) {
            fastest = one;
        }
    }
    return fastest;
}

static char *ratio_text(double ratio)
{
    return text_of("%.*f", ratio < 0.1 ? 3 : ratio < 10 ? 2 : ratio < 100 ? 1 : 0, ratio);
}

static void add_column(table *shown, const column *wanted)
{
    const series *const baseline = wanted->decimals == SPEED_UP ? baseline_of(wanted) : NULL;
    if (wanted->decimals == SPEED_UP && baseline == NULL) {
        return;
    }
    size_t place = 0;
    for (size_t i = 0; i < series_count; i++) {
        const series *const one = &all_series[i];
        if (!belongs_to(one, wanted)) {
            continue;
        }
        if (place == 0) {
            place = one_more(&shown->column_count);
            shown->cells[0][place] = baseline != NULL
                                         ? text_of("speed-up over %s", baseline->entrant)
                                         : text_of("%s", wanted->heading);
        }
        line_of(shown, one->entrant)[place] = baseline != NULL
                                                  ? ratio_text(median(baseline) / median(one))
                                                  : text_of("%.*f", wanted->decimals, median(one));
    }
}

static void print_rule(const table *shown, const int *widths)
{
    for (size_t place = 0; place < shown->column_count; place++) {
        fputc('|', output);
        for (int i = 0; i <= widths[place]; i++) {
            fputc('-', output);
        }
        fputc(place == 0 ? '-' : ':', output);
    }
    fputs("|\n", output);
}

/* Frees the cells. */
static void print_cells(const char *title, table *shown)
{
    if (shown->line_count == 1) {
        return;
    }
    int widths[MAX_CELLS] = {0};
    for (size_t line = 0; line < shown->line_count; line++) {
        for (size_t place = 0; place < shown->column_count; place++) {
            char **const cell = &shown->cells[line][place];
            *cell = *cell != NULL ? *cell : text_of("%*s", MIN_COLUMN_WIDTH, "");
            widths[place] = (int)larger((size_t)widths[place], strlen(*cell));
        }
    }
    fprintf(output, "\n%s\n\n", title);
    for (size_t line = 0; line < shown->line_count; line++) {
        for (size_t place = 0; place < shown->column_count; place++) {
            fprintf(output, place == 0 ? "| %-*s " : "| %*s ", widths[place],
                    shown->cells[line][place]);
            free(shown->cells[line][place]);
        }
        fputs("|\n", output);
        if (line == 0) {
            print_rule(shown, widths);
        }
    }
}

static bool shows_row(const column *columns, const char *row)
{
    while (columns->heading != NULL && strcmp(columns->row, row) != 0) {
        columns++;
    }
    return columns->heading != NULL;
}

/* Whether no earlier label of the table has this one's text, or its text and its entrant. */
static bool is_first(const column *columns, const label *one, bool of_entrant)
{
    for (const label *other = labels; other < one; other++) {
        if (strcmp(other->text, one->text) == 0 && shows_row(columns, other->row) &&
            (!of_entrant || strcmp(other->entrant, one->entrant) == 0)) {
            return false;
        }
    }
    return shows_row(columns, one->row);
}

/* A label says how a store was set up, and only the measurement tells whether it came to that. */
static void label_stores_without_files(const column *columns)
{
    for (size_t i = label_count; i-- > 0;) {
        const label one = labels[i];
        if (shows_row(columns, one.row) && result(one.row, one.entrant, "runs") == 0) {
            results_label(one.row, one.entrant,
                          "every key is still in the write buffer, so no file's filter was asked; "
                          "the suites lookups and compacted write files at any size");
        }
    }
}

/* A line for each distinct label, with the entrants that have it. */
static void print_labels(const column *columns)
{
    label_stores_without_files(columns);
    const char *start = "\n- ";
    for (size_t i = 0; i < label_count; i++) {
        if (!is_first(columns, &labels[i], false)) {
            continue;
        }
        for (size_t j = i; j < label_count; j++) {
            if (strcmp(labels[j].text, labels[i].text) == 0 &&
                is_first(columns, &labels[j], true)) {
                fprintf(output, "%s%s", j == i ? start : ", ", labels[j].entrant);
            }
        }
        fprintf(output, ": %s\n", labels[i].text);
        start = "- ";
    }
    fflush(output);
}

static table table_of(const column *columns)
{
    table shown = {.line_count = 1, .column_count = 1};
    for (; columns->heading != NULL; columns++) {
        add_column(&shown, columns);
    }
    return shown;
}

void print_table(const char *title, const column *columns)
{
    table shown = table_of(columns);
    print_cells(title, &shown);
    print_labels(columns);
}

void print_table_sideways(const char *title, const column *lines)
{
    const table upright = table_of(lines);
    table shown = {.line_count = upright.column_count, .column_count = upright.line_count};
    for (size_t line = 0; line < shown.line_count; line++) {
        for (size_t place = 0; place < shown.column_count; place++) {
            shown.cells[line][place] = upright.cells[place][line];
        }
    }
    print_cells(title, &shown);
    print_labels(lines);
}
