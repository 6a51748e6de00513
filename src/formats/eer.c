/* Falcon's electron-event representation (Guo and others 2020): a TIFF whose pages list the
 * electrons of each detector frame. Rows are taken in stored order. */
#include <expat.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiff.h>

#include "formats/tiff_units.h"

enum { EER_8_BITS = 65000, EER_7_BITS = 65001, EER_STATED_BITS = 65002 };
enum { METADATA_TAG = 65001, SKIP_BITS_TAG = 65007, X_BITS_TAG = 65008, Y_BITS_TAG = 65009 };
enum { TRIAL_FRAMES = 4, WORD_BYTES = 4 };

/* Writers differ in two ways that no tag tells: whether the longest skip of the 8-bit code is
 * followed by an unused position, and whether each strip starts the code afresh. */
enum { HAS_FILLER = 1, RESTARTS_IN_STRIPS = 2, DIALECTS = 4 };

/* The layout's `places` are those of the detector's frames, and its `frames` count their sums. */
typedef struct eer_details {
    int group, fine_bits, dialect;
} eer_details;

typedef struct eer_page {
    tiff_directory tags;
    uint64_t width, height, strips, strip_rows, bytes;
    int skip_bits, x_bits, y_bits;
} eer_page;

/* Where electrons are counted. Without pixels, the code is only checked. */
typedef struct canvas {
    void *pixels;
    spx_pixel type;
    int fine_bits;
} canvas;

static uint64_t compression_of(const tiff_directory *tags) {
    return tag_whole(tags, TIFFTAG_COMPRESSION, 0, 0);
}

static bool has_events(const tiff_directory *tags) {
    const uint64_t compression = compression_of(tags);
    return compression >= EER_8_BITS && compression <= EER_STATED_BITS;
}

/* The first page may be an ordinary image of the sum. */
static bool recognises(const decoder *input) {
    tiff_directory tags;
    if (!is_tiff(input))
        return false;
    if (has_extension(input->path, "eer"))
        return true;
    return read_directory(input, 0, &tags) == SPX_OK &&
           (has_events(&tags) ||
            (tags.next && read_directory(input, tags.next, &tags) == SPX_OK && has_events(&tags)));
}

static spx_status read_code(eer_page *self) {
    const tiff_directory *tags = &self->tags;
    const uint64_t compression = compression_of(tags);
    uint64_t skip = compression == EER_8_BITS ? 8 : 7, x = 2, y = 2;
    if (compression == EER_STATED_BITS) {
        skip = tag_whole(tags, SKIP_BITS_TAG, 0, skip);
        x = tag_whole(tags, X_BITS_TAG, 0, x);
        y = tag_whole(tags, Y_BITS_TAG, 0, x);
    }
    if (skip < 4 || skip > 14 || x > 4 || y > 4)
        return FAIL(SPX_ERROR_INPUT, "its EER code has fields of unknown widths; copy it again");
    self->skip_bits = (int)skip;
    self->x_bits = (int)x;
    self->y_bits = (int)y;
    return SPX_OK;
}

/* Reads the rest of a page whose tags are in place. */
static spx_status read_eer_page(eer_page *self) {
    const tiff_directory *tags = &self->tags;
    TRY(read_code(self));
    self->width = tag_whole(tags, TIFFTAG_IMAGEWIDTH, 0, 0);
    self->height = tag_whole(tags, TIFFTAG_IMAGELENGTH, 0, 0);
    TRY(make_shape((int64_t)MIN(self->width, INT32_MAX), (int64_t)MIN(self->height, INT32_MAX),
                   &HALF_BYTES, &(frame_shape){0}));
    self->strips = find_tag(tags, TIFFTAG_STRIPOFFSETS).count;
    self->strip_rows = tag_whole(tags, TIFFTAG_ROWSPERSTRIP, 0, self->height);
    self->strip_rows = MIN(MAX(self->strip_rows, 1), self->height);
    self->bytes = 0;
    for (uint64_t i = 0; i < self->strips; i++) {
        const uint64_t bytes = tag_whole(tags, TIFFTAG_STRIPBYTECOUNTS, i, UINT64_MAX);
        self->bytes += bytes;
        if (!holds(tags->input, tag_whole(tags, TIFFTAG_STRIPOFFSETS, i, UINT64_MAX), bytes) ||
            self->bytes > tags->input->size || i > UINT16_MAX)
            return FAIL(SPX_ERROR_INPUT, "it is cut short; copy it again");
    }
    if ((8 * self->bytes / (uint64_t)self->skip_bits) << self->skip_bits <
        self->width * self->height)
        return FAIL(SPX_ERROR_INPUT, "its header claims frames that are larger than its events "
                                     "cover; it is damaged, so copy it again");
    return SPX_OK;
}

