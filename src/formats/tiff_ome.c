/* OME-TIFF, whose XML says which channel, plane and time each page holds. */
#include <expat.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/tiff_stack.h"
#include "formats/tiff_units.h"

enum { C, Z, T, AXES };
enum { NAME_SIZE = 256 };

static const char LETTERS[] = "CZT";

/* What a Pixels element says. Its channels are those of whole pages. */
typedef struct ome_image {
    int64_t sizes[AXES];
    int order[AXES]; /* fastest first */
    double pixel_size, interval;
    bool has_runs, is_here, is_elsewhere;
} ome_image;

/* What a TiffData element says: pages that follow each other. */
typedef struct page_run {
    int64_t first_page, count; /* the count is -1 for as many as there are */
    int64_t start[AXES];
    bool names_a_file, has_our_name;
    char uuid[NAME_SIZE];
} page_run;

typedef struct ome_page {
    int64_t rank; /* among all of the image's, with channels fastest and times slowest; or -1 */
    uint64_t place;
    double time;
} ome_page;

typedef struct ome_reader {
    const char *file_name;
    char uuid[NAME_SIZE];
    int64_t samples;
    ome_image current, ours;
    page_run run;
    bool in_uuid, is_sorted;
    int images, images_here;
    ome_page *pages;
    int page_count;
    int64_t claimed;
    const char *fault;
} ome_reader;

static const char *const SENSELESS = "its OME description is damaged; save it again";
static const char *const MISPLACED =
    "its OME TiffData leave out some of its planes or pages, or use one twice; save it again";

bool is_ome(const char *description) {
    const char *start = strchr(description, '<');
    return start && start - description < 8 && (strstr(start, "<OME") || strstr(start, ":OME "));
}

static const char *attribute(const char **attributes, const char *name, const char *absent) {
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return absent;
}

static int64_t whole(ome_reader *self, const char **attributes, const char *name, int64_t absent) {
    const char *text = attribute(attributes, name, NULL);
    const int64_t value = text ? strtoll(text, NULL, 10) : absent;
    if (text && (value < 0 || value > SPX_MAX_FRAMES)) {
        self->fault = SENSELESS;
        return absent;
    }
    return value;
}

static double real(const char **attributes, const char *name) {
    return leading_number(attribute(attributes, name, NULL));
}

static int64_t page_total(const ome_image *image) {
    return image->sizes[C] * image->sizes[Z] * image->sizes[T];
}

static int64_t rank_of(const int64_t sizes[AXES], const int64_t at[AXES]) {
    for (int axis = 0; axis < AXES; axis++)
        if (at[axis] >= sizes[axis])
            return -1;
    return at[C] + sizes[C] * (at[Z] + sizes[Z] * at[T]);
}

static int64_t index_along(const ome_image *image, int64_t rank, int axis) {
    for (int faster = 0; faster < axis; faster++)
        rank /= image->sizes[faster];
    return rank % image->sizes[axis];
}

static void start_image(ome_reader *self, const char **attributes) {
    ome_image image = {
        .sizes = {CEIL_DIV(whole(self, attributes, "SizeC", 1), self->samples),
                  whole(self, attributes, "SizeZ", 1), whole(self, attributes, "SizeT", 1)},
        .pixel_size = square_pixel(in_angstrom(real(attributes, "PhysicalSizeX"),
                                               attribute(attributes, "PhysicalSizeXUnit", "um")),
                                   in_angstrom(real(attributes, "PhysicalSizeY"),
                                               attribute(attributes, "PhysicalSizeYUnit", "um"))),
        .interval = in_seconds(real(attributes, "TimeIncrement"),
                               attribute(attributes, "TimeIncrementUnit", "s")),
    };
    const char *order = attribute(attributes, "DimensionOrder", "XYCZT");
    double total = 1;
    for (int axis = 0; axis < AXES; axis++) {
        const char *letter = strlen(order) == 2 + AXES ? strchr(order + 2, LETTERS[axis]) : NULL;
        total *= letter ? (double)image.sizes[axis] : 0;
        image.order[letter ? letter - order - 2 : 0] = axis;
    }
    if (total < 1 || total > SPX_MAX_FRAMES)
        self->fault = SENSELESS;
    self->current = image;
    self->images++;
}

