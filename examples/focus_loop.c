/* Closes an autofocus loop on a simulated stage. grab() and move_stage() stand for your own.
 * Its argument is the height at which the stage starts, in micrometres.
 *
 *     cc examples/focus_loop.c $(pkg-config --cflags --libs subpix) -lm */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <subpix/subpix.h>

enum { WIDTH = 640, HEIGHT = 512, PLANES = 5, MOST_STEPS = 10, MOST_PROBES = 4 };

/* In micrometres. A probe moves the copies by several pixels, far more than their error. */
static const double PROBE = 3, SHARP_ENOUGH = 0.05;

static uint8_t pixels[WIDTH * HEIGHT];
static double stage_height; /* micrometres from best focus */

/* Like a real one, it does not go quite as far as it is told. */
static void move_stage(double distance) {
    stage_height += 0.9 * distance;
}

static spx_status grab(void) {
    const spx_synth_focus_params scene = spx_synth_focus_defaults();
    const double distance = fabs(40 + 2.5 * stage_height);
    return spx_synth_focus(&scene, &distance, 1, SPX_U8, pixels);
}

static spx_status measure(spx_focus *plan, spx_focus_result *result) {
    const spx_image frame = {.data = pixels, .width = WIDTH, .height = HEIGHT, .type = SPX_U8};
    const spx_status status = grab();
    return status == SPX_OK ? spx_focus_run(plan, &frame, result) : status;
}

static spx_status calibrate(spx_device *device, spx_focus_params *params) {
    double distances[PLANES], heights[PLANES];
    spx_focus *plan;
    spx_status status = spx_focus_create(device, WIDTH, HEIGHT, SPX_U8, params, &plan);
    for (int i = 0; i < PLANES && status == SPX_OK; i++) {
        spx_focus_result result = {0};
        stage_height = heights[i] = 5.0 * i - 10;
        status = measure(plan, &result);
        distances[i] = result.distance;
    }
    spx_focus_destroy(&plan);
    return status == SPX_OK
               ? spx_focus_calibrate(params, distances, heights, PLANES, &params->calibration)
               : status;
}

/* The distance has no sign, so the height that mirrors the focus looks just like it. A small move
 * tells the two sides apart. It also gets away from where the copies are too close to measure.
 * The stage then goes to the focus, as nearly as one step allows. */
static spx_status approach(spx_focus *plan, const spx_calibration *line) {
    double before = NAN;
    for (int probe = 0; probe <= MOST_PROBES; probe++) {
        spx_focus_result result;
        const spx_status status = measure(plan, &result);
        if (status != SPX_OK)
            return status;
        const double seen = line->slope * (result.distance - before) / PROBE;
        if (fabs(fabs(seen) - 1) < 0.5) { /* which it never is if a distance is NaN */
            move_stage(-(line->slope * copysign(result.distance, seen) + line->offset));
            return SPX_OK;
        }
        before = result.distance;
        move_stage(probe < MOST_PROBES ? PROBE : -MOST_PROBES * PROBE);
    }
    return SPX_EMPTY;
}

/* A defocus beyond the calibrated range is flagged, but is good enough to steer by. */
static spx_status settle(spx_focus *plan) {
    for (int step = 0; step < MOST_STEPS; step++) {
        spx_focus_result result;
        const spx_status status = measure(plan, &result);
        if (status != SPX_OK)
            return status;
        if (isnan(result.defocus)) /* the stage stays where it is */
            continue;
        printf("%.3f um from focus, measured as %.3f\n", stage_height, result.defocus);
        if (!result.flag && fabsf(result.defocus) < SHARP_ENOUGH)
            return SPX_OK;
        move_stage(-result.defocus);
    }
    return SPX_EMPTY;
}

int main(int count, char **words) {
    spx_device *device = NULL;
    spx_focus *plan = NULL;
    spx_focus_params params = spx_focus_defaults();
    spx_status status = spx_device_open(NULL, &device);
    if (status == SPX_OK)
        status = calibrate(device, &params);
    if (status == SPX_OK)
        status = spx_focus_create(device, WIDTH, HEIGHT, SPX_U8, &params, &plan);
    stage_height = count > 1 ? strtod(words[1], NULL) : 8.3;
    if (status == SPX_OK)
        status = approach(plan, &params.calibration);
    if (status == SPX_OK)
        status = settle(plan);
    if (status != SPX_OK)
        fprintf(stderr, "%s\n", status == SPX_EMPTY ? "the focus was not found" : spx_last_error());
    spx_focus_destroy(&plan);
    spx_device_close(&device);
    return status != SPX_OK;
}
