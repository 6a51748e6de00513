#include <math.h>

#include "base/option_table.h"
#include "subpix/camera.h"
#include "subpix/image.h"

#define OPTIONS_OF spx_camera_params

const spx_option *spx_camera_options(void) {
    static const char *const kept[] = {"every", "newest", NULL};
    static const spx_option options[] = {
        {CHOICE(keep, kept), .help = "which of a camera's frames, when work falls behind"},
        {OPTIONAL_REAL(camera_exposure, "US", 0, 1e9), .help = "in microseconds"},
        {OPTIONAL_REAL(camera_gain, "GAIN", -1e6, 1e6), .help = "in its own unit, usually dB"},
        {OPTIONAL_REAL(camera_rate, "HZ", 1e-3, 1e6), .help = "frames a second"},
        {OPTIONAL_REALS(camera_region, "X,Y,WIDTH,HEIGHT", 0, SPX_MAX_SIDE),
         .help = "of the sensor, px"},
        {TEXT(camera_format, "NAME"), .help = "Mono8 to Mono16, Mono12Packed or Mono12p"},
        {TEXT(camera_features, "'A=1 B=On'"), .help = "GenICam features, set after the others"},
        {OPTIONAL_REAL(camera_timeout, "SECONDS", 0.01, 1e9),
         .help = "without a frame, after which the run fails"},
        {WHOLE(camera_buffers, "N", 0, 100000),
         .help = "frames that may wait; 0 is 128, or 512 MB of them"},
        {0},
    };
    return options;
}

spx_camera_params spx_camera_defaults(void) {
    return (spx_camera_params){NAN, NAN, NAN, {NAN, NAN, NAN, NAN}, .camera_timeout = 5};
}
