#include "options.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <subpix/io.h>

enum {
    HELP_COLUMN = 28,
    NAME_SIZE = 128,
    MOST_SHOWN_TABLES = 16,
    MOST_SHOWN_OPTIONS = 256,
    MOST_UNUSED = 16
};

_Thread_local void (*settings_viewer)(const char *, const spx_settings *, int);

static const unused_options *group_of(const command_line *line, const char *name) {
    for (const unused_options *group = line->unused; group && group->reason; group++)
        for (const char *const *own = group->names; *own; own++)
            if (strcmp(*own, name) == 0)
                return group;
    return NULL;
}

bool is_unused(const command_line *line, const char *name) {
    return group_of(line, name);
}

typedef struct table_copies {
    spx_settings tables[MOST_SHOWN_TABLES];
    spx_option options[MOST_SHOWN_OPTIONS];
} table_copies;

/* The line's tables without the unused options. `copies` starts as zeros. */
static const spx_settings *used_settings(const command_line *line, table_copies *copies) {
    spx_settings *copy = copies->tables;
    spx_option *next = copies->options;
    for (const spx_settings *table = line->settings; table->options; table++, next++) {
        assert(copy + 1 < copies->tables + MOST_SHOWN_TABLES);
        *copy++ = (spx_settings){next, table->values};
        for (const spx_option *option = table->options; option->name; option++) {
            assert(next + 1 < copies->options + MOST_SHOWN_OPTIONS);
            if (!is_unused(line, option->name))
                *next++ = *option;
        }
    }
    return copies->tables;
}

spx_status print_used_settings(const command_line *line) {
    return spx_settings_print(used_settings(line, &(table_copies){0}), stdout);
}

static void print_option(const spx_option *option, const void *values) {
    int width = printf(strcmp(option->name, "output") == 0 ? "  -o, --" : "  --");
    for (const char *letter = option->name; *letter; letter++)
        width += printf("%c", *letter == '_' ? '-' : *letter);
    if (option->placeholder)
        width += printf(" %s", option->placeholder);
    for (int i = 0; option->choices && option->choices[i]; i++)
        width += printf("%c%s", i ? '|' : ' ', option->choices[i]);
    if (width >= HELP_COLUMN)
        width = printf("\n") - 1;
    char value[SPX_OPTION_TEXT_SIZE];
    spx_option_format(option, values, value);
    printf("%*s%s", HELP_COLUMN - width, "", option->help);
    printf(option->type != SPX_OPTION_SWITCH && *value ? " [%s]\n" : "\n", value);
}

static void print_help(const command_line *line) {
    printf("%s\n", line->usage);
    if (line->settings->options)
        printf("\nOptions, with defaults in brackets:\n");
    for (const spx_settings *table = line->settings; table->options; table++)
        for (const spx_option *option = table->options; option->name; option++)
            if (!is_unused(line, option->name))
                print_option(option, table->values);
    if (line->takes_config)
        printf("%-*s%s\n", HELP_COLUMN, "  --config FILE.yaml", "read settings; options beat them");
}

static spx_status bad_usage(const char *word, const char *problem) {
    spx_set_error("%s %s; see --help", word, problem);
    return SPX_ERROR_ARGUMENT;
}

/* Reads the option at words[*index], and moves that on to its last word. */
static spx_status read_option(command_line *line, int count, char **words, int *index) {
    const char *word = words[*index], *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : NULL;
    char name[NAME_SIZE] = "output";
    if (word[1] == '-')
        snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    else if (word[1] != 'o' || (word[2] && word[2] != '='))
        return bad_usage(word, "is not an option, as options start with two hyphens");

    const spx_option *option = NULL;
    void *values = NULL;
    if (strncmp(name, "no-", 3) == 0 && !value &&
        spx_option_find(line->settings, name + 3, &option, &values) == SPX_OK &&
        option->type == SPX_OPTION_SWITCH)
        return spx_option_parse(option, "false", values);
    const bool is_config = line->takes_config && strcmp(name, "config") == 0;
    if (!is_config && spx_option_find(line->settings, name, &option, &values) != SPX_OK)
        return line->settings->options ? SPX_ERROR_ARGUMENT : bad_usage(word, "is not an option");
    if (!value && !is_config && option->type == SPX_OPTION_SWITCH)
        value = "true";
    if (!value && (*index + 1 == count || strncmp(words[*index + 1], "--", 2) == 0))
        return bad_usage(word, "needs a value");
    if (!value)
        value = words[++*index];
    if (!is_config)
        return spx_option_parse(option, value, values);
    if (line->config && line->config != value)
        return bad_usage(word, "may be given once");
    line->config = value;
    return SPX_OK;
}

static spx_status read_words(command_line *line, int count, char **words, bool gather_operands) {
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        if (only_operands || words[i][0] != '-' || !words[i][1]) {
            if (gather_operands)
                words[line->operand_count++] = words[i];
        } else if (strcmp(words[i], "--") == 0) {
            only_operands = true;
        } else {
            const spx_status status = read_option(line, count, words, &i);
            if (status != SPX_OK)
                return status;
        }
    }
    return SPX_OK;
}

typedef struct unused_value {
    const spx_option *option;
    const void *values;
    char usual[NAME_SIZE];
} unused_value;

/* Returns how many there are. */
static int note_unused_defaults(const command_line *line, unused_value found[MOST_UNUSED]) {
    int count = 0;
    for (const spx_settings *table = line->settings; table->options; table++)
        for (const spx_option *option = table->options; option->name; option++) {
            if (!is_unused(line, option->name))
                continue;
            char value[SPX_OPTION_TEXT_SIZE];
            spx_option_format(option, table->values, value);
            assert(count < MOST_UNUSED);
            found[count] = (unused_value){option, table->values};
            snprintf(found[count++].usual, NAME_SIZE, "%.*s", NAME_SIZE - 1, value);
        }
    return count;
}

static spx_status refuse_if_set(const command_line *line, const unused_value *unused) {
    char value[SPX_OPTION_TEXT_SIZE], name[NAME_SIZE];
    spx_option_format(unused->option, unused->values, value);
    const unused_options *group = group_of(line, unused->option->name);
    if (!group || strcmp(value, unused->usual) == 0 ||
        (group->allowed && strcasecmp(value, group->allowed) == 0))
        return SPX_OK;
    snprintf(name, sizeof name, "%s", unused->option->name);
    for (char *letter = name; (letter = strchr(letter, '_'));)
        *letter = '-';
    spx_set_error("--%s has no effect here, because %s; leave it out%s", name, group->reason,
                  line->config ? ", of the settings file too" : "");
    return SPX_ERROR_ARGUMENT;
}

spx_status parse_command_line(command_line *line, int count, char **words) {
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        line->showed_help |= strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0;
    if (line->showed_help) {
        print_help(line);
        return SPX_OK;
    }
    unused_value unused[MOST_UNUSED];
    const int unused_count = note_unused_defaults(line, unused);
    /* Once to find the settings file, and again to override it. */
    line->operands = words;
    spx_status status = read_words(line, count, words, false);
    if (status == SPX_OK && line->config)
        status = spx_settings_load(line->settings, line->config);
    if (status == SPX_OK)
        status = read_words(line, count, words, true);
    for (int i = 0; i < unused_count && status == SPX_OK; i++)
        status = refuse_if_set(line, &unused[i]);
    if (status == SPX_OK && settings_viewer) {
        settings_viewer(line->usage, used_settings(line, &(table_copies){0}), line->takes_config);
        line->showed_help = true;
    }
    return status;
}
