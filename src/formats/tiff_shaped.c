/* The description in which tifffile keeps an array's shape, as JSON or in its older form. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "formats/tiff_stack.h"

enum { MOST_DIMENSIONS = 64 };

/* Slowest first, without those of size 1. Q is tifffile's letter for an unknown axis. */
typedef struct array_shape {
    int64_t sizes[MOST_DIMENSIONS];
    char letters[MOST_DIMENSIONS];
    int count;
} array_shape;

/* What follows a key of the outermost object. The user's own data may nest the same keys. */
static const char *member(const char *json, const char *key) {
    const size_t length = strlen(key);
    int depth = 0;
    for (const char *at = json; *at; at++) {
        depth += (*at == '{') - (*at == '}');
        if (*at != '"')
            continue;
        if (depth == 1 && strncmp(at + 1, key, length) == 0 &&
            strncmp(at + 1 + length, "\":", 2) == 0)
            return at + length + 3 + strspn(at + length + 3, " ");
        for (at++; *at != '"'; at++) {
            at += *at == '\\';
            if (!*at)
                return NULL;
        }
    }
    return NULL;
}

static const char *sizes_in(const char *description) {
    if (strncmp(description, "shape=(", 7) == 0)
        return description + 6;
    const char *list = *description == '{' ? member(description, "shape") : NULL;
    return list && *list == '[' ? list : NULL;
}

bool is_shaped(const char *description) {
    return sizes_in(description) != NULL;
}

static array_shape parse_shape(const char *description) {
    array_shape shape = {0};
    const char *letters = member(description, "axes");
    letters = letters && *letters == '"' ? letters + 1 : "";
    char *next = (char *)sizes_in(description);
    do {
        const char *start = next + 1;
        const int64_t size = strtoll(start, &next, 10);
        const char letter = (char)(isalpha((unsigned char)*letters) ? toupper(*letters++) : 'Q');
        if (next != start && size != 1) {
            shape.sizes[shape.count] = size;
            shape.letters[shape.count++] = letter;
        }
    } while (*next == ',' && shape.count < MOST_DIMENSIONS);
    return shape;
}

/* Removes the fastest axis, which must be of this size. */
static bool take_axis(array_shape *shape, uint64_t size, char *letter) {
    if (size == 1)
        return true;
    if (!shape->count || (uint64_t)shape->sizes[shape->count - 1] != size)
        return false;
    *letter = shape->letters[--shape->count];
    return true;
}

static spx_status kind_of(char letter, axis_kind *kind) {
    *kind = letter == 'T'           ? TIME_AXIS
            : letter == 'Z'         ? PLANE_AXIS
            : strchr("CSE", letter) ? CHANNEL_AXIS
                                    : UNNAMED_AXIS;
    if (*kind || letter == 'Q' || letter == 'I')
        return SPX_OK;
    return FAIL(SPX_ERROR_INPUT,
                "its axis %c holds positions or the like, and not times, channels or planes; save "
                "each in a file of its own",
                letter);
}

/* Unnamed axes follow the usual order of times, planes and channels. Only time needs no option, so
 * a guess at another axis is always shown to the user. */
static spx_status name_axes(tiff_stack *stack) {
    bool taken[PLANE_AXIS + 1] = {0};
    taken[stack->samples] = taken[stack->depth] = true;
    for (int i = 0; i < stack->axis_count; i++)
        taken[stack->axes[i].kind] = true;
    for (int i = stack->axis_count - 1; i >= 0 && !taken[TIME_AXIS]; i--) {
        taken[TIME_AXIS] = !stack->axes[i].kind;
        stack->axes[i].kind = taken[TIME_AXIS] ? TIME_AXIS : stack->axes[i].kind;
    }
    for (int i = 0; i < stack->axis_count; i++) {
        if (stack->axes[i].kind)
            continue;
        const axis_kind kind = taken[CHANNEL_AXIS] ? PLANE_AXIS : CHANNEL_AXIS;
        if (taken[kind])
            return FAIL(SPX_ERROR_INPUT,
                        "it has more axes than times, channels and planes, such as "
                        "positions; save each in a file of its own");
        stack->axes[i].kind = kind;
        taken[kind] = true;
    }
    return SPX_OK;
}

spx_status read_shaped(const char *description, const tiff_directory *tags, tiff_stack *stack) {
    array_shape shape = parse_shape(description);
    const uint64_t samples = tag_whole(tags, TIFFTAG_SAMPLESPERPIXEL, 0, 1);
    const bool separate = tag_whole(tags, TIFFTAG_PLANARCONFIG, 0, 0) == PLANARCONFIG_SEPARATE;
    char of_samples = 'Q', of_depth = 'Q', of_side;
    stack->may_repeat = true;

    /* A description that does not fit the page was copied from another file. */
    if (!take_axis(&shape, separate ? 1 : samples, &of_samples) ||
        !take_axis(&shape, tag_whole(tags, TIFFTAG_IMAGEWIDTH, 0, 0), &of_side) ||
        !take_axis(&shape, tag_whole(tags, TIFFTAG_IMAGELENGTH, 0, 0), &of_side) ||
        !take_axis(&shape, tag_whole(tags, TIFFTAG_IMAGEDEPTH, 0, 1), &of_depth) ||
        !take_axis(&shape, separate ? samples : 1, &of_samples))
        return SPX_OK;

    /* Unless told otherwise, tifffile saves any three or four images as one page of colour. */
    stack->style = (page_style){.keeps_indices = true,
                                .splits_colour = separate && samples > 1 && of_samples != 'S'};
    if (separate)
        TRY(kind_of(of_samples, &stack->samples));
    TRY(kind_of(of_depth, &stack->depth));
    if (stack->style.splits_colour && !stack->samples)
        stack->samples = CHANNEL_AXIS;
    while (shape.count-- > 0) {
        axis_kind kind;
        TRY(kind_of(shape.letters[shape.count], &kind));
        TRY(add_axis(stack, kind, shape.sizes[shape.count]));
    }
    const char *truncated = member(description, "truncated");
    stack->may_lack_directories = truncated && *truncated == 't';
    return name_axes(stack);
}
