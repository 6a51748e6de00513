/* The tree of tags that a Gatan DM3 or DM4 file consists of. */
#ifndef SUBPIX_FORMATS_DM_TAGS_H
#define SUBPIX_FORMATS_DM_TAGS_H

#include "formats/format.h"

enum { DM_TEXT_SIZE = 24 };

typedef struct dm_tag {
    /* The names from the root down, between slashes. An entry of a list has the name "#". */
    const char *path;
    const uint64_t *positions; /* of the tag and its groups among their siblings, from the root */
    uint64_t start, bytes;     /* of its data, which may reach past the end of a cut file */
    bool big_endian;
    double number; /* NaN unless it is one number */
    char
        text[DM_TEXT_SIZE]; /* the start of a text, in ASCII, with u for micro and A for angstrom */
} dm_tag;

typedef void dm_visitor(void *user, const dm_tag *tag);

bool has_dm_header(const decoder *input);

/* Shows each value to the visitor, in the file's order, until the end or the first damage. */
spx_status walk_dm_tags(const decoder *input, dm_visitor *visit, void *user);

#endif
