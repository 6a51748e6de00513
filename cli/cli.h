/* What the commands share. */
#ifndef SUBPIX_CLI_CLI_H
#define SUBPIX_CLI_CLI_H

#include <stdbool.h>

#include <subpix/io.h>
#include <subpix/run.h>
#include <subpix/subpix.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const spx_status tried = (call);                                                           \
        if (tried != SPX_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

/* Sets the message, and evaluates to the status of bad usage. */
#define REFUSE(...) (spx_set_error(__VA_ARGS__), SPX_ERROR_ARGUMENT)

static inline spx_status out_of_memory(void) {
    spx_set_error("the host is out of memory");
    return SPX_ERROR_MEMORY;
}

enum { EXIT_DONE, EXIT_FAILED, EXIT_BAD_INPUT, EXIT_SKIPPED };

/* Runs the command of that name, and returns its exit status. */
int run_command(const char *name, int count, char **words);

/* Each takes the words after its name, and returns the exit status. */
int piv_command(int count, char **words);
int plate_command(int count, char **words);
int stereo_command(int count, char **words);
int zlut_command(int count, char **words);
int track_command(int count, char **words);
int force_command(int count, char **words);
int shift_command(int count, char **words);
int align_command(int count, char **words);
int focus_command(int count, char **words);
int calibrate_command(int count, char **words);
int convert_command(int count, char **words);
int info_command(int count, char **words);
int merge_command(int count, char **words);
int synth_command(int count, char **words);
int devices_command(int count, char **words);
int cache_command(int count, char **words);

/* Makes the folder and its parents, as far as they are not there. */
spx_status make_folders(char *path);

enum { MOST_LISTED_DEVICES = 72 };

/* Returns how many there are in the list. */
int list_devices(spx_device_info list[MOST_LISTED_DEVICES]);

/* Offers the list of devices on a terminal, and writes the chosen one's selector. */
spx_status ask_for_device(char *selector, size_t capacity);

#endif
