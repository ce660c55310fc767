#include "bench/harness/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_COLUMN_WIDTH = 7, MAX_COLUMNS = 16, MAX_LINES = 32 };

typedef struct {
    char *row, *metric;
    const char *entrant;
    double *values;
    size_t count;
} series;

static series *all_series;
static size_t series_count;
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

double result(const char *row, const char *entrant, const char *metric)
{
    const series *const one = find_series(row, entrant, metric);
    return one == NULL ? (double)NAN : quantile(one->values, one->count, 0.5);
}

void results_print_to(FILE *stream)
{
    output = stream;
}

typedef struct {
    column columns[MAX_COLUMNS];
    const char *entrants[MAX_LINES];
    size_t column_count, line_count;
    int name_width;
} table;

static void add_line(table *shown, const char *entrant)
{
    for (size_t i = 0; i < shown->line_count; i++) {
        if (strcmp(shown->entrants[i], entrant) == 0) {
            return;
        }
    }
    if (shown->line_count == MAX_LINES) {
        die("a table has too many lines");
    }
    shown->entrants[shown->line_count++] = entrant;
    shown->name_width = (int)larger((size_t)shown->name_width, strlen(entrant));
}

static void add_column(table *shown, const column *wanted)
{
    if (shown->column_count == MAX_COLUMNS) {
        die("a table has too many columns");
    }
    bool has_figures = false;
    for (size_t i = 0; i < series_count; i++) {
        const series *const one = &all_series[i];
        if (strcmp(one->row, wanted->row) == 0 && strcmp(one->metric, wanted->metric) == 0) {
            add_line(shown, one->entrant);
            has_figures = true;
        }
    }
    if (has_figures) {
        shown->columns[shown->column_count++] = *wanted;
    }
}

static int column_width(const column *shown)
{
    return (int)larger(strlen(shown->heading), MIN_COLUMN_WIDTH);
}

static void print_rule(int width, const char *end)
{
    for (int i = 0; i <= width; i++) {
        fputc('-', output);
    }
    fputs(end, output);
}

static void print_heading(const table *shown)
{
    fprintf(output, "| %*s |", shown->name_width, "");
    for (size_t i = 0; i < shown->column_count; i++) {
        fprintf(output, " %*s |", column_width(&shown->columns[i]), shown->columns[i].heading);
    }
    fputs("\n|", output);
    print_rule(shown->name_width, "-|");
    for (size_t i = 0; i < shown->column_count; i++) {
        print_rule(column_width(&shown->columns[i]), ":|");
    }
    fputc('\n', output);
}

static void print_line(const table *shown, const char *entrant)
{
    fprintf(output, "| %-*s |", shown->name_width, entrant);
    for (size_t i = 0; i < shown->column_count; i++) {
        const column *const cell = &shown->columns[i];
        const double value = result(cell->row, entrant, cell->metric);
        if (isnan(value)) {
            fprintf(output, " %*s |", column_width(cell), "");
        } else {
            fprintf(output, " %*.*f |", column_width(cell), cell->decimals, value);
        }
    }
    fputc('\n', output);
}

void print_table(const char *title, const column *columns)
{
    table shown = {0};
    for (; columns->heading != NULL; columns++) {
        add_column(&shown, columns);
    }
    if (shown.line_count == 0) {
        return;
    }
    fprintf(output, "\n%s\n\n", title);
    print_heading(&shown);
    for (size_t i = 0; i < shown.line_count; i++) {
        print_line(&shown, shown.entrants[i]);
    }
    fputc('\n', output);
}

static void print_figure(const char *what, double figure)
{
    fprintf(output, "- %s: %.*f", what, figure < 0.1 ? 4 : 2, figure);
}

void print_ratio(const char *what, double ratio)
{
    if (!isnan(ratio)) {
        print_figure(what, ratio);
        fputc('\n', output);
    }
}

void print_target(const char *what, double figure, bound kind, double target)
{
    static const char *const words[] = {"at least", "at most", "above", "below"};
    const bool met[] = {figure >= target, figure <= target, figure > target, target > figure};
    if (!isnan(figure)) {
        print_figure(what, figure);
        fprintf(output, " (target %s %g: %s)\n", words[kind], target, met[kind] ? "met" : "missed");
    }
}