static spx_status load_page(const decoder *input, uint64_t place, eer_page *self) {
    TRY(read_directory(input, place, &self->tags));
    return read_eer_page(self);
}

/* A position within a pixel is stored with its top bit inverted. */
static uint32_t fine_cell(uint32_t field, int bits, int fine_bits) {
    return ((field ^ (1U << bits >> 1)) & ((1U << bits) - 1)) >> (bits - fine_bits);
}

static void count_electron(const eer_page *page, uint32_t pixel, uint32_t position, canvas sum) {
    const uint32_t width = (uint32_t)page->width;
    const int fine = sum.fine_bits;
    const size_t x = (pixel % width << fine) + fine_cell(position, page->x_bits, fine);
    const size_t y =
        (pixel / width << fine) + fine_cell(position >> page->x_bits, page->y_bits, fine);
    const size_t at = y * (width << fine) + x;
    if (sum.type == SPX_U8)
        ((uint8_t *)sum.pixels)[at]++;
    else if (sum.type == SPX_U16)
        ((uint16_t *)sum.pixels)[at]++;
    else
        ((float *)sum.pixels)[at]++;
}

/* The code is a skip, and then the position of an electron, unless the skip is all ones. It must
 * end exactly at the pixel `end`. Returns how many bytes are left over, or -1 if it does not. */
static int64_t follow_code(const eer_page *page, const uint8_t *code, uint64_t bytes,
                           uint32_t pixel, uint32_t end, bool has_filler, canvas sum) {
    const uint32_t longest = (1U << page->skip_bits) - 1;
    const uint64_t skip_bits = (uint64_t)page->skip_bits;
    const uint64_t position_bits = (uint64_t)page->x_bits + (uint64_t)page->y_bits;
    uint64_t bit = 0;
    while (pixel < end && bit + skip_bits <= 8 * bytes) {
        const uint32_t word = (uint32_t)read_number(code + bit / 8, WORD_BYTES, false) >> bit % 8;
        const uint32_t skip = word & longest;
        pixel += skip;
        bit += skip_bits;
        if (pixel >= end)
            break;
        bit += skip < longest || has_filler ? position_bits : 0;
        if (skip < longest && sum.pixels)
            count_electron(page, pixel, word >> skip_bits, sum);
        pixel += skip < longest;
    }
    return pixel == end && bit <= 8 * bytes ? (int64_t)(bytes - CEIL_DIV(bit, 8)) : -1;
}

/* `spare` is as follow_code() returns it. */
static spx_status add_page(decoder *input, const eer_page *page, int dialect, canvas sum,
                           int64_t *spare) {
    const bool restarts = dialect & RESTARTS_IN_STRIPS;
    const uint64_t total = page->width * page->height, per_strip = page->width * page->strip_rows;
    TRY(reserve_scratch(input, page->bytes + WORD_BYTES));
    uint8_t *code = input->scratch;
    uint64_t filled = 0;
    *spare = 0;
    for (uint64_t i = 0; i < page->strips && *spare >= 0; i++) {
        const uint64_t stated = tag_whole(&page->tags, TIFFTAG_STRIPBYTECOUNTS, i, 0);
        const uint64_t bytes = MIN(stated, page->bytes - filled);
        TRY(read_at(input, tag_whole(&page->tags, TIFFTAG_STRIPOFFSETS, i, 0), bytes,
                    code + filled));
        filled += bytes;
        const bool is_last = i + 1 == page->strips;
        if (!restarts && !is_last)
            continue;
        memset(code + filled, 0, WORD_BYTES);
        const uint64_t first = restarts ? MIN(i * per_strip, total) : 0;
        const uint64_t end = is_last ? total : MIN(first + per_strip, total);
        const int64_t left = follow_code(page, code, filled, (uint32_t)first, (uint32_t)end,
                                         dialect & HAS_FILLER, sum);
        *spare = left < 0 ? -1 : *spare + left;
        filled = 0;
    }
    return SPX_OK;
}

