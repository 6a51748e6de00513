/* The order of a folder's files, and the numbers in their names. */
#ifndef SUBPIX_SOURCE_NAME_ORDER_H
#define SUBPIX_SOURCE_NAME_ORDER_H

#include <ctype.h>

#include "source/catalogue.h"

static inline bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

/* As strcmp(), but numbers compare by value and letters without their case. With `has_fractions`,
 * 0.25 is one number and not two. */
int compare_names(const char *a, const char *b, bool has_fractions);

/* The number that starts at `*text`, which is moved past it. */
long double take_number(const char **text, bool has_fractions);

/* Where the number starts that `numbered` adds to `bare`, as "a (2).tif" does to "a.tif", or NULL.
 */
const char *find_added_number(const char *bare, const char *numbered);

/* Refuses names whose order is in doubt. */
spx_status sort_by_name(part *files, int count);

#endif
