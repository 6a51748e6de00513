/* Finds, parses, formats and checks options by their tables. */
#include "subpix/option.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/c_locale.h"
#include "base/common.h"

enum { LONGEST_NAME = 64, LONGEST_LIST = 64 };

static int folded(char letter) {
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

/* Levenshtein's distance, over the first LONGEST_NAME letters. */
static int edit_distance(const char *a, const char *b) {
    const int length = (int)strnlen(b, LONGEST_NAME);
    int row[LONGEST_NAME + 1] = {0};
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; a[i] && i < LONGEST_NAME; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            const int replaced = diagonal + (folded(a[i]) != folded(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

spx_status spx_option_find(const spx_settings *settings, const char *name,
                           const spx_option **option, void **values) {
    REQUIRE(settings && name && option && values);
    const char *nearest = "";
    int least = INT_MAX;
    for (; settings->options; settings++) {
        for (const spx_option *known = settings->options; known->name; known++) {
            const int distance = edit_distance(name, known->name);
            if (distance == 0) {
                *option = known;
                *values = settings->values;
                return SPX_OK;
            }
            if (distance < least) {
                least = distance;
                nearest = known->name;
            }
        }
    }
    return FAIL(SPX_ERROR_ARGUMENT, "'%s' is not an option; the nearest is '%s'", name, nearest);
}

/* The shortest text that reads back as `value`. */
static void format_real(double value, char *text, size_t capacity) {
    const locale_t previous = enter_c_locale();
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, capacity, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    leave_c_locale(previous);
}

static int real_count(const spx_option *option) {
    return option->type == SPX_OPTION_REALS ? MIN(option->capacity, LONGEST_LIST) : 1;
}

static void format_reals(const double *values, int count, char *text, size_t capacity) {
    int missing = 0;
    for (int i = 0; i < count; i++)
        missing += isnan(values[i]) != 0;
    if (missing == count) {
        snprintf(text, capacity, "none");
        return;
    }
    size_t used = 0;
    for (int i = 0; i < count; i++) {
        format_real(values[i], text + used, capacity - used);
        used += strlen(text + used);
        text[used++] = i + 1 < count ? ',' : '\0';
    }
}

static void join_choices(const spx_option *option, char *text, size_t capacity) {
    size_t used = 0;
    for (const char *const *choice = option->choices; *choice && used < capacity; choice++) {
        const char *separator = used == 0 ? "" : choice[1] ? ", " : " or ";
        used += (size_t)snprintf(text + used, capacity - used, "%s%s", separator, *choice);
    }
}

static spx_status refuse(const spx_option *option, const char *text) {
    char wanted[256] = "";
    switch (option->type) {
    case SPX_OPTION_SWITCH:
        snprintf(wanted, sizeof wanted, "true or false");
        break;
    case SPX_OPTION_INT:
        snprintf(wanted, sizeof wanted, "a whole number from %.0f to %.0f", option->min,
                 option->max);
        break;
    case SPX_OPTION_REAL:
        snprintf(wanted, sizeof wanted, "a number from %g to %g%s", option->min, option->max,
                 strchr(text, ',') ? ", with a decimal point" : "");
        break;
    case SPX_OPTION_INT_LIST:
        snprintf(wanted, sizeof wanted, "1 to %d whole numbers from %.0f to %.0f, between commas",
                 option->capacity, option->min, option->max);
        break;
    case SPX_OPTION_REALS:
        snprintf(wanted, sizeof wanted, "%d numbers from %g to %g, between commas",
                 option->capacity, option->min, option->max);
        break;
    case SPX_OPTION_CHOICE:
        join_choices(option, wanted, sizeof wanted);
        break;
    case SPX_OPTION_TEXT:
        snprintf(wanted, sizeof wanted, "at most %d bytes", option->capacity - 1);
        break;
    case SPX_OPTION_RANGE:
        snprintf(wanted, sizeof wanted, "FIRST:END, counted from 0, with END above FIRST");
        break;
    }
    return FAIL(SPX_ERROR_ARGUMENT, "%s cannot be '%.200s'; give %s", option->name, text, wanted);
}

static bool in_range(const spx_option *option, double value) {
    return value >= option->min && value <= option->max;
}

/* Reads a whole number in the option's range and the blanks around it. Returns what follows. */
static const char *read_int(const spx_option *option, const char *text, int *value) {
    char *end;
    const long long number = strtoll(text, &end, 10);
    if (end == text || !in_range(option, (double)number))
        return NULL;
    *value = (int)number;
    return end + strspn(end, " \t");
}

static bool parse_int(const spx_option *option, const char *text, int *field) {
    int value;
    const char *rest = read_int(option, text, &value);
    if (!rest || *rest)
        return false;
    *field = value;
    return true;
}

static bool is_none(const spx_option *option, const char *text) {
    return (option->traits & SPX_OPTION_OPTIONAL) && strcasecmp(text, "none") == 0;
}

static bool is_auto(const spx_option *option, const char *text) {
    return (option->traits & SPX_OPTION_AUTO) && strcasecmp(text, "auto") == 0;
}

static bool parse_reals(const spx_option *option, const char *text, double *field) {
    const int count = real_count(option);
    const bool none = is_none(option, text);
    double values[LONGEST_LIST];
    for (int i = 0; i < count; i++) {
        values[i] = NAN;
        if (none)
            continue;
        char *end;
        const locale_t previous = enter_c_locale();
        values[i] = strtod(text, &end);
        leave_c_locale(previous);
        const char *rest = end + strspn(end, " \t");
        if (end == text || *rest != (i + 1 < count ? ',' : '\0') || !in_range(option, values[i]))
            return false;
        text = rest + 1;
    }
    memcpy(field, values, (size_t)count * sizeof *field);
    return true;
}

static bool parse_list(const spx_option *option, const char *text, int *field) {
    int values[LONGEST_LIST] = {0};
    const int capacity = MIN(option->capacity, LONGEST_LIST);
    if (is_none(option, text)) {
        memset(field, 0, (size_t)capacity * sizeof *field);
        return true;
    }
    for (int count = 0; count < capacity; count++, text++) {
        text = read_int(option, text, &values[count]);
        if (text && !*text) {
            memcpy(field, values, (size_t)capacity * sizeof *field);
            return true;
        }
        if (!text || *text != ',')
            break;
    }
    return false;
}

static bool parse_range(const spx_option *option, const char *text, int *field) {
    int first = 0, end = -1;
    if (*text != ':')
        text = read_int(option, text, &first);
    if (!text || *text != ':')
        return false;
    if (text[1] && (!parse_int(option, text + 1, &end) || end <= first))
        return false;
    field[0] = first;
    field[1] = end;
    return true;
}

static int index_of(const char *const *words, const char *text) {
    for (int i = 0; words[i]; i++)
        if (strcasecmp(text, words[i]) == 0)
            return i;
    return -1;
}

static bool parse_field(const spx_option *option, const char *text, void *field) {
    static const char *const switches[] = {"false", "true", "no", "yes", "off",
                                           "on",    "0",    "1",  NULL};
    switch (option->type) {
    case SPX_OPTION_INT:
        if (is_none(option, text))
            *(int *)field = -1;
        return is_none(option, text) || parse_int(option, text, field);
    case SPX_OPTION_REAL:
        if (is_auto(option, text))
            *(double *)field = SPX_AUTO;
        return is_auto(option, text) || parse_reals(option, text, field);
    case SPX_OPTION_REALS:
        return parse_reals(option, text, field);
    case SPX_OPTION_INT_LIST:
        return parse_list(option, text, field);
    case SPX_OPTION_RANGE:
        return parse_range(option, text, field);
    case SPX_OPTION_TEXT:
        if (strlen(text) >= (size_t)option->capacity)
            return false;
        memcpy(field, text, strlen(text) + 1);
        return true;
    case SPX_OPTION_SWITCH:
    case SPX_OPTION_CHOICE: {
        const bool is_switch = option->type == SPX_OPTION_SWITCH;
        const int index = index_of(is_switch ? switches : option->choices, text);
        if (index >= 0)
            *(int *)field = is_switch ? index % 2 : index;
        return index >= 0;
    }
    }
    return false;
}

spx_status spx_option_parse(const spx_option *option, const char *text, void *values) {
    REQUIRE(option && text && values);
    if (!parse_field(option, text, (char *)values + option->offset))
        return refuse(option, text);
    return SPX_OK;
}

void spx_option_format(const spx_option *option, const void *values,
                       char text[SPX_OPTION_TEXT_SIZE]) {
    const size_t size = SPX_OPTION_TEXT_SIZE;
    const void *field = (const char *)values + option->offset;
    const int *numbers = field;
    text[0] = '\0';
    switch (option->type) {
    case SPX_OPTION_SWITCH:
        snprintf(text, size, "%s", *numbers ? "true" : "false");
        break;
    case SPX_OPTION_INT:
        snprintf(text, size, *numbers == -1 && option->traits & SPX_OPTION_OPTIONAL ? "none" : "%d",
                 *numbers);
        break;
    case SPX_OPTION_REAL:
    case SPX_OPTION_REALS:
        if (option->traits & SPX_OPTION_AUTO && *(const double *)field == SPX_AUTO)
            snprintf(text, size, "auto");
        else
            format_reals(field, real_count(option), text, size);
        break;
    case SPX_OPTION_INT_LIST:
        if (option->traits & SPX_OPTION_OPTIONAL)
            snprintf(text, size, "none");
        for (int i = 0, used = 0; i < MIN(option->capacity, LONGEST_LIST) && numbers[i]; i++)
            used += snprintf(text + used, size - (size_t)used, i ? ",%d" : "%d", numbers[i]);
        break;
    case SPX_OPTION_CHOICE:
        snprintf(text, size, "choice %d", *numbers);
        for (int i = 0; option->choices[i]; i++)
            if (i == *numbers)
                snprintf(text, size, "%s", option->choices[i]);
        break;
    case SPX_OPTION_TEXT:
        snprintf(text, size, "%.*s", option->capacity, (const char *)field);
        break;
    case SPX_OPTION_RANGE:
        snprintf(text, size, numbers[1] == -1 ? "%d:" : "%d:%d", numbers[0], numbers[1]);
        break;
    }
}

/* A value is valid if its text parses, so that structs and command lines obey the same rules. */
spx_status spx_options_check(const spx_option *options, const void *values) {
    REQUIRE(options && values);
    for (const spx_option *option = options; option->name; option++) {
        char text[SPX_OPTION_TEXT_SIZE];
        _Alignas(double) char field[SPX_OPTION_TEXT_SIZE];
        spx_option_format(option, values, text);
        if (!parse_field(option, text, field))
            return refuse(option, text);
    }
    return SPX_OK;
}
