#include "source/video.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sorting.h"
#include "source/clock.h"
#include "source/program.h"
#include "source/video_length.h"

/* Packets come out of order by no more than this, the most reference frames that H.264 allows. */
enum { REORDERING = 16 };

/* Gets each of ffprobe's lines of key=value, and returns SPX_EMPTY when it wants no more. */
typedef spx_status entry_visitor(void *context, const char *key, const char *value);

static spx_status read_entries(int output, const stop_check *stop, entry_visitor *visit,
                               void *context) {
    char text[4096], line[256];
    bool stopped = false;
    size_t length = 0;
    for (size_t count; (count = read_patiently(output, text, sizeof text, stop, &stopped));) {
        for (size_t i = 0; i < count; i++) {
            if (text[i] != '\n') {
                line[length] = text[i];
                length += length < sizeof line - 1;
                continue;
            }
            line[length] = '\0';
            length = 0;
            char *value = line;
            const char *key = strsep(&value, "=");
            if (value)
                TRY(visit(context, key, value));
        }
    }
    return stopped ? FAIL(SPX_INTERRUPTED, "stopped") : SPX_OK;
}

static spx_status ask_ffprobe(const char *path, const char *entries, const stop_check *stop,
                              entry_visitor *visit, void *context) {
    char *url; /* so that no name is taken for an option or a network address */
    if (asprintf(&url, "file:%s", path) < 0)
        return OUT_OF_MEMORY();
    // clang-format off
    const char *const arguments[] = {
        "ffprobe", "-v", "quiet", "-protocol_whitelist", "file", "-threads", "0",
        "-select_streams", "v:0", "-show_entries", entries, "-of", "default=nw=1", url, NULL};
    // clang-format on
    program prober = {0};
    int output;
    spx_status status = program_start(arguments, &prober, &output);
    free(url);
    if (status == SPX_OK)
        status = read_entries(output, stop, visit, context);
    close(output);
    program_stop(&prober);
    return status == SPX_EMPTY ? SPX_OK : status;
}

typedef struct stream_facts {
    char pixels[32], container[32];
    bool is_jpeg;
    bool is_limited; /* it says that black is 16 and white 235 */
    double tick, base_rate, mean_rate;
} stream_facts;

static double ratio_of(const char *text) {
    char *end;
    const long long above = strtoll(text, &end, 10);
    const long long below = *end == '/' ? strtoll(end + 1, NULL, 10) : 0;
    return above > 0 && below > 0 ? (double)above / (double)below : 0;
}

static spx_status note_fact(void *context, const char *key, const char *value) {
    stream_facts *self = context;
    if (strcmp(key, "pix_fmt") == 0)
        snprintf(self->pixels, sizeof self->pixels, "%.31s", value);
    else if (strcmp(key, "format_name") == 0)
        snprintf(self->container, sizeof self->container, "%.31s", value);
    else if (strcmp(key, "codec_name") == 0)
        self->is_jpeg = strcmp(value, "mjpeg") == 0;
    else if (strcmp(key, "color_range") == 0)
        self->is_limited = strcmp(value, "tv") == 0;
    else if (strcmp(key, "time_base") == 0)
        self->tick = ratio_of(value);
    else if (strcmp(key, "r_frame_rate") == 0)
        self->base_rate = ratio_of(value);
    else if (strcmp(key, "avg_frame_rate") == 0)
        self->mean_rate = ratio_of(value);
    return SPX_OK;
}

/* The names of deep formats end in their bits and byte order, as yuv420p10le and rgb48be do. */
static int bits_of(const char *pixels) {
    static const struct {
        const char *digits;
        int bits;
    } DEPTHS[] = {{"9", 9},   {"10", 10}, {"12", 12}, {"14", 14},
                  {"16", 16}, {"48", 16}, {"64", 16}, {"32", 32}};
    const char *order = pixels + MAX(strlen(pixels), 2) - 2;
    if (strcmp(order, "le") != 0 && strcmp(order, "be") != 0)
        return 8;
    for (int i = 0; i < LENGTH(DEPTHS); i++) {
        const size_t length = strlen(DEPTHS[i].digits);
        if ((size_t)(order - pixels) > length &&
            strncmp(order - length, DEPTHS[i].digits, length) == 0)
            return DEPTHS[i].bits;
    }
    return 8;
}