/* Takes the dialect in which the first frames end most exactly. */
static spx_status find_dialect(decoder *input, const eer_page *first, const file_layout *layout,
                               int *best) {
    const int possible = (compression_of(&first->tags) == EER_8_BITS ? HAS_FILLER : 0) |
                         (first->strips > 1 ? RESTARTS_IN_STRIPS : 0);
    double least = INFINITY;
    for (int dialect = 0; possible && dialect < DIALECTS; dialect++) {
        double misfit = dialect & ~possible ? INFINITY : 0;
        for (int i = 0; i < MIN(layout->frames, TRIAL_FRAMES) && misfit < least; i++) {
            eer_page page;
            int64_t spare;
            TRY(load_page(input, layout->places[i], &page));
            TRY(add_page(input, &page, dialect, (canvas){0}, &spare));
            misfit += spare < 0 ? (double)input->size : (double)spare;
        }
        *best = misfit < least ? dialect : *best;
        least = fmin(least, misfit);
    }
    return SPX_OK;
}

/* Stops at the first page that is not whole. A chain that loops is caught as Brent (1980) does. */
static spx_status list_frames(const decoder *input, const tiff_directory *first,
                              file_layout *layout) {
    eer_page page = {*first};
    uint64_t place = 0, mark = 0;
    for (uint64_t count = 1;; count++) {
        if (has_events(&page.tags)) {
            TRY(read_eer_page(&page));
            TRY(add_place(layout, place));
        }
        mark = count & (count - 1) ? mark : place;
        place = page.tags.next;
        if (!place)
            return SPX_OK;
        if (place == mark) {
            layout->frames = 0;
            return FAIL(SPX_ERROR_INPUT, "its pages form a loop; it is damaged, so copy it again");
        }
        TRY(read_directory(input, place, &page.tags));
    }
}

enum { FRAME_COUNT, EXPOSURE, PIXEL_WIDTH, PIXEL_HEIGHT, ITEMS };

typedef struct eer_items {
    char texts[ITEMS][64], units[ITEMS][16];
    int current; /* ITEMS outside those that we want */
} eer_items;

static void XMLCALL start_item(void *user, const char *element, const char **attributes) {
    static const char *const names[] = {"numberOfFrames", "exposureTime", "sensorPixelSize.width",
                                        "sensorPixelSize.height"};
    eer_items *self = user;
    const char *name = "", *unit = NULL;
    for (; *attributes && strcmp(element, "item") == 0; attributes += 2) {
        name = strcmp(attributes[0], "name") == 0 ? attributes[1] : name;
        unit = strcmp(attributes[0], "unit") == 0 ? attributes[1] : unit;
    }
    for (self->current = 0; self->current < ITEMS && strcmp(name, names[self->current]) != 0;)
        self->current++;
    if (self->current < ITEMS) {
        self->texts[self->current][0] = '\0';
        snprintf(self->units[self->current], sizeof *self->units, "%s",
                 unit                        ? unit
                 : self->current == EXPOSURE ? "s"
                                             : "m");
    }
}

static void XMLCALL end_item(void *user, const char *element) {
    (void)element;
    ((eer_items *)user)->current = ITEMS;
}

static void XMLCALL take_text(void *user, const char *text, int length) {
    eer_items *self = user;
    if (self->current < ITEMS) {
        char *kept = self->texts[self->current];
        strncat(kept, text, MIN((size_t)length, sizeof *self->texts - 1 - strlen(kept)));
    }
}

