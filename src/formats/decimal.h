/* Numbers as text, in any locale and several times faster than printf(). Each function writes no
 * zero byte, and returns the end of the number. It may use all of LONGEST_DECIMAL bytes. */
#ifndef SUBPIX_FORMATS_DECIMAL_H
#define SUBPIX_FORMATS_DECIMAL_H

#include <stdint.h>

enum { LONGEST_DECIMAL = 24 };

char *put_whole(char *text, uint64_t value);

/* As "%.*g" would with 1 to 12 `digits`, but for a possible last digit, "NaN", "Inf" and an
 * unsigned zero. */
char *put_real(char *text, double value, int digits);

#endif
