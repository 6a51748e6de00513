#include "formats/photron_header.h"

#include <ctype.h>
#include <expat.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/c_locale.h"
#include "formats/camera_file.h"

enum { MOST_HEADER_BYTES = 16 << 20, VALUE_SIZE = 64, ELEMENT_PATH_SIZE = 128 };
enum { WIDTH, HEIGHT, FRAMES, BITS, STEP, RATE, COLOUR, CAMERA, FILE_FORMAT, FIELDS };

/* A .cihx file has several elements of one name, so they are known by their whole paths. */
static const struct {
    const char *key, *element;
} NAMES[FIELDS] = {
    [WIDTH] = {"Image Width", "/cih/imageDataInfo/resolution/width"},
    [HEIGHT] = {"Image Height", "/cih/imageDataInfo/resolution/height"},
    [FRAMES] = {"Total Frame", "/cih/frameInfo/totalFrame"},
    [BITS] = {"Color Bit", "/cih/imageDataInfo/colorInfo/bit"},
    [STEP] = {"Save Step", "/cih/frameInfo/skipFrame"},
    [RATE] = {"Record Rate(fps)", "/cih/recordInfo/recordRate"},
    [COLOUR] = {"Color Type", "/cih/imageDataInfo/colorInfo/type"},
    [CAMERA] = {"Camera Type", "/cih/deviceInfo/deviceName"},
    [FILE_FORMAT] = {"File Format", "/cih/imageFileInfo/fileFormat"},
};

typedef struct fields {
    char values[FIELDS][VALUE_SIZE];
    char path[ELEMENT_PATH_SIZE]; /* of the open XML element */
    int hidden_depth;             /* of the open elements for which the path has no room */
} fields;

/* Leading spaces are dropped. Unprintable bytes are masked, since a value may go into a message. */
static void append(char value[VALUE_SIZE], const char *text, size_t size) {
    size_t length = strlen(value);
    for (size_t i = 0; i < size && length + 1 < VALUE_SIZE; i++)
        if (length || !isspace((unsigned char)text[i]))
            value[length++] = isspace((unsigned char)text[i])   ? ' '
                              : text[i] > ' ' && text[i] <= '~' ? text[i]
                                                                : '?';
    value[length] = '\0';
}

/* The lines are "key : value", up to an empty one. */
static void parse_lines(const char *text, size_t size, fields *found) {
    for (const char *line = text, *end; line < text + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line));
        const size_t length = end ? (size_t)(end - line) : 0; /* a cut line may lack digits */
        if (length == 0 || *line == '\r')
            return;
        for (int i = 0; i < FIELDS; i++) {
            const size_t key = strlen(NAMES[i].key);
            if (length > key + 2 && memcmp(line, NAMES[i].key, key) == 0 &&
                memcmp(line + key, " :", 2) == 0 && !*found->values[i])
                append(found->values[i], line + key + 2, length - key - 2);
        }
    }
}

static void enter_element(void *context, const char *name, const char **attributes) {
    (void)attributes;
    fields *self = context;
    const size_t length = strlen(self->path);
    if (self->hidden_depth || length + 1 + strlen(name) >= sizeof self->path)
        self->hidden_depth++;
    else
        snprintf(self->path + length, sizeof self->path - length, "/%s", name);
}

static void leave_element(void *context, const char *name) {
    fields *self = context;
    if (self->hidden_depth)
        self->hidden_depth--;
    else
        self->path[strlen(self->path) - strlen(name) - 1] = '\0';
}

static void take_text(void *context, const char *text, int size) {
    fields *self = context;
    for (int i = 0; i < FIELDS && !self->hidden_depth; i++)
        if (strcmp(self->path, NAMES[i].element) == 0)
            append(self->values[i], text, (size_t)size);
}