static void start_run(ome_reader *self, const char **attributes) {
    const bool names_a_page = attribute(attributes, "IFD", NULL) != NULL;
    const int64_t older_count = whole(self, attributes, "NumPlanes", names_a_page ? 1 : -1);
    self->run = (page_run){
        .first_page = whole(self, attributes, "IFD", 0),
        .count = whole(self, attributes, "PlaneCount", older_count),
        .start = {whole(self, attributes, "FirstC", 0), whole(self, attributes, "FirstZ", 0),
                  whole(self, attributes, "FirstT", 0)},
    };
}

/* A file keeps its UUID when it is renamed. */
static bool run_is_here(const ome_reader *self) {
    const page_run *run = &self->run;
    return !run->names_a_file ||
           (*self->uuid && *run->uuid ? strcmp(self->uuid, run->uuid) == 0 : run->has_our_name);
}

static void place_run(ome_reader *self) {
    ome_image *image = &self->current;
    page_run *run = &self->run;
    image->has_runs = true;
    if (!run_is_here(self)) {
        image->is_elsewhere = true;
        return;
    }
    self->images_here += !image->is_here;
    image->is_here = true;
    if (self->images_here > 1)
        return;
    const int64_t count = run->count > 0 ? run->count : page_total(image);
    self->claimed = MAX(self->claimed, run->first_page + count);
    for (int64_t i = run->first_page; i < MIN(run->first_page + count, self->page_count); i++) {
        const int64_t rank = rank_of(image->sizes, run->start);
        if (rank < 0 || self->pages[i].rank >= 0 || self->is_sorted) {
            self->fault = MISPLACED;
            return;
        }
        self->pages[i].rank = rank;
        for (int k = 0; k < AXES; k++) {
            const int axis = image->order[k];
            if (++run->start[axis] < image->sizes[axis] || k == AXES - 1)
                break;
            run->start[axis] = 0;
        }
    }
}

/* Pages that have no rank come last. */
static int by_rank(const void *first, const void *second) {
    const ome_page *a = first, *b = second;
    const uint64_t left = (uint64_t)a->rank, right = (uint64_t)b->rank;
    return (left > right) - (left < right);
}

/* TiffData elements come before Plane elements. An image that has none starts at the first page. */
static void finish_runs(ome_reader *self) {
    if (!self->current.has_runs) {
        self->run = (page_run){.count = -1};
        place_run(self);
    }
    if (self->current.is_here && !self->is_sorted) {
        qsort(self->pages, (size_t)self->page_count, sizeof *self->pages, by_rank);
        self->is_sorted = true;
    }
}

static void note_time(ome_reader *self, const char **attributes) {
    finish_runs(self);
    const int64_t at[] = {whole(self, attributes, "TheC", 0), whole(self, attributes, "TheZ", 0),
                          whole(self, attributes, "TheT", 0)};
    const ome_page key = {rank_of(self->current.sizes, at)};
    ome_page *page = bsearch(&key, self->pages, (size_t)self->page_count, sizeof key, by_rank);
    const double second = in_seconds(1, attribute(attributes, "DeltaTUnit", "s"));
    if (self->current.is_here && page && second > 0)
        page->time = real(attributes, "DeltaT") * second;
}

static const char *without_prefix(const char *name) {
    return strchr(name, ':') ? strchr(name, ':') + 1 : name;
}

