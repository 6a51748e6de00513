/* Tethered beads under a known force, as in magnetic tweezers. */
#include <stdlib.h>

#include "base/brownian.h"
#include "base/image.h"
#include "base/option_table.h"
#include "subpix/synth.h"
#include "synth/scan.h"
#include "synth/swing.h"

enum { CELL = 72, MARGIN = 6, BEADS_PER_ROW = 16, REACH = 52, LEVEL_8_BIT = 100 };
enum { SAMPLES_PER_PIXEL = 16, PROFILE_LENGTH = (REACH + 1) * SAMPLES_PER_PIXEL };

/* How far out of focus a bead on the surface is, px. */
static const double SURFACE_DEFOCUS = 18;

#define OPTIONS_OF spx_synth_beads_params

const spx_option *spx_synth_beads_options(void) {
    static const spx_option options[] = {
        {WHOLE(beads, "N", 1, 1024), .help = "of which bead 0 is stuck"},
        {WHOLE(frames, "N", 1, 1000000), .help = "of the recording"},
        {WHOLE(seed, "N", 0, INT32_MAX), .help = "of the motion and the noise"},
        {SWITCH(scan), .help = "step the force on tethers of different lengths"},
        {REAL(tether_force, "PN", 0.01, 1000),
         .help = "on each tethered bead, or a scan's highest"},
        {REAL(tether_length, "UM", 0.1, 4), .help = "its extension, or a scan's longest contour"},
        {REAL(bead_radius, "UM", 0.05, 10), .help = "for its drag"},
        {REAL(temperature, "K", 273, 373), .help = "of the water"},
        {REAL(scale, "UM", 0.05, 1), .help = "the size of a pixel"},
        {REAL(dt, "S", 1e-6, 10), .help = "from one frame to the next"},
        {REAL(exposure, "SHARE", 0, 1), .help = "of that time"},
        {REAL(drift, "UM", -0.5, 0.5), .help = "of the stage over the recording"},
        {REAL(photons, "N", 100, 30000), .help = "a pixel of the background"},
        {REAL(contrast, "SHARE", 0, 0.9), .help = "of the rings of a bead on the surface"},
        {REAL(wavelength, "PX", 2, 32), .help = "of the light"},
        {0},
    };
    return options;
}

spx_synth_beads_params spx_synth_beads_defaults(void) {
    return (spx_synth_beads_params){
        .beads = 3,
        .frames = 8000,
        .tether_force = 2,
        .tether_length = 2,
        .bead_radius = 0.5,
        .temperature = 298.15,
        .scale = 0.1,
        .dt = 0.02,
        .exposure = 1,
        .drift = 0.2,
        .photons = 10000,
        .contrast = 0.6,
        .wavelength = 4.5,
    };
}

void spx_synth_beads_size(const spx_synth_beads_params *params, int *width, int *height) {
    *width = MIN(params->beads, BEADS_PER_ROW) * CELL + MARGIN;
    *height = CEIL_DIV(params->beads, BEADS_PER_ROW) * CELL + MARGIN;
}

/* The magnetic field is along x. Across it the bead can also turn, which lengthens its pendulum by
 * its radius. */
static void hold_bead(const spx_synth_beads_params *params, uint64_t *state, double *places) {
    const double drag = sideways_drag(water_viscosity(params->temperature),
                                      1e-6 * params->bead_radius, 1e-6 * params->tether_length);
    for (int axis = 0; axis < 3; axis++) {
        const double stiffness =
            1e-6 * params->tether_force / (params->tether_length + axis * params->bead_radius);
        const double spread = 1e6 * sqrt(BOLTZMANN * params->temperature / stiffness);
        double position = random_normal(state);
        for (int frame = 0; frame < params->frames; frame++)
            places[3 * (ptrdiff_t)frame * params->beads + axis] =
                axis == 2 ? params->tether_length
                          : spread * expose(&position, params->dt * stiffness / drag,
                                            params->exposure, state);
    }
}

