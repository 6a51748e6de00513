/* Columns of numbers from a text file, as spreadsheets and people save them. */
#ifndef SUBPIX_IO_TABLE_H
#define SUBPIX_IO_TABLE_H

#include "base/common.h"

enum { MOST_WANTED_COLUMNS = 8 };

/* Gets a value for each name. */
typedef spx_status row_visitor(void *context, const double *values);

/* `names` ends with NULL. With `gaps_allowed`, an empty cell, NA or NaN is NaN and not an error. A
 * failure, the visitor's too, names the file and the line. */
spx_status read_table(const char *path, const char *const *names, bool gaps_allowed,
                      row_visitor *visit, void *context);

#endif
