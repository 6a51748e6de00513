#include "formats/decimal.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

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

static char *put_bytes(char *text, const char *bytes, int count) {
    for (int i = 0; i < count; i++)
        *text++ = bytes[i];
    return text;
}

static uint64_t shifted(double value, int places) {
    return (uint64_t)(0.5 + value * (places >= 0 && places < 16 ? TENS[places] : pow(10, places)));
}

char *put_real(char *text, double value, int digits) {
    if (isnan(value))
        return put_bytes(text, "NaN", 3);
    if (fabs(value) < 1e-290)
        return put_bytes(text, "0", 1);
    if (value < 0)
        *text++ = '-';
    if (isinf(value))
        return put_bytes(text, "Inf", 3);

    /* From the binary exponent, this is the decimal one or falls one short. */
    int exponent = (int)floor(ilogb(value) * 0.30102999566398120);
    uint64_t mantissa = shifted(fabs(value), digits - 1 - exponent);
    while (mantissa >= (uint64_t)TENS[digits])
        mantissa = shifted(fabs(value), digits - 1 - ++exponent);
    char figures[LONGEST_DECIMAL] = {0};
    int count = (int)(put_whole(figures, mantissa) - figures);
    const bool scientific = exponent < -4 || exponent >= digits;
    const int whole = scientific ? 1 : exponent + 1;
    while (count > whole && figures[count - 1] == '0')
        count--;

    if (whole <= 0)
        return put_bytes(put_bytes(text, "0.000", 2 - whole), figures, count);
    text = put_bytes(text, figures, whole);
    if (count > whole)
        text = put_bytes(put_bytes(text, ".", 1), figures + whole, count - whole);
    if (!scientific)
        return text;
    text = put_bytes(text, exponent < 0 ? "e-0" : "e+0", abs(exponent) < 10 ? 3 : 2);
    return put_whole(text, (uint64_t)abs(exponent));
}
