/* A specimen that drifts and swells, seen by a counting detector. */
#include <stdlib.h>

#include "base/image.h"
#include "base/option_table.h"
#include "subpix/synth.h"
#include "synth/random.h"
#include "synth/texture.h"

enum { SCENE_MARGIN = 128 };
static const double LARGEST_DETAIL = 50, BLUR = 0.9, JITTER = 0.02;

#define OPTIONS_OF spx_synth_movie_params

const spx_option *spx_synth_movie_options(void) {
    static const spx_option options[] = {
        {WHOLE(width, "PX", 16, 16384), .help = "of a frame"},
        {WHOLE(height, "PX", 16, 16384), .help = "of a frame"},
        {WHOLE(frames, "N", 2, 1000000), .help = "of the movie"},
        {WHOLE(seed, "N", 0, INT32_MAX), .help = "of the scene, its path and the noise"},
        {REAL(counts, "N", 0.001, 30000), .help = "a pixel and frame"},
        {REAL(contrast, "SHARE", 0, 1), .help = "of the scene, RMS"},
        {REAL(travel, "PX", 0, 100), .help = "the length of the drift's path"},
        {REAL(swell, "PX", -100, 100), .help = "how far the corners move outwards"},
        {REAL(pattern, "SHARE", 0, 0.5), .help = "by which the pixels' responses differ, RMS"},
        {0},
    };
    return options;
}

spx_synth_movie_params spx_synth_movie_defaults(void) {
    return (spx_synth_movie_params){
        .width = 512, .height = 512, .frames = 24, .counts = 4, .contrast = 0.1, .travel = 10};
}

/* A stream of random numbers for each purpose. */
static uint64_t stream_of(const spx_synth_movie_params *params, int purpose, int frame) {
    uint64_t state = (uint64_t)params->seed << 32 | (uint64_t)purpose << 28 | (uint64_t)frame;
    return random_bits(&state);
}

enum { FOR_SCENE, FOR_HEADING, FOR_JITTER, FOR_NOISE, FOR_PATTERN };

/* How far along its path the drift is, from 0 to about 1. It is quick at first and then steady, as
 * under an electron beam. */
static double progress(const spx_synth_movie_params *params, int frame) {
    const double time = (double)frame / (params->frames - 1);
    return -0.5 * expm1(-5 * time) + 0.5 * time;
}

static double magnification(const spx_synth_movie_params *params, int frame) {
    return 1 + 2 * params->swell / hypot(params->width, params->height) * progress(params, frame);
}

void spx_synth_movie_truth(const spx_synth_movie_params *params, int frame, double x, double y,
                           double *dx, double *dy) {
    uint64_t path = stream_of(params, FOR_HEADING, 0),
             jitter = stream_of(params, FOR_JITTER, frame);
    const double along = progress(params, frame), stretch = magnification(params, frame) - 1;
    const double heading = 2 * M_PI * random_uniform(&path) + along, shake = frame ? JITTER : 0;
    *dx = params->travel * (along * cos(heading) + shake * random_normal(&jitter)) +
          stretch * (x - (params->width - 1) / 2.0);
    *dy = params->travel * (along * sin(heading) + shake * random_normal(&jitter)) +
          stretch * (y - (params->height - 1) / 2.0);
}

static float next_response(const spx_synth_movie_params *params, uint64_t *state) {
    return params->pattern > 0 ? expf((float)(params->pattern * random_bell(state))) : 1;
}

void spx_synth_movie_gain(const spx_synth_movie_params *params, float *gain) {
    uint64_t state = stream_of(params, FOR_PATTERN, 0);
    for (int i = 0; i < params->width * params->height; i++)
        gain[i] = 1 / next_response(params, &state);
}

static void draw_frame(const spx_synth_movie_params *params, const texture *scene, int frame,
                       spx_pixel type, void *pixels, float *row) {
    uint64_t noise = stream_of(params, FOR_NOISE, frame),
             pattern = stream_of(params, FOR_PATTERN, 0);
    const double zoom = magnification(params, frame);
    double dx, dy;
    spx_synth_movie_truth(params, frame, 0, 0, &dx, &dy);
    for (int y = 0; y < params->height; y++) {
        if (zoom == 1)
            texture_row(scene, -dx, y - dy, params->width, row);
        for (int x = 0; x < params->width; x++) {
            const float value =
                zoom == 1 ? row[x] : texture_at(scene, (x - dx) / zoom, (y - dy) / zoom);
            const double rate = params->counts * MAX(1 + params->contrast * value, 0) *
                                next_response(params, &pattern);
            store_pixel(pixels, y * params->width + x, type, random_count(&noise, rate));
        }
    }
}

spx_status spx_synth_movie(const spx_synth_movie_params *params, int first, int count,
                           spx_pixel type, void *pixels) {
    REQUIRE(params && pixels && is_pixel_type(type) && first >= 0);
    TRY(spx_options_check(spx_synth_movie_options(), params));
    texture scene;
    TRY(texture_create(params->width + SCENE_MARGIN, params->height + SCENE_MARGIN,
                       stream_of(params, FOR_SCENE, 0), LARGEST_DETAIL, BLUR, &scene));
    float *row = calloc((size_t)params->width, sizeof *row);
    const size_t bytes = (size_t)params->width * (size_t)params->height * type;
    for (int i = 0; i < count && row; i++)
        draw_frame(params, &scene, first + i, type, (char *)pixels + (size_t)i * bytes, row);
    const spx_status status = row ? SPX_OK : OUT_OF_MEMORY();
    free(row);
    free(scene.values);
    return status;
}
