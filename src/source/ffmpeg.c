#include "source/ffmpeg.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/format.h"

bool is_video_name(const char *path) {
    return has_extension(path, "avi mp4 m4v mov mkv webm mpg mpeg mts m2ts ts wmv flv ogv y4m nut "
                               "mxf gif mjpg mjpeg h264 h265");
}

/* ffmpeg changes values unless it is told that both sides have the same range. Colour comes as it
 * is, for our own luma, where ffmpeg's would lose levels. */
static const char *conversion_of(const video_format *video) {
    const bool is_deep = video->bits > 8;
    switch (video->values) {
    case VIDEO_AS_STORED:
        return is_deep ? "scale=in_range=pc:out_range=pc,format=gray16be"
                       : "scale=in_range=pc:out_range=pc,format=gray";
    case VIDEO_COLOUR:
        return is_deep ? "format=rgb48be" : "format=rgb24";
    default:
        return "null";
    }
}

spx_status ffmpeg_start(const char *path, const video_format *video, program *self, int *frames) {
    char *url; /* so that no name is taken for an option or a network address */
    if (asprintf(&url, "file:%s", path) < 0)
        return OUT_OF_MEMORY();
    /* The frames are numbered anew, since ffmpeg complains if two times round to the same tick. */
    char filters[128];
    snprintf(filters, sizeof filters, "settb=1,setpts=N,%s", conversion_of(video));
    /* Every frame once, at its own size, and none after one that is damaged. An error loses the
     * frames that other threads have in hand, so a file that is known to be cut gets one thread.
     * The JPEG decoder fills in what it cannot read, unless it is told to give up. */
    // clang-format off
    const char *const arguments[] = {
        "ffmpeg", "-nostdin", "-v", "error", "-xerror", "-protocol_whitelist", "file",
        "-threads", video->is_cut ? "1" : "0",
        "-fflags", video->is_cut ? "+discardcorrupt" : "-discardcorrupt",
        "-err_detect", video->is_jpeg ? "+explode" : "-explode",
        "-i", url, "-map", "0:v:0", "-vf", filters, "-enc_time_base", "1",
        "-fps_mode", "passthrough", "-f", "image2pipe",
        "-c:v", video->values == VIDEO_COLOUR ? "ppm" : "pgm", "-noautoscale", "-", NULL};
    // clang-format on
    const spx_status status = program_start(arguments, self, frames);
    free(url);
    return status;
}

/* ffmpeg hides some damage and says so only in its log, so every error there counts, but for these.
 * They concern a maker's own notes in the stream, the order of times, or a recording that starts at
 * a frame which is whole without being the first of its encoder. */
static bool is_harmless(const char *line) {
    static const char *const HARMLESS[] = {
        "unable to decode APP fields",  "SEI type",
        "monotonically increasing dts", "mmco: unref short failure",
        "co located POCs unavailable",  "Last message repeated",
    };
    for (int i = 0; i < LENGTH(HARMLESS); i++)
        if (strstr(line, HARMLESS[i]))
            return true;
    return false;
}

spx_status ffmpeg_outcome(program *self) {
    const bool succeeded = program_wait(self);
    FILE *log = fdopen(self->log, "r");
    if (!log) {
        close(self->log);
        return OUT_OF_MEMORY();
    }
    char line[512];
    bool has_error = false;
    fseek(log, 0, SEEK_SET);
    while (!has_error && fgets(line, sizeof line, log))
        has_error = !is_harmless(line);
    fclose(log);
    if (succeeded && !has_error)
        return SPX_OK;
    return FAIL(SPX_ERROR_INPUT, "ffmpeg cannot decode it from here on (%.*s); copy it again",
                has_error ? (int)strcspn(line, "\n") : 0, line);
}
