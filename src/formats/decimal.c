#include "formats/decimal.h"

#include <endian.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* So many figures are always worked out and copied, which is quicker than counting them. */
enum { FIGURES = 16 };

static const double TENS[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

char *put_whole(char *text, uint64_t value) {
    char *end = text + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > text; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

static char *put_word(char *text, const char *word) {
    return mempcpy(text, word, strlen(word));
}

static uint64_t shifted(double value, int places) {
    const double factor = places >= 0 && places < 16 ? TENS[places] : pow(10, places);
    return (uint64_t)(int64_t)(0.5 + value * factor);
}

/* Gives the figures of a number below 10^8, one in each byte and the first in the lowest. Each step
 * splits all parts of the word at once, dividing by a product and a shift. */
static uint64_t eight_figures(uint64_t value) {
    const uint64_t fours = value / 10000 | value % 10000 << 32;
    const uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (twos - 10 * tens) << 8;
}

/* Writes FIGURES figures of a mantissa that has `digits`, and counts them without the last zeros.
 */
static int spell(uint64_t mantissa, int digits, char *figures) {
    const uint64_t all = mantissa * (uint64_t)(int64_t)TENS[FIGURES - digits];
    const uint64_t first = eight_figures(all / 100000000), last = eight_figures(all % 100000000);
    const uint64_t zeros = UINT64_C(0x0101010101010101) * '0';
    memcpy(figures, (uint64_t[]){htole64(first + zeros), htole64(last + zeros)}, FIGURES);
    return (last ? FIGURES : FIGURES / 2) - __builtin_clzll(last ? last : first | 1) / 8;
}

/* From the binary exponent, this is the decimal one or falls one short. */
static int least_exponent(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return ((int)(bits >> 52) - 1023) * 78913 >> 18; /* 2^18 log10(2) */
}

char *put_real(char *text, double value, int digits) {
    const double size = fabs(value);
    if (isnan(value))
        return put_word(text, "NaN");
    if (size < 1e-290)
        return put_word(text, "0");
    *text = '-';
    text += value < 0;
    if (isinf(value))
        return put_word(text, "Inf");

    int exponent = least_exponent(size);
    uint64_t mantissa = shifted(size, digits - 1 - exponent);
    while (mantissa >= (uint64_t)(int64_t)TENS[digits])
        mantissa = shifted(size, digits - 1 - ++exponent);
    const bool scientific = exponent < -4 || exponent >= digits;
    const int whole = scientific ? 1 : exponent + 1;
    if (whole <= 0) {
        put_word(text, "0.000");
        return text + 2 - whole + spell(mantissa, digits, text + 2 - whole);
    }
    const int count = spell(mantissa, digits, text + 1);
    for (int i = 0; i < whole; i++)
        text[i] = text[i + 1];
    text[whole] = '.';
    text += count > whole ? count + 1 : whole;
    if (!scientific)
        return text;
    text = put_word(text, exponent < 0 ? "e-" : "e+");
    return put_whole(abs(exponent) < 10 ? put_word(text, "0") : text, (uint64_t)abs(exponent));
}
