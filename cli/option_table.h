/* Shorthand for the commands' own options. The includer defines OPTIONS_OF as the struct. */
#ifndef SUBPIX_CLI_OPTION_TABLE_H
#define SUBPIX_CLI_OPTION_TABLE_H

#include <subpix/option.h>

#define FIELD(member) .name = #member, .offset = offsetof(OPTIONS_OF, member)
#define TEXT(member, word)                                                                         \
    FIELD(member), .type = SPX_OPTION_TEXT, .placeholder = (word),                                 \
                   .capacity = sizeof((OPTIONS_OF *)0)->member

/* A result's notes have a fingerprint of what is in it, so its name may change. */
#define INPUT_FILE(member, word)                                                                   \
    TEXT(member, word), .traits = SPX_OPTION_INPUT | SPX_OPTION_INCIDENTAL

#define OPTIONAL_REAL(member, word)                                                                \
    FIELD(member), .type = SPX_OPTION_REAL, .placeholder = (word), .min = -1e15, .max = 1e15,      \
                   .traits = SPX_OPTION_OPTIONAL

#endif
