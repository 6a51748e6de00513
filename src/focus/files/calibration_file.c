/* An autofocus calibration, as YAML. */
#include <math.h>

#include "sink/draft.h"
#include "subpix/io.h"
#include "subpix/run.h"

/* The one entry of a calibration file that is not the calibration's. */
static const spx_option version_option[] = {{"format_version", SPX_OPTION_INT, .min = 1, .max = 1},
                                            {0}};

spx_status spx_calibration_load(const char *path, spx_calibration *calibration) {
    REQUIRE(path && calibration);
    spx_calibration line = {NAN, NAN, {NAN, NAN}, .frames = 1};
    int version = 1;
    TRY(spx_settings_load(
        (spx_settings[]){{version_option, &version}, {spx_calibration_options(), &line}, {0}},
        path));
    if (isnan(line.slope + line.offset) || !(line.range[0] < line.range[1]))
        return FAIL(SPX_ERROR_INPUT,
                    "%s lacks a slope, an offset or a rising range; make it with subpix calibrate",
                    path);
    *calibration = line;
    return SPX_OK;
}

spx_status spx_calibration_save(const spx_calibration *calibration, const char *path) {
    REQUIRE(calibration && path);
    draft file;
    FILE *stream;
    TRY(draft_open(&file, path, &stream));
    fputs("# defocus = slope x distance + offset, with the distance in pixels\n", stream);
    spx_settings_print((spx_settings[]){{version_option, &(int){1}},
                                        {spx_calibration_options(), (void *)calibration},
                                        {0}},
                       stream);
    return draft_close_and_publish(&file, stream);
}
