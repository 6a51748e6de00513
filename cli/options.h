/* The command line, read by option tables. The benchmark uses this too. */
#ifndef SUBPIX_CLI_OPTIONS_H
#define SUBPIX_CLI_OPTIONS_H

#include <stdbool.h>

#include <subpix/option.h>

/* Options of a shared table that have no effect on a command. Its help leaves them out, and they
 * are refused unless they hold their defaults, as they do in a settings file that lists them all.
 */
typedef struct unused_options {
    const char *names[6]; /* ended by NULL */
    const char *reason;   /* NULL ends a list of these */
    const char *allowed;  /* or NULL: a value that asks for what the command does anyway */
} unused_options;

typedef struct command_line {
    const char *usage;            /* the start of the help */
    const spx_settings *settings; /* holding their defaults */
    bool takes_config;            /* --config FILE, which every other option beats */
    const unused_options *unused; /* or NULL */

    /* Set by parse_command_line(): */
    char **operands; /* moved to the front of the words */
    int operand_count;
    const char *config;
    bool showed_help; /* or the settings, to their viewer; the command then ends */
} command_line;

/* If this is set, it sees the settings once they are read. */
extern _Thread_local void (*settings_viewer)(const char *usage, const spx_settings *settings,
                                             int takes_config);

/* Takes --name value, --name=value, -o for --output, --no-name for a switch, and -- to end the
 * options. --help prints the help, and nothing else is read then. */
spx_status parse_command_line(command_line *line, int count, char **words);

bool is_unused(const command_line *line, const char *name);

/* As spx_settings_print() to standard output, without the unused options. */
spx_status print_used_settings(const command_line *line);

#endif