static void XMLCALL start_element(void *user, const char *name, const char **attributes) {
    ome_reader *self = user;
    name = without_prefix(name);
    if (self->fault)
        return;
    if (strcmp(name, "OME") == 0) {
        snprintf(self->uuid, sizeof self->uuid, "%s", attribute(attributes, "UUID", ""));
    } else if (strcmp(name, "Pixels") == 0) {
        start_image(self, attributes);
    } else if (strcmp(name, "TiffData") == 0) {
        start_run(self, attributes);
    } else if (strcmp(name, "UUID") == 0) {
        self->in_uuid = self->run.names_a_file = true;
        self->run.has_our_name =
            strcmp(attribute(attributes, "FileName", self->file_name), self->file_name) == 0;
    } else if (strcmp(name, "Plane") == 0 && self->images) {
        note_time(self, attributes);
    } else if (strncmp(name, "ModuloAlong", 11) == 0) {
        self->fault = "its OME description folds another axis, such as positions or angles, into "
                      "its channels, planes or times; save each in a file of its own";
    }
}

static void XMLCALL end_element(void *user, const char *name) {
    ome_reader *self = user;
    name = without_prefix(name);
    self->in_uuid = false;
    if (self->fault || !self->images)
        return;
    if (strcmp(name, "TiffData") == 0) {
        place_run(self);
    } else if (strcmp(name, "Pixels") == 0) {
        finish_runs(self);
        self->ours = self->current.is_here ? self->current : self->ours;
    }
}

static void XMLCALL take_text(void *user, const char *text, int length) {
    ome_reader *self = user;
    size_t used = self->in_uuid ? strlen(self->run.uuid) : NAME_SIZE;
    for (int i = 0; i < length && used + 1 < NAME_SIZE; i++)
        if (text[i] > ' ')
            self->run.uuid[used++] = text[i];
}

static spx_status parse(ome_reader *self, const char *xml) {
    const size_t length = (size_t)(strrchr(xml, '>') ? strrchr(xml, '>') + 1 - xml : 0);
    /* Some programs call their text UTF-8, and write the micro sign in Latin-1. */
    const bool is_latin = strstr(xml, "\"\xb5") != NULL;
    XML_Parser parser = XML_ParserCreate(is_latin ? "ISO-8859-1" : NULL);
    if (!parser)
        return OUT_OF_MEMORY();
    XML_SetUserData(parser, self);
    XML_SetElementHandler(parser, start_element, end_element);
    XML_SetCharacterDataHandler(parser, take_text);
    if (XML_Parse(parser, xml, (int)MIN(length, INT_MAX), true) != XML_STATUS_OK)
        self->fault = SENSELESS;
    XML_ParserFree(parser);
    if (self->fault)
        return FAIL(SPX_ERROR_INPUT, "%s", self->fault);
    if (self->images_here > 1)
        return FAIL(SPX_ERROR_INPUT,
                    "it holds %d OME positions or series, which are not frames in time; save each "
                    "in a file of its own",
                    self->images_here);
    if (!self->ours.is_here || self->pages[0].rank < 0)
        return FAIL(SPX_ERROR_INPUT,
                    "its OME channels and planes are described in another file, or "
                    "under another name; save the recording as one file");
    return SPX_OK;
}

/* A file that holds one channel or plane of a set needs that one chosen, so that a folder of them
 * is not run together. */
static spx_status check_share(const char *what, int64_t own, int64_t held, int64_t all, int chosen,
                              int *count) {
    if (held == all)
        return SPX_OK;
    if (held > 1)
        return FAIL(SPX_ERROR_INPUT,
                    "its OME TiffData put some of its %ss in other files; save them in one", what);
    *count = (int)all;
    if (chosen >= 0 && chosen != own)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "it holds only %s %d, and its OME TiffData put the others in other files; name "
                    "just the files of %s %d",
                    what, (int)own, what, chosen);
    return SPX_OK;
}

/* Finds the part of the image that is in this file. */
static void find_extent(const ome_reader *self, int64_t low[AXES], int64_t sizes[AXES]) {
    for (int axis = 0; axis < AXES; axis++) {
        int64_t least = INT32_MAX, most = 0;
        for (int i = 0; i < self->page_count && self->pages[i].rank >= 0; i++) {
            least = MIN(least, index_along(&self->ours, self->pages[i].rank, axis));
            most = MAX(most, index_along(&self->ours, self->pages[i].rank, axis));
        }
        low[axis] = self->ours.is_elsewhere ? least : 0;
        sizes[axis] = self->ours.is_elsewhere ? most - least + 1 : self->ours.sizes[axis];
    }
}

