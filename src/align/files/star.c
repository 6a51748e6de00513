#include "align/files/star.h"

#include <math.h>
#include <string.h>

#include "base/c_locale.h"
#include "sink/draft.h"

static const double NOT_OBSERVED = -9999;

/* STAR has no escapes: a quotation mark ends a value only before a blank. */
static void print_name(FILE *stream, const char *label, const char *name) {
    const bool is_bare = !strpbrk(name, " \t\r\n#") && !strchr("_$'\";[]", *name);
    const char *quote = is_bare ? "" : strchr(name, '"') ? "'" : "\"";
    fprintf(stream, "%s %s", label, quote);
    for (; *name; name++)
        fputc((unsigned char)*name < ' ' || (*name == *quote && name[1] == ' ') ? '?' : *name,
              stream);
    fprintf(stream, "%s\n", quote);
}

static void print_general(FILE *stream, const star_movie *movie) {
    const spx_align_params *params = movie->params;
    fprintf(stream, "data_general\n\n_rlnImageSizeX %d\n_rlnImageSizeY %d\n_rlnImageSizeZ %lld\n",
            movie->width, movie->height, (long long)movie->first + movie->count);
    print_name(stream, "_rlnMicrographMovieName", movie->name);
    if (movie->gain_name && *movie->gain_name)
        print_name(stream, "_rlnMicrographGainName", movie->gain_name);
    fprintf(stream, "_rlnMicrographBinning %d\n", params->bin);
    if (!isnan(params->pixel_size))
        fprintf(stream, "_rlnMicrographOriginalPixelSize %f\n", params->pixel_size);
    if (!isnan(params->dose))
        fprintf(stream, "_rlnMicrographDoseRate %f\n_rlnVoltage %d\n", params->dose,
                params->voltage == SPX_200_KV ? 200 : 300);
    fprintf(stream, "_rlnMicrographStartFrame %lld\n_rlnMotionModelVersion 0\n\n",
            (long long)movie->first + 1);
}

/* The shift is the correction, and frames count from 1. */
static void print_shifts(FILE *stream, const star_movie *movie) {
    fputs("data_global_shift\n\nloop_\n_rlnMicrographFrameNumber #1\n_rlnMicrographShiftX #2\n"
          "_rlnMicrographShiftY #3\n",
          stream);
    for (int64_t i = -movie->first; i < movie->count; i++) {
        const bool known = i >= 0 && !isnan(movie->drift[i][0]);
        fprintf(stream, "%lld %f %f\n", (long long)movie->first + i + 1,
                known ? 0 - movie->drift[i][0] : NOT_OBSERVED,
                known ? 0 - movie->drift[i][1] : NOT_OBSERVED);
    }
    fputc('\n', stream);
}

spx_status star_save(const star_movie *movie, const char *path) {
    draft file;
    FILE *stream;
    TRY(draft_open(&file, path, &stream));
    const locale_t previous = enter_c_locale();
    print_general(stream, movie);
    print_shifts(stream, movie);
    leave_c_locale(previous);
    return draft_close_and_publish(&file, stream);
}
