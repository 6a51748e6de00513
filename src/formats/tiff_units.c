#include "formats/tiff_units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <tiff.h>

#include "base/c_locale.h"

static const double INCH = 2.54e8, CENTIMETRE = 1e8;

/* No printer or scanner is finer, in dots an inch. Electron microscopes do state theirs in inches.
 */
static const double FINEST_PRINT = 20000;

typedef struct named_unit {
    const char *names; /* between spaces */
    double size;
} named_unit;

double leading_number(const char *text) {
    if (!text)
        return NAN;
    char *end;
    const locale_t previous = enter_c_locale();
    const double value = strtod(text, &end);
    leave_c_locale(previous);
    return end == text ? NAN : value;
}

static double convert(double value, const char *unit, const named_unit *units) {
    const size_t length = strcspn(unit, "\r\n");
    for (; units->names; units++) {
        for (const char *name = units->names; *name; name += strspn(name, " ")) {
            const size_t own = strcspn(name, " ");
            /* Case tells a millimetre from a megametre, but nothing in a longer name. */
            if (own == length && (own > 2 ? strncasecmp : strncmp)(name, unit, own) == 0)
                return isfinite(value * units->size) ? value * units->size : 0;
            name += own;
        }
    }
    return 0;
}

double in_angstrom(double length, const char *unit) {
    static const named_unit units[] = {
        {"pm", 1e-2},
        {"\u00c5 \u212b \xc5 \\u00C5 \\u212B angstrom angstroms", 1},
        {"nm nanometer nanometers nanometre", 10},
        {"um \u00b5m \u03bcm \xb5m \\u00B5m \\u03BCm micron microns micrometer micrometre", 1e4},
        {"mm millimeter millimeters millimetre", 1e7},
        {"cm centimeter centimeters centimetre", 1e8},
        {"in inch inches", 2.54e8},
        {"m meter meters metre", 1e10},
        {0},
    };
    return fmax(convert(length, unit, units), 0);
}

double in_seconds(double time, const char *unit) {
    static const named_unit units[] = {
        {"ps", 1e-12},
        {"ns nsec", 1e-9},
        {"us \u00b5s \u03bcs \xb5s \\u00B5s \\u03BCs usec", 1e-6},
        {"ms msec millisecond milliseconds", 1e-3},
        {"s sec second seconds", 1},
        {"min minute minutes", 60},
        {"h hr hour hours", 3600},
        {"d day days", 86400},
        {0},
    };
    return convert(time, unit, units);
}

double square_pixel(double width, double height) {
    return height == 0 || fabs(width - height) <= 1e-3 * width ? width : 0;
}

/* Programs that count in centimetres often round these, or forget to convert them. */
static bool is_usual_print(double per_centimetre) {
    static const double dots_an_inch[] = {72, 96, 150, 300, 600};
    for (int i = 0; i < LENGTH(dots_an_inch); i++) {
        const double exact = dots_an_inch[i] / 2.54;
        if (fabs(per_centimetre - exact) < 0.02 || per_centimetre == round(exact))
            return true;
    }
    return per_centimetre == 1 || per_centimetre == 72;
}

double pixel_size_of_tags(const tiff_directory *tags, const char *unit) {
    const double across = tag_fraction(tags, TIFFTAG_XRESOLUTION);
    const double down = tag_fraction(tags, TIFFTAG_YRESOLUTION);
    const uint64_t own = tag_whole(tags, TIFFTAG_RESOLUTIONUNIT, 0, RESUNIT_NONE);
    if (!unit)
        unit = own == RESUNIT_CENTIMETER ? "cm" : own == RESUNIT_INCH ? "inch" : "";
    const double size = in_angstrom(1, unit);
    if ((size == INCH && across <= FINEST_PRINT) || (size == CENTIMETRE && is_usual_print(across)))
        return 0;
    return square_pixel(in_angstrom(1 / across, unit), in_angstrom(1 / down, unit));
}