/* Times count only if every page has one, and they advance. */
static spx_status keep_times(const ome_reader *self, int64_t step, file_layout *layout) {
    bool is_timed = self->ours.sizes[T] > 1 && layout->frames > 0;
    for (int i = 0; is_timed && i < layout->frames; i++)
        is_timed = isfinite(self->pages[i].time) &&
                   (i < step || self->pages[i].time > self->pages[i - step].time);
    if (is_timed && !(layout->times = calloc((size_t)layout->frames, sizeof *layout->times)))
        return OUT_OF_MEMORY();
    for (int i = 0; is_timed && i < layout->frames; i++)
        layout->times[i] = self->pages[i].time;
    return SPX_OK;
}

static spx_status adopt(const ome_reader *self, tiff_stack *stack, file_layout *layout) {
    static const axis_kind kinds[] = {CHANNEL_AXIS, PLANE_AXIS, TIME_AXIS};
    const ome_image *image = &self->ours;
    int64_t low[AXES], sizes[AXES];
    find_extent(self, low, sizes);
    TRY(check_share("channel", low[C], sizes[C], image->sizes[C], layout->reading->channel,
                    &layout->channels));
    TRY(check_share("plane", low[Z], sizes[Z], image->sizes[Z], layout->reading->plane,
                    &layout->planes));
    for (int axis = 0; axis < AXES; axis++)
        TRY(add_axis(stack, kinds[axis], sizes[axis]));
    stack->pages = self->claimed;
    layout->pixel_size = image->pixel_size;
    layout->interval = fmax(image->interval, 0);

    int in_order = 0;
    bool has_moved = false;
    for (; in_order < self->page_count && self->pages[in_order].rank >= 0; in_order++) {
        int64_t at[AXES];
        for (int axis = 0; axis < AXES; axis++)
            at[axis] = index_along(image, self->pages[in_order].rank, axis) - low[axis];
        if (rank_of(sizes, at) != in_order)
            break;
        has_moved |= layout->places[in_order] != self->pages[in_order].place;
        layout->places[in_order] = self->pages[in_order].place;
    }
    /* Pages that were added to a plain time series continue it. */
    const bool has_grown = is_time_series(stack) && !has_moved && in_order == self->claimed;
    if (!in_order || (in_order < self->page_count && !has_grown && !layout->damage))
        return FAIL(SPX_ERROR_INPUT, "%s", MISPLACED);
    layout->frames = has_grown ? layout->frames : in_order;
    return has_grown && in_order < layout->frames ? SPX_OK
                                                  : keep_times(self, sizes[C] * sizes[Z], layout);
}

spx_status read_ome(const char *description, const tiff_directory *first, tiff_stack *stack,
                    file_layout *layout) {
    const char *path = first->input->path;
    const uint64_t samples = tag_whole(first, TIFFTAG_SAMPLESPERPIXEL, 0, 1);
    ome_reader reader = {
        .file_name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path,
        .samples = (int64_t)MIN(MAX(samples, 1), UINT16_MAX),
        .pages = calloc((size_t)layout->frames, sizeof(ome_page)),
        .page_count = layout->frames,
    };
    if (!reader.pages)
        return OUT_OF_MEMORY();
    for (int i = 0; i < layout->frames; i++)
        reader.pages[i] = (ome_page){-1, layout->places[i], NAN};
    spx_status status = parse(&reader, strchr(description, '<'));
    if (status == SPX_OK)
        status = adopt(&reader, stack, layout);
    else if (status == SPX_ERROR_INPUT && layout->frames == 1)
        status = SPX_OK; /* one page cannot be put in a wrong order */
    free(reader.pages);
    return status;
}
