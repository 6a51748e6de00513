#include "align/files/defects.h"

#include <expat.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "formats/format_table.h"
#include "formats/table.h"
#include "formats/tiff_tags.h"

enum { DEFECTS_TAG = 65100 };

spx_status defect_map_create(int width, int height, defect_map *map) {
    *map = (defect_map){calloc((size_t)width, (size_t)height), width, height};
    return map->marks ? SPX_OK : OUT_OF_MEMORY();
}

/* `box` is x, y, width and height. It may reach over the far edges, as a whole line often does. One
 * that starts outside is of another camera or another grid. */
static spx_status mark_box(const defect_map *map, const double box[4], bool from_last_row) {
    for (int i = 0; i < 4; i++)
        if (box[i] != floor(box[i]) || box[i] < (i >= 2))
            return FAIL(SPX_ERROR_INPUT, "a defect is x and y from 0, and a width and a height "
                                         "from 1, all in whole pixels");
    if (box[0] >= map->width || box[1] >= map->height)
        return FAIL(SPX_ERROR_INPUT,
                    "the defect at x = %.0f, y = %.0f lies outside the %d x %d px; give this "
                    "camera's defects, on the grid of its frames",
                    box[0], box[1], map->width, map->height);
    const int x = (int)box[0], end = (int)fmin(box[1] + box[3], map->height);
    for (int y = (int)box[1]; y < end; y++)
        memset(map->marks + (from_last_row ? map->height - 1 - y : y) * map->width + x, 1,
               (size_t)fmin(box[2], map->width - x));
    return SPX_OK;
}

/* RELION and MotionCor2 reverse the rows of TIFF files, and take the others as they are. A list
 * counts rows as an MRC file does. */
static bool is_upside_down(container defects, movie_kind kind) {
    const bool differ = defects != OTHER_CONTAINER && kind.container != OTHER_CONTAINER &&
                        (defects == TIFF_CONTAINER) != (kind.container == TIFF_CONTAINER);
    return differ != is_reversed(kind);
}

typedef struct listing {
    const defect_map *map;
    bool from_last_row;
} listing;

static spx_status take_row(void *context, const double *values) {
    const listing *self = context;
    return mark_box(self->map, values, self->from_last_row);
}

/* A list that is empty is more likely a failed export than that of a perfect detector. */
static spx_status read_list(const char *path, movie_kind kind, const defect_map *map) {
    TRY(read_table(path, (const char *[]){"x", "y", "w", "h", NULL}, 0, take_row,
                   &(listing){map, is_upside_down(MRC_CONTAINER, kind)}));
    return memchr(map->marks, 1, (size_t)map->width * (size_t)map->height)
               ? SPX_OK
               : FAIL(SPX_ERROR_ARGUMENT, "%s lists no defects; check it, or leave out --defects",
                      path);
}

static spx_status copy_map(const char *path, const spx_image *image, movie_kind kind,
                           const defect_map *map) {
    const int repeats = map->width / image->width;
    if (repeats > kind.upsample || image->width * repeats != map->width ||
        image->height * repeats != map->height)
        return FAIL(
            SPX_ERROR_INPUT,
            "the map of defects %s is %d x %d px, but %d x %d is needed; give this camera's", path,
            image->width, image->height, map->width, map->height);
    const bool from_last_row = is_upside_down(container_of_name(path), kind);
    int count = 0;
    for (int y = 0, i = 0; y < map->height; y++) {
        const int row = (from_last_row ? map->height - 1 - y : y) / repeats;
        for (int x = 0; x < map->width; x++, i++)
            count += map->marks[i] = image_pixel(image, x / repeats, row) != 0;
    }
    return 2 * count < map->width * map->height
               ? SPX_OK
               : FAIL(SPX_ERROR_ARGUMENT,
                      "%s marks most pixels as defects; give a map that is 0 at the good ones",
                      path);
}

spx_status read_defects(const char *path, movie_kind kind, defect_map *map) {
    if (!is_image_name(path))
        return read_list(path, kind, map);
    spx_image image;
    TRY(spx_image_load(path, &image));
    const spx_status status = copy_map(path, &image, kind, map);
    free((void *)image.data);
    return status;
}

