#include "piv/files/mask_shapes.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/c_locale.h"
#include "base/sorting.h"
#include "subpix/option.h"

/* A corner takes at least four letters of an option's text. */
enum { MOST_CORNERS = SPX_OPTION_TEXT_SIZE / 4 };

/* In pixels. It keeps a centre that lies on an outline inside, whatever the rounding. */
static const double SLACK = 1e-6;
static const double FURTHEST = 1e9;

static const char BLANKS[] = " \t";

typedef struct corner {
    double x, y;
} corner;

/* Passes over the word if the text starts with it. */
static bool take_word(const char **text, const char *word) {
    const size_t length = strlen(word);
    if (strncasecmp(*text, word, length) != 0 || !strchr(" \t:;,", (*text)[length]))
        return false;
    *text += length + ((*text)[length] == ':');
    return true;
}

bool is_mask_of_shapes(const char *value) {
    const char *text = value;
    if (strcasecmp(value, "auto") == 0)
        return true;
    return access(value, F_OK) != 0 &&
           (take_word(&text, "polygon") || take_word(&text, "circle") || take_word(&text, "auto") ||
            (!strchr(value, '/') && strchr(value, ' ') && strchr(value, ',')));
}

/* A settings file's list of texts is joined by commas, so a comma before a word ends a shape. */
static bool is_at_end_of_shape(const char *text) {
    text += strspn(text, BLANKS);
    return !*text || *text == ';' ||
           (*text == ',' && isalpha((unsigned char)text[1 + strspn(text + 1, BLANKS)]));
}

/* Reads exactly `count` numbers between commas. */
static bool take_numbers(const char **text, int count, double *numbers) {
    for (int i = 0; i < count; i++) {
        char *end;
        const locale_t previous = enter_c_locale();
        numbers[i] = strtod(*text, &end);
        leave_c_locale(previous);
        if (end == *text || !(fabs(numbers[i]) <= FURTHEST))
            return false;
        *text = end + strspn(end, BLANKS);
        if (i + 1 == count)
            return is_at_end_of_shape(*text) || (*text > end && **text != ',');
        if (*(*text)++ != ',')
            break;
    }
    return false;
}

static corner on_canvas(const mask_canvas *canvas, const double *place) {
    return (corner){(place[0] - canvas->x) / canvas->step, (place[1] - canvas->y) / canvas->step};
}

/* Returns whether that took any pixel. */
static bool fill_span(const mask_canvas *canvas, int row, double left, double right) {
    const double first = MAX(ceil(left - SLACK), 0),
                 last = MIN(floor(right + SLACK), canvas->width - 1);
    if (first <= last)
        memset(canvas->pixels + (ptrdiff_t)row * canvas->width + (ptrdiff_t)first, 1,
               (size_t)(last - first) + 1);
    return first <= last;
}

/* A row is inside between every second crossing of the outline. The edges count that have `side`
 * between their ends, which lies just above or below the row, and so never on a corner. */
static bool fill_crossings(const mask_canvas *canvas, const corner *corners, int count, int row,
                           double side) {
    double crossings[MOST_CORNERS];
    int found = 0;
    for (int i = 0; i < count; i++) {
        const corner from = corners[i], to = corners[(i + 1) % count];
        if ((from.y < side) != (to.y < side))
            crossings[found++] =
                from.x + (to.x - from.x) * fmin(fmax((row - from.y) / (to.y - from.y), 0), 1);
    }
    sort_doubles(crossings, found);
    bool covers = false;
    for (int i = 0; i + 1 < found; i += 2)
        covers |= fill_span(canvas, row, crossings[i], crossings[i + 1]);
    return covers;
}

static spx_status draw_polygon(const char **text, const mask_canvas *canvas, bool *covers) {
    corner corners[MOST_CORNERS];
    int count = 0;
    for (; count < MOST_CORNERS && !is_at_end_of_shape(*text); count++) {
        double place[2];
        if (!take_numbers(text, 2, place))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "its corner %d is not two numbers; write 'polygon X,Y X,Y X,Y', or in a "
                        "settings file 'polygon: [[X, Y], [X, Y], [X, Y]]', with decimal points",
                        count + 1);
        corners[count] = on_canvas(canvas, place);
    }
    if (count < 3)
        return FAIL(SPX_ERROR_ARGUMENT, "a polygon needs 3 corners or more, and it has %d", count);
    for (int row = 0; row < canvas->height; row++) {
        *covers |= fill_crossings(canvas, corners, count, row, row - SLACK);
        *covers |= fill_crossings(canvas, corners, count, row, row + SLACK);
    }
    return SPX_OK;
}

static spx_status draw_circle(const char **text, const mask_canvas *canvas, bool *covers) {
    double numbers[3];
    if (!take_numbers(text, 3, numbers) || !is_at_end_of_shape(*text) || !(numbers[2] > 0))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "a circle needs its centre and a radius above 0; write 'circle X,Y,RADIUS', or "
                    "in a settings file 'circle: [X, Y, RADIUS]', with decimal points");
    const corner centre = on_canvas(canvas, numbers);
    const double radius = numbers[2] / canvas->step + SLACK;
    for (int row = 0; row < canvas->height; row++) {
        const double square = radius * radius - (row - centre.y) * (row - centre.y);
        if (square >= 0)
            *covers |= fill_span(canvas, row, centre.x - sqrt(square), centre.x + sqrt(square));
    }
    return SPX_OK;
}

static spx_status draw_shape(const char **text, const mask_canvas *canvas) {
    bool covers = false;
    if (take_word(text, "polygon"))
        TRY(draw_polygon(text, canvas, &covers));
    else if (take_word(text, "circle"))
        TRY(draw_circle(text, canvas, &covers));
    else
        return FAIL(SPX_ERROR_ARGUMENT, "give a polygon, a circle or auto, or an image alone");
    return covers ? SPX_OK
                  : FAIL(SPX_ERROR_ARGUMENT,
                         "it covers no pixel; x runs from %.6g to %.6g, and y from %.6g to %.6g",
                         canvas->x, canvas->x + (canvas->width - 1) * canvas->step, canvas->y,
                         canvas->y + (canvas->height - 1) * canvas->step);
}

spx_status draw_mask_shapes(const char *text, const mask_canvas *canvas, int *count,
                            bool *has_auto) {
    *count = 0;
    *has_auto = false;
    while (*(text += strspn(text, " \t;,"))) {
        const char *start = text;
        if (take_word(&text, "auto")) {
            *has_auto = true;
            continue;
        }
        const spx_status status = draw_shape(&text, canvas);
        ++*count;
        if (status != SPX_OK)
            return FAIL(status, "the mask's shape %d, '%.*s': %s", *count,
                        (int)MIN(strcspn(start, ";"), 60), start, spx_last_error());
    }
    return SPX_OK;
}
