#include "formats/im7_records.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "formats/camera_file.h"

enum { RECORD_END = 0, RECORD_SCALE_X = 1, RECORD_SCALE_Y = 2, RECORD_TEXT = 6, RECORD_FLOATS = 8 };
enum { RECORD_HEADER = 8, LONGEST_RECORD = 512, MOST_DEVICES = 64 };

/* Here and below, a number that the file does not give is NaN. */
typedef struct frame_facts {
    uint64_t camera; /* a hash of its name, or 0 */
    double time;     /* seconds */
    double scale[2]; /* metres a pixel, in x and y */
    bool has_scale;
} frame_facts;

/* A quantity that DaVis logs with the images. One of them is the time between a laser's pulses. */
typedef struct device_trace {
    bool is_pulse_gap;
    double value, unit; /* the unit is in seconds */
} device_trace;

typedef struct records {
    frame_facts *frames;
    int frame_count;
    double scale[2]; /* for frames without their own */
    device_trace devices[MOST_DEVICES];
    bool is_mosaic;
} records;

/* Returns the size of a unit such as "mm" or "[us]", if its last letter is `base`. The micro sign
 * comes in Latin-1 or UTF-8. */
static double size_of_unit(const char *unit, char base) {
    static const struct {
        const char *prefix;
        double size;
    } known[] = {{"", 1},        {"c", 1e-2},        {"m", 1e-3}, {"u", 1e-6},
                 {"\xB5", 1e-6}, {"\xC2\xB5", 1e-6}, {"n", 1e-9}};
    unit += strspn(unit, " \n[");
    const size_t length = strcspn(unit, "]\r\n");
    for (int i = 0; i < LENGTH(known); i++)
        if (length == strlen(known[i].prefix) + 1 && unit[length - 1] == base &&
            strncmp(unit, known[i].prefix, length - 1) == 0)
            return known[i].size;
    return NAN;
}

/* A scale is a slope, an offset and a unit. */
static double slope_of(const char *text, char base) {
    char *end;
    const double slope = strtod(text, &end);
    (void)strtod(end, &end);
    return slope * size_of_unit(end, base);
}

/* Returns the number in a name such as "CameraName2", or -1 if the name is another or the number
 * is not below `count`. */
static int index_in(const char *name, const char *stem, int count) {
    const size_t length = strlen(stem);
    if (strncmp(name, stem, length) != 0 || !isdigit((unsigned char)name[length]))
        return -1;
    char *end;
    const long index = strtol(name + length, &end, 10);
    return !*end && index < count ? (int)index : -1;
}

static void take_attribute(records *self, const char *name, const char *value) {
    static const char PULSE_GAP[] = "Reference time dt";
    const int camera = index_in(name, "CameraName", self->frame_count);
    if (camera >= 0 && *value)
        self->frames[camera].camera = hash_bytes(HASH_START, value, strlen(value));
    const int timed = index_in(name, "AcqTimeSeries", self->frame_count);
    if (timed >= 0) {
        char *unit;
        const double number = strtod(value, &unit);
        self->frames[timed].time = unit > value ? number * size_of_unit(unit, 's') : NAN;
    }
    for (int axis = 0; axis < 2; axis++) {
        const int frame = index_in(name, axis ? "FrameScaleY" : "FrameScaleX", self->frame_count);
        if (frame >= 0) {
            self->frames[frame].scale[axis] = slope_of(value, 'm');
            self->frames[frame].has_scale = true;
        }
    }
    if (index_in(name, "RGBFrame", self->frame_count) >= 0 && strcmp(value, "0") != 0)
        self->is_mosaic = true;
    const int named = index_in(name, "DevDataAlias", MOST_DEVICES);
    if (named >= 0)
        self->devices[named].is_pulse_gap = strncmp(value, PULSE_GAP, strlen(PULSE_GAP)) == 0;
    const int scaled = index_in(name, "DevDataScaleI", MOST_DEVICES);
    if (scaled >= 0)
        self->devices[scaled].unit = slope_of(value, 's');
}

/* A name, padded to 4 bytes, comes before the numbers. Only a trace of one number is of use. */
static void take_trace(records *self, const char *data, size_t size) {
    const int device = index_in(data, "DevDataTrace", MOST_DEVICES);
    if (device >= 0 && size == ROUND_UP(strlen(data) + 1, 4) + sizeof(float))
        self->devices[device].value = f32_at((const uint8_t *)data + size - sizeof(float));
}

static void take_record(records *self, uint32_t type, char *data, size_t size) {
    char *equals = strchr(data, '=');
    if (type == RECORD_TEXT && equals) {
        *equals = '\0';
        take_attribute(self, data, equals + 1);
    } else if (type == RECORD_FLOATS) {
        take_trace(self, data, size);
    } else if ((type == RECORD_SCALE_X || type == RECORD_SCALE_Y) && strlen(data) < size) {
        data[strlen(data)] = '\n'; /* the unit follows a zero byte */
        self->scale[type - RECORD_SCALE_X] = slope_of(data, 'm');
    }
}

static spx_status read_records(const decoder *input, uint64_t place, records *self, bool *is_cut) {
    if (place == input->size)
        return SPX_OK;
    while (place + RECORD_HEADER <= input->size) {
        uint8_t header[RECORD_HEADER];
        TRY(read_at(input, place, sizeof header, header));
        const uint32_t type = u32_at(header), size = u32_at(header + 4);
        if (type == RECORD_END)
            return SPX_OK;
        place += RECORD_HEADER;
        if (size <= LONGEST_RECORD && place + size <= input->size) {
            char data[LONGEST_RECORD + 1] = {0};
            TRY(read_at(input, place, size, data));
            take_record(self, type, data, size);
        }
        place += size;
    }
    *is_cut = true;
    return SPX_OK;
}

