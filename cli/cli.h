/* What the commands share. */
#ifndef SUBPIX_CLI_CLI_H
#define SUBPIX_CLI_CLI_H

#include <stdbool.h>

#include <subpix/io.h>
#include <subpix/run.h>
#include <subpix/subpix.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { EXIT_DONE, EXIT_FAILED, EXIT_BAD_INPUT, EXIT_SKIPPED };

/* Each takes the words after its name, and returns the exit status. */
int piv_command(int count, char **words);
int convert_command(int count, char **words);
int synth_command(int count, char **words);
int devices_command(int count, char **words);
int cache_command(int count, char **words);

/* Offers the list of devices on a terminal, and writes the chosen one's selector. */
spx_status ask_for_device(char *selector, size_t capacity);

#endif
