/* Shorthand for the entries of an option table. The includer defines OPTIONS_OF as the struct. */
#ifndef SUBPIX_BASE_OPTION_TABLE_H
#define SUBPIX_BASE_OPTION_TABLE_H

#include "subpix/option.h"

#define FIELD(member) .name = #member, .offset = offsetof(OPTIONS_OF, member)
#define RANGED(member, kind, word, low, high)                                                      \
    FIELD(member), .type = (kind), .placeholder = (word), .min = (low), .max = (high)
#define WHOLE(member, word, low, high) RANGED(member, SPX_OPTION_INT, word, low, high)
#define REAL(member, word, low, high) RANGED(member, SPX_OPTION_REAL, word, low, high)
#define OPTIONAL_REAL(member, word, low, high)                                                     \
    REAL(member, word, low, high), .traits = SPX_OPTION_OPTIONAL
#define OPTIONAL_REALS(member, word, low, high)                                                    \
    RANGED(member, SPX_OPTION_REALS, word, low, high),                                             \
        .capacity = sizeof((OPTIONS_OF *)0)->member / sizeof(double),                              \
        .traits = SPX_OPTION_OPTIONAL
#define SWITCH(member) FIELD(member), .type = SPX_OPTION_SWITCH
#define CHOICE(member, words) FIELD(member), .type = SPX_OPTION_CHOICE, .choices = (words)
#define TEXT(member, word)                                                                         \
    FIELD(member), .type = SPX_OPTION_TEXT, .placeholder = (word),                                 \
                   .capacity = sizeof((OPTIONS_OF *)0)->member

#endif