/* Frame number camera * camera_step + time * time_step is that camera's at that time. */
typedef struct arrangement {
    int cameras, times, camera_step, time_step;
} arrangement;

static const frame_facts *facts_of(const records *self, arrangement order, int camera, int time) {
    return &self->frames[camera * order.camera_step + time * order.time_step];
}

static bool times_increase(const records *self, arrangement order) {
    for (int camera = 0; camera < order.cameras; camera++)
        for (int time = 1; time < order.times; time++)
            if (!(facts_of(self, order, camera, time)->time >
                  facts_of(self, order, camera, time - 1)->time))
                return false;
    return true;
}

static bool fits(const records *self, arrangement order) {
    for (int camera = 0; camera < order.cameras; camera++) {
        const uint64_t name = facts_of(self, order, camera, 0)->camera;
        for (int time = 1; time < order.times; time++)
            if (facts_of(self, order, camera, time)->camera != name)
                return false;
    }
    return order.cameras * order.times == self->frame_count;
}

/* Either each camera's frames lie together, or the cameras take turns. */
static spx_status arrange(const records *self, arrangement *order) {
    const int count = self->frame_count;
    int times = 1, named = self->frames[0].camera != 0;
    for (int i = 1; i < count; i++) {
        times += self->frames[i].camera == self->frames[0].camera;
        named += self->frames[i].camera != 0;
    }
    *order = (arrangement){count / times, times, times, 1};
    if (!fits(self, *order))
        *order = (arrangement){count / times, times, 1, count / times};
    if (named ? named == count && fits(self, *order) : count <= 2 || times_increase(self, *order))
        return SPX_OK;
    return FAIL(SPX_ERROR_INPUT,
                "it does not say which of its %d frames are other cameras and which are later "
                "times; export each camera on its own",
                count);
}

/* A timing unit may have several such gaps, and nothing says which belongs to a camera. */
static double pulse_gap(const records *self) {
    double gap = NAN;
    for (const device_trace *trace = self->devices; trace < self->devices + MOST_DEVICES; trace++) {
        const double own = trace->value * trace->unit;
        if (trace->is_pulse_gap && (!isnormal(own) || own < 0 || (!isnan(gap) && own != gap)))
            return NAN;
        gap = trace->is_pulse_gap ? own : gap;
    }
    return gap;
}

/* Both exposures of a double frame may bear one time. They are then given none, as the time from
 * one file to the next would otherwise pass for the time between them. */
static spx_status set_times(records *self, arrangement order, file_layout *layout) {
    const double gap = order.times == 2 ? pulse_gap(self) : NAN;
    for (int camera = 0; camera < order.cameras && gap > 0; camera++) {
        frame_facts *first = &self->frames[camera * order.camera_step];
        first[order.time_step].time = first->time + gap;
    }
    layout->interval = gap > 0 ? gap : 0;
    if (!isfinite(self->frames[0].time) || !times_increase(self, order))
        return SPX_OK;
    layout->times = calloc((size_t)layout->frames, sizeof *layout->times);
    if (!layout->times)
        return OUT_OF_MEMORY();
    for (int i = 0; i < layout->frames; i++)
        layout->times[i] = self->frames[i / layout->planes].time;
    return SPX_OK;
}

/* The slope in y is usually negative. Pixels that are not square have no one size. */
static double pixel_size_of(const records *self, const frame_facts *frame) {
    const double *scale = frame->has_scale ? frame->scale : self->scale;
    const double x = fabs(scale[0]), y = fabs(scale[1]);
    return isnormal(x) && fabs(x - y) <= 1e-4 * x ? 1e10 * x : 0;
}

static spx_status fill_layout(records *self, file_layout *layout) {
    if (self->is_mosaic)
        return refuse_mosaic();
    arrangement order;
    TRY(arrange(self, &order));
    layout->channels = order.cameras;
    layout->plane_step = 1;
    layout->channel_step = order.camera_step * layout->planes;
    layout->time_step = order.time_step * layout->planes;
    layout->time_count = order.times;
    layout->is_double_frame = order.times == 2;
    const int camera = MIN(MAX(layout->reading->channel, 0), order.cameras - 1);
    layout->pixel_size = pixel_size_of(self, facts_of(self, order, camera, 0));
    return set_times(self, order, layout);
}

spx_status read_im7_records(const decoder *input, uint64_t place, file_layout *layout,
                            bool *is_cut) {
    records self = {.frame_count = layout->frames / layout->planes, .scale = {NAN, NAN}};
    self.frames = calloc((size_t)self.frame_count, sizeof *self.frames);
    if (!self.frames)
        return OUT_OF_MEMORY();
    for (int i = 0; i < self.frame_count; i++)
        self.frames[i] = (frame_facts){0, NAN, {NAN, NAN}};
    for (int i = 0; i < MOST_DEVICES; i++)
        self.devices[i] = (device_trace){false, NAN, NAN};
    const locale_t previous = enter_c_locale();
    spx_status status = read_records(input, place, &self, is_cut);
    leave_c_locale(previous);
    if (status == SPX_OK && !*is_cut)
        status = fill_layout(&self, layout);
    free(self.frames);
    return status;
}