static video_values values_of(const stream_facts *facts, int bits) {
    const char *name = facts->pixels;
    if (strstr(name, "pal8"))
        return VIDEO_COLOUR;
    if (strstr(name, "rgb") || strstr(name, "bgr") || strstr(name, "gbr") || strstr(name, "bayer"))
        return bits > 8 ? VIDEO_COLOUR : VIDEO_CONVERTED;
    const bool is_yuv = !strstr(name, "gray") && !strstr(name, "mono");
    return is_yuv && facts->is_limited && bits == 8 ? VIDEO_CONVERTED : VIDEO_AS_STORED;
}

spx_status video_probe(const decoder *input, const stop_check *stop, video_format *video) {
    stream_facts facts = {0};
    TRY(ask_ffprobe(input->path,
                    "stream=codec_name,pix_fmt,color_range,time_base,r_frame_rate,avg_frame_rate:"
                    "format=format_name",
                    stop, note_fact, &facts));
    const int bits = bits_of(facts.pixels);
    if (bits > 16)
        return FAIL(SPX_ERROR_INPUT,
                    "its samples are %s, which would be cut to 16 bits; save the "
                    "frames as TIFF",
                    facts.pixels);
    *video = (video_format){values_of(&facts, bits), bits, facts.is_jpeg, is_video_cut(input)};
    /* For a stream without a container, ffmpeg makes up 25 frames a second. */
    if (has_extension(input->path, "mjpg mjpeg h264 h265"))
        return SPX_OK;
    /* Only Matroska's mean rate is the header's own. Any other falls with each dropped frame. */
    const double rate = strstr(facts.container, "matroska") && facts.mean_rate > 0
                            ? facts.mean_rate
                            : facts.base_rate;
    video->tick = facts.tick;
    video->interval = rate > 0 ? 1 / rate : 0;
    return SPX_OK;
}

typedef struct time_list {
    double *times, tick;
    int count, capacity, most;
    double shown; /* of the packet at hand, or NaN */
    bool has_pts, lacks_some;
} time_list;

static spx_status add_time(time_list *self, double time) {
    if (self->count == self->capacity) {
        double *grown = reallocarray(self->times, 2 * (size_t)self->capacity + 64, sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        self->times = grown;
        self->capacity = 2 * self->capacity + 64;
    }
    self->lacks_some |= isnan(time);
    self->times[self->count++] = time;
    return self->count < self->most ? SPX_OK : SPX_EMPTY;
}

/* A packet gives pts, dts and flags, in that order. AVI has only the dts, and a packet that is
 * flagged D is decoded but not shown. */
static spx_status note_time(void *context, const char *key, const char *value) {
    time_list *self = context;
    char *end;
    const double ticks = (double)strtoll(value, &end, 10);
    const double time = end > value ? ticks * self->tick : NAN;
    const bool is_pts = strcmp(key, "pts") == 0;
    if (is_pts && !self->has_pts && !isnan(time)) {
        self->has_pts = true;
        self->lacks_some |= self->count > 0;
    }
    if (is_pts || (strcmp(key, "dts") == 0 && !self->has_pts))
        self->shown = time;
    if (strcmp(key, "flags") == 0 && !strchr(value, 'D'))
        return add_time(self, self->shown);
    return strcmp(key, "best_effort_timestamp") == 0 ? add_time(self, time) : SPX_OK;
}

static spx_status check_evenness(time_list *list, const video_format *video, int most,
                                 bool *is_even) {
    *is_even = video->tick == 0 || !list->count;
    if (*is_even || list->lacks_some)
        return SPX_OK;
    sort_doubles(list->times, list->count);
    const frame_times frames = {list->times, MIN(list->count, most), video->interval, video->tick};
    frame_clock clock;
    TRY(find_clock(&frames, &clock));
    *is_even = clock.pause == 0;
    for (int i = 1; i < frames.count && *is_even; i++)
        *is_even = !follows_drop(&frames, &clock, i);
    return SPX_OK;
}

/* Packets are quick to list, but need not match frames one for one. So where their times are
 * uneven, the video is decoded to learn which frames that concerns. */
spx_status video_read_times(const char *path, const stop_check *stop, int most, video_format *video,
                            double **times) {
    time_list list = {.tick = video->tick, .most = most + REORDERING};
    bool is_even = true;
    spx_status status = ask_ffprobe(path, "packet=pts,dts,flags", stop, note_time, &list);
    if (status == SPX_OK)
        status = check_evenness(&list, video, most, &is_even);
    if (status == SPX_OK && !is_even) {
        list.count = 0;
        status = ask_ffprobe(path, "frame=best_effort_timestamp", stop, note_time, &list);
    }
    video->frames = status == SPX_OK ? MIN(list.count, most) : 0;
    *times = video->frames && video->tick > 0 ? list.times : NULL;
    if (!*times)
        free(list.times);
    return status;
}
