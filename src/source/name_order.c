#include "source/name_order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789";

static bool starts_fraction(const char *text) {
    return text[0] == '.' && is_digit(text[1]);
}

/* These two compare digit by digit, since a name may hold more digits than any type does. */
static int compare_wholes(const char **a, const char **b) {
    *a += strspn(*a, "0");
    *b += strspn(*b, "0");
    const size_t digits = strspn(*a, DIGITS), others = strspn(*b, DIGITS);
    const int order = digits == others ? strncmp(*a, *b, digits) : digits < others ? -1 : 1;
    *a += digits;
    *b += others;
    return order;
}

static int compare_fractions(const char **a, const char **b) {
    *a += starts_fraction(*a);
    *b += starts_fraction(*b);
    int order = 0;
    while (!order && (is_digit(**a) || is_digit(**b)))
        order = (is_digit(**a) ? *(*a)++ : '0') - (is_digit(**b) ? *(*b)++ : '0');
    return order;
}

int compare_names(const char *a, const char *b, bool has_fractions) {
    while (*a && *b) {
        if (is_digit(*a) && is_digit(*b)) {
            int order = compare_wholes(&a, &b);
            if (!order && has_fractions)
                order = compare_fractions(&a, &b);
            if (order)
                return order;
        } else if (tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
            a++;
            b++;
        } else {
            break;
        }
    }
    return tolower((unsigned char)*a) - tolower((unsigned char)*b);
}

long double take_number(const char **text, bool has_fractions) {
    long double value = 0, divisor = 1;
    for (; is_digit(**text); ++*text)
        value = 10 * value + (**text - '0');
    if (has_fractions && starts_fraction(*text)) {
        for (++*text; is_digit(**text); ++*text) {
            value = 10 * value + (**text - '0');
            divisor *= 10;
        }
    }
    return value / divisor;
}

const char *find_added_number(const char *bare, const char *numbered) {
    for (const char *ending = strchr(basename(bare), '.'); ending;
         ending = strchr(ending + 1, '.')) {
        const size_t stem = (size_t)(ending - bare);
        if (stem == 0 || strncmp(bare, numbered, stem) != 0)
            return NULL;
        const char *number = numbered + stem + strspn(numbered + stem, " !#$%&'(+,-.@[_~xX");
        const char *rest = number + strspn(number, DIGITS);
        if (rest > number && !is_digit(number[-1]) &&
            strcmp(rest + strspn(rest, ")]"), ending) == 0)
            return number;
    }
    return NULL;
}

static int order_of(const part *a, const part *b, bool has_fractions) {
    const int order = compare_names(a->path, b->path, has_fractions);
    return order ? order : strcmp(a->path, b->path);
}

static int by_whole_numbers(const void *a, const void *b) {
    return order_of(a, b, false);
}

static int by_fractions(const void *a, const void *b) {
    return order_of(a, b, true);
}

/* A recorder that splits a recording leaves the first file without a number. */
static void put_bare_names_first(part *files, int count) {
    for (int i = 1; i < count; i++) {
        const part bare = files[i];
        int place = i;
        for (; place > 0 && find_added_number(bare.path, files[place - 1].path); place--)
            files[place] = files[place - 1];
        files[place] = bare;
    }
}

static size_t common_length(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* Where the number starts, fraction and all, in which two names first differ. */
static size_t start_of_difference(const char *a, const char *b) {
    size_t at = common_length(a, b);
    while (at > 0 && is_digit(a[at - 1]))
        at--;
    if (at > 1 && a[at - 1] == '.' && is_digit(a[at - 2]))
        for (at--; at > 0 && is_digit(a[at - 1]);)
            at--;
    return at;
}

/* Among digits of uneven length, only a counter ends in 0, as 1.10 does, and only a fraction starts
 * with it, as 0.05 does. */
typedef struct zero_signs {
    bool of_counter, of_fraction;
} zero_signs;

static void look_for_zeros(const char *number, zero_signs *signs) {
    const char *point = number + strspn(number, DIGITS);
    const size_t length = starts_fraction(point) ? strspn(point + 1, DIGITS) : 0;
    if (strspn(point + (length > 0), "0") >= length)
        return;
    signs->of_counter |= point[length] == '0';
    signs->of_fraction |= point[1] == '0';
}

/* Of files in the order of their fractions. Most steps are enough, since a file may be lost, and
 * the 1% allows for rounded names. */
static bool rise_evenly(const part *files, int count) {
    long double last = NAN;
    int even = 0;
    for (int i = 1; i < count; i++) {
        const size_t at = start_of_difference(files[i - 1].path, files[i].path);
        const char *a = files[i - 1].path + at, *b = files[i].path + at;
        const long double step = take_number(&b, true) - take_number(&a, true);
        even += step > 0 && fabsl(step - last) < step / 100;
        last = step;
    }
    return 2 * even > count - 2 && even > 0;
}

/* The files are in the order of whole numbers, in which `doubtful` follows a larger fraction. */
static spx_status settle_fractions(part *files, int count, int doubtful) {
    zero_signs signs = {0};
    for (int i = 1; i < count; i++) {
        const size_t at = start_of_difference(files[i - 1].path, files[i].path);
        look_for_zeros(files[i - 1].path + at, &signs);
        look_for_zeros(files[i].path + at, &signs);
    }
    if (signs.of_counter)
        return SPX_OK;
    const char *a = files[doubtful - 1].path, *b = files[doubtful].path;
    qsort(files, (size_t)count, sizeof *files, by_fractions);
    if (signs.of_fraction || rise_evenly(files, count))
        return SPX_OK;
    return FAIL(SPX_ERROR_INPUT,
                "%s comes before %s if the digits after the point count, and after it if they are "
                "a fraction; give those digits one length, or name the files in order instead of "
                "their folder",
                a, b);
}

/* A dash is a separator, unless the same names also come without it, as z-1 and z0 do. */
static bool changes_sign(const char *a, const char *b) {
    const size_t at = common_length(a, b);
    return at > 0 && !is_digit(a[at - 1]) && a[at] == '-' && is_digit(a[at + 1]) && is_digit(b[at]);
}

spx_status sort_by_name(part *files, int count) {
    qsort(files, (size_t)count, sizeof *files, by_whole_numbers);
    int doubtful = 0;
    for (int i = count - 1; i > 0; i--) {
        const char *a = files[i - 1].path, *b = files[i].path;
        if (i > 1 && changes_sign(a, b))
            return FAIL(SPX_ERROR_INPUT,
                        "beside %s, the number in %s seems to be negative; number the files from 0",
                        b, a);
        doubtful = compare_names(a, b, true) > 0 ? i : doubtful;
    }
    if (doubtful)
        TRY(settle_fractions(files, count, doubtful));
    put_bare_names_first(files, count);
    return SPX_OK;
}
