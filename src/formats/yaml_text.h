/* Flat YAML: one mapping, from names to plain values or lists of them. */
#ifndef SUBPIX_FORMATS_YAML_TEXT_H
#define SUBPIX_FORMATS_YAML_TEXT_H

#include <stdio.h>

#include "base/common.h"

/* A list arrives joined by commas, and a null as NULL. A list may also hold named lists, as a
 * mask's shapes do: [polygon: [[1, 2], [3, 4]], circle: [5, 6, 7]] is "polygon 1,2 3,4; circle
 * 5,6,7". */
typedef spx_status yaml_visitor(void *context, const char *name, const char *value);

/* A failure, the visitor's too, names the file and the line. */
spx_status yaml_read_flat(const char *path, yaml_visitor *visit, void *context);

/* Writes UTF-8 text in double quotes. */
void yaml_write_text(FILE *stream, const char *text);

/* Replaces each byte that is not part of printable UTF-8, a tab or a newline by a question mark.
 * Returns whether there was none. */
bool make_printable(char *text);

#endif
