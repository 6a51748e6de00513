#include "formats/tiff_tags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tiff.h>

static bool is_big_endian(const decoder *input) {
    return input->head[0] == 'M';
}

static uint64_t number_in(const decoder *input, const uint8_t *bytes, int count) {
    return read_number(bytes, count, is_big_endian(input));
}

static int offset_bytes(const decoder *input) {
    return number_in(input, input->head + 2, 2) == TIFF_VERSION_BIG ? 8 : 4;
}

bool is_tiff(const decoder *input) {
    const uint64_t version = number_in(input, input->head + 2, 2);
    return (memcmp(input->head, "MM", 2) == 0 || memcmp(input->head, "II", 2) == 0) &&
           (version == TIFF_VERSION_CLASSIC || version == TIFF_VERSION_BIG);
}

uint64_t stored_whole(const decoder *input, uint64_t place, int bytes, uint64_t absent) {
    uint8_t stored[8];
    return holds(input, place, (uint64_t)bytes) &&
                   read_at(input, place, (size_t)bytes, stored) == SPX_OK
               ? number_in(input, stored, bytes)
               : absent;
}

double stored_fraction(const decoder *input, uint64_t place) {
    const uint64_t below = stored_whole(input, place + 4, 4, 0);
    return below ? (double)stored_whole(input, place, 4, 0) / (double)below : NAN;
}

spx_status read_directory(const decoder *input, uint64_t place, tiff_directory *self) {
    const int wide = offset_bytes(input), count_bytes = wide == 8 ? 8 : 2;
    const uint64_t entry_bytes = 4 + 2 * (uint64_t)wide;
    place = place ? place : number_in(input, input->head + wide, wide);
    const uint64_t count = stored_whole(input, place, count_bytes, 0);
    self->input = input;
    self->start = place + (uint64_t)count_bytes;
    self->next = 0;
    self->count = 0;
    if (!count || count > UINT16_MAX || !holds(input, self->start, count * entry_bytes))
        return FAIL(SPX_ERROR_INPUT, "it is cut short or damaged at a directory; copy it again");
    TRY(read_at(input, self->start, MIN(count, MOST_TAGS) * entry_bytes, self->entries));
    self->count = (int)MIN(count, MOST_TAGS);
    self->next = stored_whole(input, self->start + count * entry_bytes, wide, UINT64_MAX);
    return SPX_OK;
}

static int value_bytes(int type) {
    static const uint8_t sizes[] = {1, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 1, 1, 8, 8, 8};
    return type < LENGTH(sizes) ? sizes[type] : 1;
}

tiff_tag find_tag(const tiff_directory *self, int number) {
    const decoder *input = self->input;
    const int wide = offset_bytes(input);
    for (int i = 0; i < self->count; i++) {
        const uint8_t *entry = self->entries + i * (4 + 2 * wide), *value = entry + 4 + wide;
        if (number_in(input, entry, 2) != (uint64_t)number)
            continue;
        const int type = (int)number_in(input, entry + 2, 2);
        const uint64_t count = number_in(input, entry + 4, wide);
        const bool is_inline = count <= (uint64_t)(wide / value_bytes(type));
        return (tiff_tag){type, count,
                          is_inline ? self->start + (uint64_t)(value - self->entries)
                                    : number_in(input, value, wide)};
    }
    return (tiff_tag){0};
}

uint64_t tag_whole(const tiff_directory *self, int number, uint64_t index, uint64_t absent) {
    const tiff_tag tag = find_tag(self, number);
    const int bytes = value_bytes(tag.type);
    return index < tag.count
               ? stored_whole(self->input, tag.place + index * (uint64_t)bytes, bytes, absent)
               : absent;
}

double tag_fraction(const tiff_directory *self, int number) {
    const tiff_tag tag = find_tag(self, number);
    return tag.count && tag.type == TIFF_RATIONAL ? stored_fraction(self->input, tag.place) : NAN;
}

spx_status tag_text(const tiff_directory *self, int number, char **text) {
    const tiff_tag tag = find_tag(self, number);
    const size_t length = holds(self->input, tag.place, tag.count) ? tag.count : 0;
    *text = calloc(length + 1, 1);
    return *text ? read_at(self->input, tag.place, length, *text) : OUT_OF_MEMORY();
}
