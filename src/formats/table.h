/* Columns of numbers from a text file, as spreadsheets and people save them. */
#ifndef SUBPIX_FORMATS_TABLE_H
#define SUBPIX_FORMATS_TABLE_H

#include <math.h>

#include "base/common.h"

enum { MOST_WANTED_COLUMNS = 8 };

/* Gets a value for each name. */
typedef spx_status row_visitor(void *context, const double *values);

enum {
    GAPS_ALLOWED = 1,      /* an empty cell, NA or NaN is NaN and not an error */
    FIRST_COUNTS_ROWS = 2, /* the first column may be absent, and then counts the rows from 0 */
};

/* The trait of a column that may be absent, and then has the value ABSENT in every row. Numbers
 * without a header are the columns from the first that must be there. */
#define OPTIONAL_COLUMN(index) (4U << (index))
#define ABSENT INFINITY

/* `names` ends with NULL, and may offer several for a column, as in "bead|particle". A failure, the
 * visitor's too, names the file and the line. */
spx_status read_table(const char *path, const char *const *names, unsigned traits,
                      row_visitor *visit, void *context);

/* As spx_columns_load(). */
spx_status load_table(const char *path, const char *const *names, unsigned traits, double **values,
                      int64_t *rows);

#endif
