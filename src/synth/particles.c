/* Pairs of particle images in a known flow. */
#include <stdlib.h>

#include "base/image.h"
#include "base/option_table.h"
#include "synth/particles.h"
#include "synth/random.h"

enum { LARGEST_DIAMETER = 30, WAVE_LENGTH = 128, COUNTS_PER_LEVEL_16_BIT = 200 };
static const double BACKGROUND = 10, BRIGHTEST = 170;

#define OPTIONS_OF spx_synth_piv_params

const spx_option *spx_synth_piv_options(void) {
    static const char *const flows[] = {"vortex", "uniform", "wave", NULL};
    static const spx_option options[] = {
        {WHOLE(width, "PX", 1, SPX_MAX_SIDE), .help = "of the images"},
        {WHOLE(height, "PX", 1, SPX_MAX_SIDE), .help = "of the images"},
        {CHOICE(flow, flows), .help = "the true motion"},
        {WHOLE(seed, "N", 0, INT32_MAX), .help = "of the random particles and noise"},
        {REAL(amplitude, "PX", -256, 256), .help = "greatest displacement of the vortex or wave"},
        {REAL(dx, "PX", -256, 256), .help = "the uniform flow, to the right"},
        {REAL(dy, "PX", -256, 256), .help = "the uniform flow, downwards"},
        {REAL(density, "N", 0, 1), .help = "particles a pixel"},
        {REAL(diameter, "PX", 0.5, LARGEST_DIAMETER), .help = "of a particle's image, at 1/e^2"},
        {REAL(noise, "COUNTS", 0, 255), .help = "standard deviation of the camera's noise"},
        {REAL(lost, "SHARE", 0, 1), .help = "of the particles that each frame lacks"},
        {0},
    };
    return options;
}

spx_synth_piv_params spx_synth_piv_defaults(void) {
    return (spx_synth_piv_params){
        .width = 512,
        .height = 512,
        .flow = SPX_FLOW_VORTEX,
        .amplitude = 5,
        .dx = 3.25,
        .dy = -1.5,
        .density = 0.04,
        .diameter = 2.6,
        .noise = 2,
        .lost = 0.05,
    };
}

void spx_synth_piv_truth(const spx_synth_piv_params *params, double x, double y, double *u,
                         double *v) {
    if (params->flow == SPX_FLOW_UNIFORM) {
        *u = params->dx;
        *v = params->dy;
    } else if (params->flow == SPX_FLOW_WAVE) {
        *u = params->amplitude * sin(2 * M_PI * y / WAVE_LENGTH);
        *v = 0;
    } else {
        const double fastest = 0.638173; /* the greatest (1 - exp(-r^2)) / r */
        const double core = MIN(params->width, params->height) / 6.0;
        const double right = (x - 0.5 * (params->width - 1)) / core;
        const double down = (y - 0.5 * (params->height - 1)) / core;
        const double squared = right * right + down * down;
        const double rate =
            params->amplitude / fastest * (squared > 0 ? -expm1(-squared) / squared : 1);
        *u = -rate * down;
        *v = rate * right;
    }
}

/* A Gaussian of height 1 along one axis, integrated over each pixel that it reaches. */
typedef struct profile {
    int first, count;
    double light[2 * LARGEST_DIAMETER + 4];
} profile;

static void fill_profile(double centre, double diameter, int length, profile *self) {
    const double width = diameter / sqrt(8);
    self->first = MAX(0, (int)floor(centre - diameter));
    self->count = MIN(length - 1, (int)ceil(centre + diameter)) - self->first + 1;
    double edge = erf((self->first - 0.5 - centre) / width);
    for (int i = 0; i < self->count; i++) {
        const double next = erf((self->first + i + 0.5 - centre) / width);
        self->light[i] = (next - edge) * width / M_2_SQRTPI;
        edge = next;
    }
}

void draw_particle(const spx_synth_piv_params *params, double x, double y, double depth,
                   float *image) {
    profile across, down;
    fill_profile(x, params->diameter, params->width, &across);
    fill_profile(y, params->diameter, params->height, &down);
    const double peak = BRIGHTEST * exp(-2 * depth * depth);
    for (int j = 0; j < down.count; j++)
        for (int i = 0; i < across.count; i++)
            image[(down.first + j) * params->width + across.first + i] +=
                (float)(peak * down.light[j] * across.light[i]);
}

/* `side` is -0.5 for the first frame and 0.5 for the second. Both use the same random numbers, and
 * so get the same particles. */
static void draw_particles(const spx_synth_piv_params *params, double side, float *image) {
    const double margin =
        params->diameter + fmax(fabs(params->amplitude), hypot(params->dx, params->dy));
    const double width = params->width + 2 * margin, height = params->height + 2 * margin;
    uint64_t state = (uint64_t)params->seed << 32;
    for (int64_t left = llround(params->density * width * height); left > 0; left--) {
        const double x = width * random_uniform(&state) - margin;
        const double y = height * random_uniform(&state) - margin;
        const double depth = 2 * random_uniform(&state) - 1; /* in a Gaussian light sheet */
        const bool lost_first = random_uniform(&state) < params->lost;
        const bool lost_second = random_uniform(&state) < params->lost;
        if (side < 0 ? lost_first : lost_second)
            continue;
        double u, v;
        spx_synth_piv_truth(params, x, y, &u, &v);
        draw_particle(params, x + side * u, y + side * v, depth, image);
    }
}

void expose_frame(const spx_synth_piv_params *params, const float *image, uint64_t state,
                  spx_pixel type, void *pixels) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)params->width * params->height; i++) {
        const double light = (double)image[i] + BACKGROUND + params->noise * random_normal(&state);
        store_pixel(pixels, i, type, type == SPX_U16 ? light * COUNTS_PER_LEVEL_16_BIT : light);
    }
}

static spx_status draw_frame(const spx_synth_piv_params *params, double side, spx_pixel type,
                             void *pixels) {
    const size_t count = (size_t)params->width * (size_t)params->height;
    float *image = calloc(count, sizeof *image);
    if (!image)
        return OUT_OF_MEMORY();
    draw_particles(params, side, image);
    expose_frame(params, image, ((uint64_t)params->seed << 32) + (side < 0 ? 1 : 2), type, pixels);
    free(image);
    return SPX_OK;
}

spx_status spx_synth_piv(const spx_synth_piv_params *params, spx_pixel type, void *first,
                         void *second) {
    REQUIRE(params && is_pixel_type(type) && first && second);
    TRY(spx_options_check(spx_synth_piv_options(), params));
    TRY(check_image_size(params->width, params->height));
    TRY(draw_frame(params, -0.5, type, first));
    return draw_frame(params, 0.5, type, second);
}