typedef struct xml_reader {
    const defect_map *map;
    char text[128]; /* of the element at hand */
    spx_status status;
} xml_reader;

static void XMLCALL start_element(void *user, const char *name, const char **attributes) {
    (void)name;
    (void)attributes;
    ((xml_reader *)user)->text[0] = '\0';
}

static void XMLCALL take_text(void *user, const char *text, int length) {
    xml_reader *self = user;
    strncat(self->text, text, MIN((size_t)length, sizeof self->text - 1 - strlen(self->text)));
}

/* Returns how many numbers the text has between separators, or 0 if it has anything else. */
static int read_numbers(const char *text, char separator, double numbers[4]) {
    for (int count = 0; count < 4; text++) {
        char *end;
        numbers[count++] = (double)strtol(text, &end, 10);
        if (end == text)
            break;
        text = end + strspn(end, " \t\r\n");
        if (*text != separator)
            return *text ? 0 : count;
    }
    return 0;
}

/* A point is x,y, an area x0,y0,x1,y1, and columns or rows are first-last. Ends are included. */
static spx_status mark_element(const defect_map *map, const char *name, const char *text) {
    const bool is_column = strcmp(name, "col") == 0, is_row = strcmp(name, "row") == 0;
    const bool is_area = strcmp(name, "area") == 0;
    if (!is_column && !is_row && !is_area && strcmp(name, "point") != 0)
        return SPX_OK;
    double at[4] = {0};
    const int count = read_numbers(text, is_column || is_row ? '-' : ',', at);
    if (is_column || is_row ? count != 1 && count != 2 : count != (is_area ? 4 : 2))
        return FAIL(SPX_ERROR_INPUT, "'%s' is not a %s", text, name);
    const double lines = at[count - 1] - at[0] + 1;
    return mark_box(map,
                    is_column ? (double[]){at[0], 0, lines, map->height}
                    : is_row  ? (double[]){0, at[0], map->width, lines}
                    : is_area ? (double[]){at[0], at[1], at[2] - at[0] + 1, at[3] - at[1] + 1}
                              : (double[]){at[0], at[1], 1, 1},
                    false);
}

static void XMLCALL end_element(void *user, const char *name) {
    xml_reader *self = user;
    if (self->status == SPX_OK)
        self->status = mark_element(self->map, name, self->text);
}

static spx_status mark_xml(const char *xml, const defect_map *map) {
    xml_reader reader = {map};
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return OUT_OF_MEMORY();
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, start_element, end_element);
    XML_SetCharacterDataHandler(parser, take_text);
    if (XML_Parse(parser, xml, (int)strnlen(xml, INT_MAX), true) != XML_STATUS_OK)
        reader.status = FAIL(SPX_ERROR_INPUT, "its XML is damaged; copy it again");
    XML_ParserFree(parser);
    return reader.status;
}

static spx_status read_xml(decoder *input, const char *path, char **xml) {
    tiff_directory tags;
    TRY(decoder_open(input, path));
    if (!is_tiff(input))
        return SPX_OK;
    TRY(read_directory(input, 0, &tags));
    TRY(tag_text(&tags, DEFECTS_TAG, xml));
    const tiff_tag tag = find_tag(&tags, DEFECTS_TAG);
    return !tag.count || holds(input, tag.place, tag.count)
               ? SPX_OK
               : FAIL(SPX_ERROR_INPUT, "it is cut short; copy it again");
}

spx_status read_defects_of_gain(const char *path, defect_map *map) {
    decoder input = {0};
    char *xml = NULL;
    spx_status status = read_xml(&input, path, &xml);
    if (status == SPX_OK && xml && *xml)
        status = mark_xml(xml, map);
    free(xml);
    decoder_free(&input);
    return status == SPX_OK
               ? SPX_OK
               : FAIL(status, "cannot read the defects that %s lists: %s", path, spx_last_error());
}
