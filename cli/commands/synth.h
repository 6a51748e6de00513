/* What the kinds of `subpix synth` share. */
#ifndef SUBPIX_CLI_COMMANDS_SYNTH_H
#define SUBPIX_CLI_COMMANDS_SYNTH_H

#include "cli.h"

enum { MOST_SAMPLE_FILES = 7, SAMPLE_PATH_SIZE = SPX_OPTION_TEXT_SIZE + 32 };

typedef char sample_path[SAMPLE_PATH_SIZE];

typedef struct sample_kind {
    const char *usage;
    spx_settings settings;                /* holding the defaults */
    const char *names[MOST_SAMPLE_FILES]; /* of its files */
    spx_status (*write)(const void *params, sample_path *paths);
} sample_kind;

/* Reads the options, makes the folder and has the files written. Returns the exit status. */
int make_sample(const sample_kind *kind, int count, char **words);

int synth_piv(int count, char **words);
int synth_stereo(int count, char **words);
int synth_beads(int count, char **words);
int synth_movie(int count, char **words);
int synth_focus(int count, char **words);

/* Draws a frame into the caller's pixels. */
typedef spx_status frame_painter(const void *context, int number, const spx_image *frame);

/* `blank` gives the size and the type, which the file keeps. */
spx_status write_frames(const char *path, spx_image blank, int count, frame_painter *paint,
                        const void *context);

spx_status write_text(const char *path, void (*print)(const void *context, FILE *stream),
                      const void *context);

#endif
