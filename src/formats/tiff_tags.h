/* A TIFF directory as it is stored, for the tags that libtiff does not know, or rounds or drops. */
#ifndef SUBPIX_FORMATS_TIFF_TAGS_H
#define SUBPIX_FORMATS_TIFF_TAGS_H

#include "formats/format.h"

enum { MOST_TAGS = 256, LONGEST_ENTRY = 20 };

typedef struct tiff_directory {
    const decoder *input;
    uint64_t start; /* of the first entry */
    uint64_t next;  /* the next directory, or 0 */
    int count;
    uint8_t entries[MOST_TAGS * LONGEST_ENTRY];
} tiff_directory;

/* An absent tag has a count of 0. */
typedef struct tiff_tag {
    int type;
    uint64_t count, place;
} tiff_tag;

bool is_tiff(const decoder *input);

/* A `place` of 0 means the first directory. */
spx_status read_directory(const decoder *input, uint64_t place, tiff_directory *self);

tiff_tag find_tag(const tiff_directory *self, int number);

/* Whether the file has these bytes. */
static inline bool holds(const decoder *input, uint64_t place, uint64_t bytes) {
    return place <= input->size && bytes <= input->size - place;
}

/* These give `absent`, or NaN, for what is missing or cannot be read. */
uint64_t stored_whole(const decoder *input, uint64_t place, int bytes, uint64_t absent);
double stored_fraction(const decoder *input, uint64_t place);
uint64_t tag_whole(const tiff_directory *self, int number, uint64_t index, uint64_t absent);
double tag_fraction(const tiff_directory *self, int number);

/* The caller frees the text, which is empty if the tag is absent or cut off. */
spx_status tag_text(const tiff_directory *self, int number, char **text);

#endif
