/* Tables that describe the fields of a parameter struct. They drive the command line, its help,
 * settings files and the attributes of result files. */
#ifndef SUBPIX_OPTION_H
#define SUBPIX_OPTION_H

#include <stddef.h>

#include "status.h"

typedef enum spx_option_type {
    SPX_OPTION_SWITCH,   /* int, 0 or 1 */
    SPX_OPTION_INT,      /* int */
    SPX_OPTION_REAL,     /* double */
    SPX_OPTION_INT_LIST, /* int[capacity], ended by a 0 unless full; written 64,32 */
    SPX_OPTION_CHOICE,   /* int, an index into `choices` */
    SPX_OPTION_TEXT,     /* char[capacity] */
    SPX_OPTION_RANGE,    /* int[2]; written FIRST:END, and an END of -1 is left out */
    SPX_OPTION_REALS,    /* double[capacity], all given; written 1.5,-2 */
} spx_option_type;

enum {
    SPX_OPTION_OPTIONAL =
        1, /* "none" stands for reals that are NaN, an int of -1 or an empty list */
    SPX_OPTION_INCIDENTAL = 2, /* does not define the results, so a resumed run may change it */
    SPX_OPTION_UNSAVED = 4,    /* belongs to one invocation, and not in a settings file */
    SPX_OPTION_INPUT = 8,      /* names a file that is read, and so must not be written */
    SPX_OPTION_OUTPUT = 16,    /* names a file that is written */
    SPX_OPTION_DEPENDENT = 32, /* has no effect unless another option is on */
    SPX_OPTION_AUTO = 64,      /* "auto" stands for a real that is SPX_AUTO */
};

#define SPX_AUTO (-1.0)

/* A table ends with an entry whose name is NULL. */
typedef struct spx_option {
    const char *name; /* with underscores; hyphens match them too */
    spx_option_type type;
    size_t offset;
    const char *placeholder; /* stands for the value in help */
    const char *help;
    double min, max;            /* of numbers, inclusive */
    const char *const *choices; /* ended by NULL */
    int capacity;
    unsigned traits;
} spx_option;

/* A table with the struct that it describes. A list of them ends with NULL options. */
typedef struct spx_settings {
    const spx_option *options;
    void *values;
} spx_settings;

/* Room for any value as text. */
#define SPX_OPTION_TEXT_SIZE 4096

/* Finds an option, and the struct that holds it. A failure names the nearest known option. */
SPX_API spx_status spx_option_find(const spx_settings *settings, const char *name,
                                   const spx_option **option, void **values);

/* Stores `text` in the option's field of `values`, which a failure leaves unchanged. Numbers are
 * read and written alike in every locale. */
SPX_API spx_status spx_option_parse(const spx_option *option, const char *text, void *values);

/* Writes the field as text that parses back to the same value. */
SPX_API void spx_option_format(const spx_option *option, const void *values,
                               char text[SPX_OPTION_TEXT_SIZE]);

/* Checks every field of `values` against its range. */
SPX_API spx_status spx_options_check(const spx_option *options, const void *values);

#endif