/* The XML lies amid binary data. Latin-1 accepts a user's comment in any encoding. */
static spx_status parse_xml(const char *text, size_t size, fields *found) {
    static const char OPENING[] = "<cih>", CLOSING[] = "</cih>";
    const char *start = memmem(text, size, OPENING, strlen(OPENING));
    const char *end =
        start ? memmem(start, (size_t)(text + size - start), CLOSING, strlen(CLOSING)) : NULL;
    if (!end)
        return FAIL(SPX_ERROR_INPUT, "it has no whole <cih> element; copy it again");
    XML_Parser parser = XML_ParserCreate("ISO-8859-1");
    if (!parser)
        return OUT_OF_MEMORY();
    XML_SetUserData(parser, found);
    XML_SetElementHandler(parser, enter_element, leave_element);
    XML_SetCharacterDataHandler(parser, take_text);
    const spx_status status =
        XML_Parse(parser, start, (int)(end + strlen(CLOSING) - start), true) == XML_STATUS_OK
            ? SPX_OK
            : FAIL(SPX_ERROR_INPUT, "its XML is damaged (%s); copy it again",
                   XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    return status;
}

/* Returns NaN for what is not a number. */
static double number_in(const char *value) {
    char *end;
    const locale_t previous = enter_c_locale();
    const double number = strtod(value, &end);
    leave_c_locale(previous);
    return end > value && !*end ? number : NAN;
}

static spx_status take_count(const fields *found, int field, int64_t *count) {
    const double number = number_in(found->values[field]);
    if (!(number >= 0 && number <= UINT32_MAX) || number != floor(number))
        return FAIL(SPX_ERROR_INPUT, "its %s is missing or not a count", NAMES[field].key);
    *count = (int64_t)number;
    return SPX_OK;
}

/* A model's name has an M for mono or a C for colour, as in "type 1100K-M-64GB". */
static bool is_mono_camera(const char *model) {
    for (const char *mark = model; (mark = strstr(mark, "-M")); mark++)
        if (!isalpha((unsigned char)mark[2]))
            return true;
    return false;
}

/* "Raw" is whatever the sensor gave, which is a mosaic only if the camera is one for colour. */
static spx_status check_kind(const fields *found) {
    const char *colour = found->values[COLOUR], *format = found->values[FILE_FORMAT];
    if (*format && strcasecmp(format, "mraw") != 0)
        return FAIL(SPX_ERROR_INPUT, "it describes %s files, not an MRAW file", format);
    if (strcasecmp(colour, "raw") == 0)
        return is_mono_camera(found->values[CAMERA])
                   ? SPX_OK
                   : FAIL(SPX_ERROR_INPUT,
                          "its pixels are raw, from a camera not named as a mono model, so they "
                          "may be a colour mosaic (Bayer); export it in mono, or as TIFF");
    if (strcasestr(colour, "bayer"))
        return refuse_mosaic();
    if (*colour && strcasecmp(colour, "mono") != 0)
        return FAIL(SPX_ERROR_INPUT, "its colour type is %s; export it in mono, or as TIFF",
                    colour);
    return SPX_OK;
}

spx_status parse_photron_header(const char *text, size_t size, bool is_xml,
                                photron_header *header) {
    fields found = {0};
    if (is_xml)
        TRY(parse_xml(text, size, &found));
    else
        parse_lines(text, size, &found);
    for (int i = 0; i < FIELDS; i++)
        for (char *end = strchr(found.values[i], '\0'); end > found.values[i] && end[-1] == ' ';)
            *--end = '\0';
    TRY(check_kind(&found));
    const double rate = number_in(found.values[RATE]);
    *header = (photron_header){.rate = isnormal(rate) && rate > 0 ? rate : 0};
    TRY(take_count(&found, WIDTH, &header->width));
    TRY(take_count(&found, HEIGHT, &header->height));
    TRY(take_count(&found, FRAMES, &header->frames));
    TRY(take_count(&found, BITS, &header->bits));
    if (*found.values[STEP])
        TRY(take_count(&found, STEP, &header->step));
    header->step = MAX(header->step, 1);
    return SPX_OK;
}

static spx_status read_open_header(decoder *file, photron_header *header) {
    const size_t size = MIN(file->size, MOST_HEADER_BYTES);
    TRY(reserve_scratch(file, size + 1));
    TRY(read_at(file, 0, size, file->scratch));
    return parse_photron_header(file->scratch, size, has_extension(file->path, "cihx"), header);
}

static spx_status read_named_header(const char *path, photron_header *header) {
    decoder file = {0};
    spx_status status = decoder_open(&file, path);
    if (status == SPX_OK)
        status = read_open_header(&file, header);
    decoder_free(&file);
    return status == SPX_ERROR_INPUT
               ? FAIL(status, "its header is %s, and %s", path, spx_last_error())
               : status;
}

/* Looks for the same stem with another extension, which Windows may have left in either case. */
static bool find_sibling(const char *path, const char *lower, const char *upper,
                         char name[PATH_MAX]) {
    const char *dot = strrchr(path, '.'), *const endings[] = {lower, upper};
    for (int i = 0; dot && i < LENGTH(endings); i++)
        if (snprintf(name, PATH_MAX, "%.*s.%s", (int)(dot - path), path, endings[i]) < PATH_MAX &&
            access(name, F_OK) == 0)
            return true;
    return false;
}

static bool agree(const photron_header *a, const photron_header *b) {
    return a->width == b->width && a->height == b->height && a->frames == b->frames &&
           a->bits == b->bits && a->step == b->step && a->rate == b->rate;
}

spx_status read_photron_header(const char *frames_path, photron_header *header) {
    char newer[PATH_MAX], older[PATH_MAX];
    const bool has_newer = find_sibling(frames_path, "cihx", "CIHX", newer);
    const bool has_older = find_sibling(frames_path, "cih", "CIH", older);
    if (!has_newer && !has_older)
        return FAIL(SPX_ERROR_INPUT,
                    "its header, the .cihx or .cih file of the same name, is missing; put it "
                    "beside it");
    TRY(read_named_header(has_newer ? newer : older, header));
    if (!has_newer || !has_older)
        return SPX_OK;
    photron_header other;
    TRY(read_named_header(older, &other));
    return agree(header, &other)
               ? SPX_OK
               : FAIL(SPX_ERROR_INPUT, "its headers %s and %s disagree; move the wrong one away",
                      newer, older);
}

const char *photron_frames_name(const char *path, char name[PATH_MAX]) {
    return has_extension(path, "cih cihx") && access(path, F_OK) == 0 &&
                   find_sibling(path, "mraw", "MRAW", name)
               ? name
               : path;
}
