#include "formats/table.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/c_locale.h"
#include "subpix/io.h"

enum { LONGEST_LINE = 16384, MOST_CELLS = 1024, LONGEST_NUMBER = 64, HEADER_REACH = 200 };

static const char SEPARATORS[] = "\t;, ";
static const char BLANKS[] = " \t";

typedef struct table {
    FILE *stream;
    const char *const *names;
    int wanted;
    unsigned traits;
    char listed[128]; /* the names, for messages */

    char separator;
    bool has_header;
    bool starts_with_hash;                  /* the header has a first cell of just that */
    int width, places[MOST_WANTED_COLUMNS]; /* a place is -1 for a column that is absent */
    int64_t rows;
    char decimal_mark;     /* 0 until a number has one */
    bool commas_are_marks; /* some number could not have thousands between them */
    int64_t line_number;   /* of `line` */
    char line[LONGEST_LINE], split_line[LONGEST_LINE];
    char comment[LONGEST_LINE]; /* the last before the numbers, without its # */
    char *cells[MOST_CELLS];
    int cell_count; /* up to the last that is not empty */
} table;

/* Takes any line ending, and gives SPX_EMPTY after the last line. */
static spx_status next_line(table *self) {
    size_t length = 0;
    int byte;
    self->line_number++;
    while ((byte = getc_unlocked(self->stream)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == 0)
            return FAIL(SPX_ERROR_INPUT, "this is UTF-16 or a workbook; save it as CSV in UTF-8");
        if (length == LONGEST_LINE - 1)
            return FAIL(SPX_ERROR_INPUT, "it is over %d bytes long", LONGEST_LINE - 1);
        self->line[length++] = (char)byte;
        if (self->line_number == 1 && length == 3 && memcmp(self->line, "\xEF\xBB\xBF", 3) == 0)
            length = 0;
    }
    self->line[length] = '\0';
    if (byte == '\r' && (byte = getc_unlocked(self->stream)) != '\n')
        ungetc(byte, self->stream);
    if (ferror(self->stream))
        return FAIL(SPX_ERROR_INPUT, "it cannot be read (%m)");
    return byte == EOF && length == 0 ? SPX_EMPTY : SPX_OK;
}