static void move_bead(const spx_synth_beads_params *params, int bead, double *places) {
    uint64_t state = ((uint64_t)params->seed << 32) + ((uint64_t)bead << 20);
    if (bead && params->scan)
        scan_bead(params, bead, &state, places);
    else if (bead)
        hold_bead(params, &state, places);
    const int cell[2] = {bead % BEADS_PER_ROW, bead / BEADS_PER_ROW};
    for (int frame = 0; frame < params->frames; frame++) {
        for (int axis = 0; axis < 3; axis++) {
            double *place = &places[3 * (ptrdiff_t)frame * params->beads + axis];
            const double rest =
                axis < 2 ? (CELL * (cell[axis] + 0.5) + 0.5 * MARGIN) * params->scale : 0;
            const double drift =
                params->drift * sin((2 + 2 * axis) * (double)frame / params->frames);
            *place = rest + drift + (bead ? *place : 0);
        }
    }
}

spx_status spx_synth_tethers(const spx_synth_beads_params *params, double *places) {
    REQUIRE(params && places);
    TRY(spx_options_check(spx_synth_beads_options(), params));
    if (params->scan)
        TRY(check_scan(params));
    for (int bead = 0; bead < params->beads; bead++)
        move_bead(params, bead, places + 3 * bead);
    return SPX_OK;
}

/* Draws the interference of the light that the bead scatters with the light that passes it. The
 * rings fade out before REACH px, and are blurred as by a pixel's area. */
static void draw_profile(const spx_synth_beads_params *params, double z, float *profile) {
    const double defocus = fmax(SURFACE_DEFOCUS + z / params->scale, 1);
    for (int i = 0; i < PROFILE_LENGTH; i++) {
        const double radius = (double)i / SAMPLES_PER_PIXEL, path = hypot(radius, defocus);
        const double frequency = 2 * M_PI / params->wavelength * radius / path;
        const double envelope = exp(-4 * pow(radius / defocus, 2) - frequency * frequency / 24) *
                                fmax(1 - pow(radius / REACH, 4), 0);
        profile[i] = (float)(-params->contrast * fmin(SURFACE_DEFOCUS / path, 1.1) * envelope *
                             cos(2 * M_PI * (path - defocus) / params->wavelength));
    }
}

static void draw_bead(const spx_synth_beads_params *params, const double *place,
                      const spx_image *frame, float *image) {
    float profile[PROFILE_LENGTH];
    draw_profile(params, place[2], profile);
    const double x = place[0] / params->scale, y = place[1] / params->scale;
    for (int j = (int)fmax(y - REACH, 0); j < frame->height && j < y + REACH; j++) {
        for (int i = (int)fmax(x - REACH, 0); i < frame->width && i < x + REACH; i++) {
            const float dx = (float)(i - x), dy = (float)(j - y);
            const float along = MIN(sqrtf(dx * dx + dy * dy), REACH) * SAMPLES_PER_PIXEL;
            const float *near = profile + (int)along;
            image[j * frame->width + i] +=
                near[0] + (along - (float)(int)along) * (near[1] - near[0]);
        }
    }
}

spx_status spx_synth_beads(const spx_synth_beads_params *params, const double *places, int count,
                           int frame, const spx_image *target) {
    REQUIRE(params && (places || !count) && is_host_image(target));
    TRY(check_image_size(target->width, target->height));
    float *image = calloc((size_t)target->width * (size_t)target->height, sizeof *image);
    if (!image)
        return OUT_OF_MEMORY();
    for (int bead = 0; bead < count; bead++)
        draw_bead(params, places + 3 * bead, target, image);
    const double gain = target->type == SPX_U8 ? LEVEL_8_BIT / params->photons : 1;
    uint64_t state = ~(((uint64_t)params->seed << 32) + (uint32_t)frame);
    for (int y = 0; y < target->height; y++) {
        for (int x = 0; x < target->width; x++) {
            const double photons = params->photons * MAX(1 + image[y * target->width + x], 0);
            store_pixel((void *)image_row(target, y), x, target->type,
                        gain * (photons + sqrt(photons) * random_bell(&state)));
        }
    }
    free(image);
    return SPX_OK;
}
