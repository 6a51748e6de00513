/* JSON strings. The benchmark uses this too. */
#ifndef SUBPIX_CLI_JSON_H
#define SUBPIX_CLI_JSON_H

#include <stdio.h>

/* Prints "name": "text" on standard output. */
static inline void print_json_text(const char *name, const char *text) {
    printf("\"%s\": \"", name);
    for (; *text; text++)
        printf(*text == '"' || *text == '\\' ? "\\%c"
               : (unsigned char)*text < ' '  ? "\\u%04x"
                                             : "%c",
               *text);
    putchar('"');
}

#endif