static char *trimmed(char *cell) {
    cell += strspn(cell, BLANKS);
    for (char *end = cell + strlen(cell); end > cell && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return cell;
}

/* A run of blanks is one separator. */
static void split(table *self, const char *line, char separator) {
    char *end = self->split_line;
    self->cell_count = 0;
    for (int count = 0; *line && count < MOST_CELLS; count++) {
        char *cell = end;
        bool quoted = false;
        line += strspn(line, separator == ' ' ? BLANKS : " ");
        for (; *line && (quoted || *line != separator); line++) {
            if (*line == '"')
                quoted = !quoted;
            else
                *end++ = *line;
        }
        *end++ = '\0';
        line += *line != '\0';
        self->cells[count] = trimmed(cell);
        self->cell_count = *self->cells[count] ? count + 1 : self->cell_count;
    }
}

/* A spreadsheet's errors, such as #N/A, #DIV/0! and #NAME?, start as a comment does. To pass over
 * one would drop a row in silence. */
static bool is_comment(const table *self) {
    const char *start = self->line + strspn(self->line, " \"");
    if (*start != '#')
        return false;
    const size_t word = strspn(start + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    const char after = start[1 + word];
    return word == 0 || (after != '!' && after != '?' && !memchr(start + 1, '/', word));
}

/* A column goes by the first of its names. */
static int name_length(const table *self, int column) {
    return (int)strcspn(self->names[column], "|");
}

static bool is_named(const char *names, const char *word, size_t length) {
    for (size_t own; *names; names += own + (names[own] == '|')) {
        own = strcspn(names, "|");
        if (own == length && strncasecmp(names, word, length) == 0)
            return true;
    }
    return false;
}

static bool may_be_absent(const table *self, int column) {
    return self->traits & OPTIONAL_COLUMN(column) ||
           (column == 0 && self->traits & FIRST_COUNTS_ROWS);
}

static int columns_present(const table *self) {
    int count = 0;
    for (int i = 0; i < self->wanted; i++)
        count += self->places[i] >= 0;
    return count;
}

/* NumPy writes its header as a comment. */
static bool is_header(table *self, char separator) {
    split(self, self->line + strspn(self->line, "# "), separator);
    for (int i = 0; i < self->wanted; i++) {
        int matches = 0;
        self->places[i] = -1;
        for (int place = 0; place < self->cell_count; place++) {
            if (is_named(self->names[i], self->cells[place], strlen(self->cells[place]))) {
                self->places[i] = place;
                matches++;
            }
        }
        if (matches > 1 || (matches == 0 && !may_be_absent(self, i)))
            return false;
    }
    return true;
}

static bool starts_number(const char *cell) {
    return isdigit((unsigned char)cell[strspn(cell, "+-.,")]);
}

/* Among blanks there must be no other word, or "positions x y" would be a header. */
static spx_status find_header(table *self) {
    for (spx_status status; self->line_number < HEADER_REACH;) {
        if ((status = next_line(self)) != SPX_OK)
            return status == SPX_EMPTY ? SPX_OK : status;
        for (const char *separator = SEPARATORS; *separator; separator++) {
            if (is_header(self, *separator) &&
                (*separator != ' ' || self->cell_count == columns_present(self))) {
                self->has_header = true;
                self->starts_with_hash = *self->line == '#' && !*self->cells[0];
                self->separator = *separator;
                self->width = self->cell_count;
                return SPX_OK;
            }
        }
    }
    return SPX_OK;
}

/* The wanted column that a word names, or -1. An x may stand for dx. */
static int column_named(const table *self, const char *word, size_t length) {
    for (int i = 0; i < self->wanted; i++) {
        const char *name = self->names[i] + (self->names[i][0] == 'd' && length == 1);
        if (is_named(name, word, length))
            return i;
    }
    return -1;
}

static bool means_pixels(const char *word, size_t length) {
    return (length == 2 && strncasecmp(word, "px", 2) == 0) ||
           (length >= 3 && strncasecmp(word, "pixels", length) == 0);
}

/* A comment above bare numbers may be a header whose names we do not know, such as "# row col". It
 * is taken for one if it has a cell for each column, or mentions the columns in another order. Then
 * it must name them in our order, and in no unit but pixels. */
static spx_status check_comment(table *self) {
    int next = 0;
    while (self->places[next] < 0)
        next++;
    const int end = next + self->width;
    bool has_other_words = false, is_in_order = true, has_cell_for_each = false;
    unsigned named = 0;
    for (const char *word = self->comment; *word;) {
        size_t length = 0;
        while (isalpha((unsigned char)word[length]))
            length++;
        const int column = length ? column_named(self, word, length) : -1;
        if (column >= 0 && !(named & 1U << column))
            is_in_order &= column == next++;
        named |= column >= 0 ? 1U << column : 0;
        has_other_words |= length && column < 0 && !means_pixels(word, length);
        word += MAX(length, 1);
    }
    for (const char *separator = SEPARATORS; *separator; separator++) {
        split(self, self->comment, *separator);
        has_cell_for_each |= self->cell_count == self->width;
    }
    const bool is_unknown = has_cell_for_each && has_other_words && self->width > 1;
    if (!is_unknown && (is_in_order || (!has_cell_for_each && next < end)))
        return SPX_OK;
    return FAIL(
        SPX_ERROR_INPUT,
        "'#%.60s' above it looks like a header, but its names are not ours (%s); rename the "
        "columns, or remove that line",
        self->comment, self->listed);
}

static bool is_value(const table *self, const char *cell) {
    return starts_number(cell) || (self->traits & GAPS_ALLOWED && strcasecmp(cell, "nan") == 0);
}

/* Without a header, the first line that is not empty must be the numbers alone. */
static spx_status take_bare_numbers(table *self) {
    self->line_number = 0;
    if (fseek(self->stream, 0, SEEK_SET) != 0)
        return FAIL(SPX_ERROR_INPUT, "a pipe needs a header that names %s", self->listed);
    spx_status status;
    while ((status = next_line(self)) == SPX_OK &&
           (is_comment(self) || !self->line[strspn(self->line, SEPARATORS)])) {
        if (is_comment(self) && self->line[strspn(self->line, "#-=*_ \t\",;")])
            snprintf(self->comment, sizeof self->comment, "%s", strchr(self->line, '#') + 1);
    }
    if (status != SPX_OK)
        return status;
    for (const char *separator = SEPARATORS; *separator; separator++) {
        split(self, self->line, *separator);
        /* A line is one cell only if no separator parts it. */
        if (self->cell_count == 1 && self->wanted > 1 && strpbrk(self->cells[0], SEPARATORS))
            continue;
        int first = 0;
        while (self->cell_count < self->wanted && may_be_absent(self, first))
            first++;
        bool fits = self->cell_count > 0 && first + self->cell_count <= self->wanted;
        for (int i = 0; fits && i < self->wanted; i++) {
            const bool is_present = i >= first && i < first + self->cell_count;
            self->places[i] = is_present ? i - first : -1;
            fits = is_present ? is_value(self, self->cells[i - first]) : may_be_absent(self, i);
        }
        if (fits && self->cell_count == 2 && *separator == ',' && !strpbrk(self->line, ". ") &&
            self->traits & (OPTIONAL_COLUMN(first) | OPTIONAL_COLUMN(first + 1)))
            return FAIL(SPX_ERROR_INPUT, "'%.60s' could be one number or two; add a header",
                        self->line);
        if (fits) {
            self->separator = *separator;
            self->width = self->cell_count;
            return check_comment(self);
        }
    }
    return FAIL(SPX_ERROR_INPUT, "no header names %s once each, and '%.60s' is not just %s",
                self->listed, self->line, self->wanted > 1 ? "those numbers" : "a number");
}

static bool could_be_thousands(const char *cell) {
    cell += strspn(cell, "+-");
    const char *comma = strchr(cell, ',');
    return *cell != '0' && comma > cell && comma - cell <= 3 && strlen(comma) == 4;
}

static spx_status heed_decimal_mark(table *self, const char *cell, char *copy) {
    char *mark = strpbrk(copy, ".,");
    if (!mark)
        return SPX_OK;
    if (strpbrk(mark + 1, ".,") || (self->decimal_mark && *mark != self->decimal_mark))
        return FAIL(SPX_ERROR_INPUT,
                    "with '%s' it is not clear which mark is the decimal one; write numbers with a "
                    "point, and nothing between thousands",
                    cell);
    if (*mark == ',' && self->width == 1 && !self->has_header)
        return FAIL(SPX_ERROR_INPUT, "'%s' could be one number or two; add a header that names %s",
                    cell, self->listed);
    self->decimal_mark = *mark;
    self->commas_are_marks |= *mark == ',' && !could_be_thousands(cell);
    *mark = '.';
    return SPX_OK;
}

static spx_status read_cell(table *self, int column, double *value) {
    const char *cell =
        self->places[column] < self->cell_count ? self->cells[self->places[column]] : "";
    *value = NAN;
    if (self->traits & GAPS_ALLOWED &&
        (!*cell || strcasecmp(cell, "nan") == 0 || strcmp(cell, "NA") == 0))
        return SPX_OK;
    if (!*cell)
        return FAIL(SPX_ERROR_INPUT, "%.*s is missing; give it, or remove the row",
                    name_length(self, column), self->names[column]);
    const size_t length = strlen(cell);
    if (length < LONGEST_NUMBER && strspn(cell, "0123456789+-.,eE") == length) {
        char copy[LONGEST_NUMBER], *end;
        TRY(heed_decimal_mark(self, cell, memcpy(copy, cell, length + 1)));
        *value = strtod(copy, &end);
        if (!*end && isfinite(*value))
            return SPX_OK;
    }
    return FAIL(SPX_ERROR_INPUT, "%.*s is '%.60s'; give a plain, finite number",
                name_length(self, column), self->names[column], cell);
}

/* Whether a line that starts with # is a row, whose first cell is a name such as #1. One number in
 * its place is enough, so that a row with a fault is not passed over. */
static bool is_named_row(const table *self) {
    bool has_number = false;
    for (int i = 0; i < self->wanted; i++) {
        const int place = self->places[i];
        if (place == 0)
            return false;
        has_number |= place > 0 && place < self->cell_count && starts_number(self->cells[place]);
    }
    return has_number && self->has_header && self->cell_count <= self->width;
}

static spx_status read_row(table *self, row_visitor *visit, void *context) {
    split(self, self->line, self->separator);
    if ((is_comment(self) && !is_named_row(self)) || !self->line[strspn(self->line, "\t;, \"")])
        return SPX_OK;
    if (is_comment(self) && self->line[strspn(self->line, " ")] == '#')
        return FAIL(SPX_ERROR_INPUT,
                    "'%.60s' could be a name or start a comment; put the name in quotes, or remove "
                    "the row",
                    self->cells[0]);
    if (self->starts_with_hash && self->cell_count == self->width - 1)
        return FAIL(SPX_ERROR_INPUT,
                    "it has a cell less than the header, whose # may or may not be a column; "
                    "remove the #, or fill the row");
    if (self->cell_count > self->width)
        return FAIL(SPX_ERROR_INPUT,
                    "it has %d cells, not %d; if its commas are decimal, put semicolons between "
                    "cells",
                    self->cell_count, self->width);
    double values[MOST_WANTED_COLUMNS];
    for (int column = 0; column < self->wanted; column++) {
        values[column] = self->traits & OPTIONAL_COLUMN(column) ? ABSENT : (double)self->rows;
        if (self->places[column] >= 0)
            TRY(read_cell(self, column, &values[column]));
    }
    self->rows++;
    return visit(context, values);
}

static spx_status read_rows(table *self, row_visitor *visit, void *context) {
    TRY(find_header(self));
    spx_status status = self->has_header ? next_line(self) : take_bare_numbers(self);
    for (; status == SPX_OK; status = next_line(self))
        TRY(read_row(self, visit, context));
    return status == SPX_EMPTY ? SPX_OK : status;
}

static spx_status read_file(table *self, const char *path, row_visitor *visit, void *context) {
    self->stream = fopen(path, "re");
    if (!self->stream)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m; check the name", path);
    const locale_t previous = enter_c_locale();
    const spx_status status = read_rows(self, visit, context);
    leave_c_locale(previous);
    fclose(self->stream);
    if (status != SPX_OK)
        return FAIL(status, "%s, line %lld: %s", path, (long long)self->line_number,
                    spx_last_error());
    if (self->decimal_mark == ',' && !self->commas_are_marks)
        return FAIL(SPX_ERROR_INPUT,
                    "%s: every comma has three digits after it, and so could be decimal or part "
                    "thousands; write numbers with a point",
                    path);
    return SPX_OK;
}

/* Lists the columns that a header must name. */
static void list_names(table *self) {
    int left = 0;
    for (int i = 0; i < self->wanted; i++)
        left += !(self->traits & OPTIONAL_COLUMN(i));
    for (int i = 0; i < self->wanted; i++) {
        if (self->traits & OPTIONAL_COLUMN(i))
            continue;
        const size_t used = strlen(self->listed);
        const char *after = left > 2 ? ", " : left == 2 ? " and " : "";
        snprintf(self->listed + used, sizeof self->listed - used, "%.*s%s", name_length(self, i),
                 self->names[i], after);
        left--;
    }
}

spx_status read_table(const char *path, const char *const *names, unsigned traits,
                      row_visitor *visit, void *context) {
    table *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->names = names;
    self->traits = traits;
    while (names[self->wanted])
        self->wanted++;
    list_names(self);
    const spx_status status = read_file(self, path, visit, context);
    free(self);
    return status;
}

typedef struct gathering {
    double *values;
    size_t width, count, capacity;
} gathering;

static spx_status gather_row(void *context, const double *values) {
    gathering *self = context;
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 64;
        double *grown = realloc(self->values, self->capacity * self->width * sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        self->values = grown;
    }
    memcpy(self->values + self->count++ * self->width, values, self->width * sizeof *values);
    return SPX_OK;
}

spx_status load_table(const char *path, const char *const *names, unsigned traits, double **values,
                      int64_t *rows) {
    gathering found = {0};
    while (names[found.width])
        found.width++;
    REQUIRE(found.width > 0 && found.width <= MOST_WANTED_COLUMNS);
    spx_status status = read_table(path, names, traits, gather_row, &found);
    if (status == SPX_OK && found.count == 0)
        status = FAIL(SPX_ERROR_INPUT, "%s has no rows of numbers", path);
    if (status != SPX_OK)
        free(found.values);
    *values = status == SPX_OK ? found.values : NULL;
    *rows = status == SPX_OK ? (int64_t)found.count : 0;
    return status;
}

spx_status spx_columns_load(const char *path, const char *const *names, double **values,
                            int64_t *rows) {
    REQUIRE(path && names && values && rows);
    return load_table(path, names, 0, values, rows);
}
