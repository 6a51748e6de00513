/* Lengths and times as the descriptions of TIFF files state them. Each function gives 0 for what is
 * unknown, senseless or only a program's default. */
#ifndef SUBPIX_FORMATS_TIFF_UNITS_H
#define SUBPIX_FORMATS_TIFF_UNITS_H

#include "formats/tiff_tags.h"

/* The number that starts the text, in any locale. It is NaN if there is none, or no text. */
double leading_number(const char *text);

/* A unit's name ends with its text or its line. */
double in_angstrom(double length, const char *unit);
double in_seconds(double time, const char *unit);

/* One size cannot stand for a pixel that is not square. A height of 0 is taken to be the width. */
double square_pixel(double width, double height);

/* Angstrom from the resolution tags, which count pixels in `unit`, or in their own if it is NULL.
 */
double pixel_size_of_tags(const tiff_directory *tags, const char *unit);

#endif