/* The frames can be read without it, so XML that is damaged only states nothing. */
static spx_status read_metadata(const tiff_directory *first, file_layout *layout) {
    eer_items items = {.current = ITEMS};
    char *xml;
    spx_status status = tag_text(first, METADATA_TAG, &xml);
    XML_Parser parser = status == SPX_OK ? XML_ParserCreate(NULL) : NULL;
    if (parser) {
        XML_SetUserData(parser, &items);
        XML_SetElementHandler(parser, start_item, end_item);
        XML_SetCharacterDataHandler(parser, take_text);
        if (XML_Parse(parser, xml, (int)strnlen(xml, INT_MAX), true) != XML_STATUS_OK)
            items = (eer_items){0};
        XML_ParserFree(parser);
    }
    free(xml);
    TRY(status);
    double values[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        values[i] = leading_number(items.texts[i]);
    layout->pixel_size = square_pixel(in_angstrom(values[PIXEL_WIDTH], items.units[PIXEL_WIDTH]),
                                      in_angstrom(values[PIXEL_HEIGHT], items.units[PIXEL_HEIGHT]));
    layout->interval =
        fmax(in_seconds(values[EXPOSURE] / values[FRAME_COUNT], items.units[EXPOSURE]), 0);
    if (!(values[FRAME_COUNT] > layout->frames))
        return SPX_OK;
    spx_set_error("it is cut short after %d of the %.9g detector frames that its header claims",
                  layout->frames, values[FRAME_COUNT]);
    return note_damage(layout);
}

static spx_status shape_of(const eer_page *page, const eer_details *details, frame_shape *shape) {
    const int fine = details->fine_bits, most = MIN(page->x_bits, page->y_bits);
    if (fine > most)
        return FAIL(SPX_ERROR_INPUT,
                    "it places electrons to 1/%d of a pixel; give --upsample %d at most", 1 << most,
                    1 << most);
    const int bits = details->group <= UINT8_MAX ? 8 : details->group <= UINT16_MAX ? 16 : 32;
    return make_shape((int64_t)page->width << fine, (int64_t)page->height << fine,
                      &(sample_format){.bits = bits, .channels = 1}, shape);
}

static spx_status group_frames(const decoder *input, const eer_details *details,
                               file_layout *layout) {
    if (details->group > layout->frames)
        return FAIL(layout->damage ? SPX_ERROR_INPUT : SPX_ERROR_ARGUMENT,
                    "it has %d whole detector frames, which do not fill a --group of %d",
                    layout->frames, details->group);
    if (layout->frames % details->group)
        spx_log(SPX_LOG_INFO, "leaving out the last %d frames of %s, which do not fill a group",
                layout->frames % details->group, input->path);
    layout->frames /= details->group;
    layout->interval *= details->group;
    layout->pixel_size /= 1 << details->fine_bits;
    return SPX_OK;
}

static spx_status probe(decoder *input, file_layout *layout) {
    const int upsample = MAX(layout->reading->upsample, 1);
    if (upsample != 1 && upsample != 2 && upsample != 4)
        return FAIL(SPX_ERROR_ARGUMENT, "its grid can be made finer by --upsample 1, 2 or 4 only");
    eer_details *details = layout->details = malloc(sizeof *details);
    if (!details)
        return OUT_OF_MEMORY();
    *details = (eer_details){MAX(layout->reading->group, 1), upsample / 2};

    tiff_directory first;
    TRY(read_directory(input, 0, &first));
    const spx_status listed = list_frames(input, &first, layout);
    TRY(listed == SPX_ERROR_INPUT && layout->frames > 0 ? note_damage(layout) : listed);
    if (!layout->frames)
        return FAIL(SPX_ERROR_INPUT, "it is named as EER, and has no page of electron events");
    eer_page page;
    TRY(load_page(input, layout->places[0], &page));
    TRY(shape_of(&page, details, &layout->shape));
    TRY(find_dialect(input, &page, layout, &details->dialect));
    TRY(read_metadata(&first, layout));
    return group_frames(input, details, layout);
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    const eer_details *details = layout->details;
    memset(pixels, 0, frame_bytes(wanted));
    for (int i = frame * details->group; i < (frame + 1) * details->group; i++) {
        eer_page page;
        frame_shape found;
        int64_t spare;
        TRY(load_page(input, layout->places[i], &page));
        TRY(shape_of(&page, details, &found));
        TRY(check_shape(found, wanted));
        TRY(add_page(input, &page, details->dialect,
                     (canvas){pixels, wanted.type, details->fine_bits}, &spare));
        if (spare < 0)
            return FAIL(SPX_ERROR_INPUT,
                        "the events of its detector frame %d do not end at the last pixel; it is "
                        "damaged, so copy it again",
                        i);
    }
    return SPX_OK;
}

const image_format eer_format = {"EER", "eer",  recognises,
                                 probe, decode, TAKES_UPSAMPLE | SUMS_GROUPS};
