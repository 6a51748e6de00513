#include "bead_support.h"

#include <math.h>
#include <stdlib.h>

spx_synth_beads_params quiet_optics(void) {
    spx_synth_beads_params optics = spx_synth_beads_defaults();
    optics.scale = 1;
    optics.photons = 1e12;
    return optics;
}

/* Quiet light is too bright for 16 bits, so it is drawn as floats and brought down. */
spx_image draw_beads(const spx_synth_beads_params *optics, int width, int height, spx_pixel type,
                     const double *places, int count) {
    static int frame;
    const size_t pixels = (size_t)width * (size_t)height;
    spx_image light = {zeros(pixels, SPX_F32), width, height, 0, SPX_F32};
    const spx_image image = {zeros(pixels, type), width, height, 0, type};
    assert_ok(spx_synth_beads(optics, places, count, frame++, &light));
    const double gain = (type == SPX_U8 ? 120 : 20000) / optics->photons;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            set_pixel(&image, x, y, gain * get_pixel(&light, x, y));
    free_image(&light);
    return image;
}

void free_image(spx_image *image) {
    free((void *)image->data);
    image->data = NULL;
}

spx_track_result locate_on(spx_device *device, const spx_image *region,
                           const spx_track_params *params) {
    spx_track_params small = params ? *params : spx_track_defaults();
    spx_track *track;
    spx_track_result result;
    small.batch_size = small.queue_depth = 1;
    assert_ok(
        spx_track_create(device, region->width, region->height, region->type, &small, &track));
    assert_ok(spx_track_run(track, region, &(spx_track_job){0}, &result));
    spx_track_destroy(&track);
    result.profile = NULL;
    return result;
}

spx_zlut *make_table(const spx_synth_beads_params *optics, int width, int height,
                     const spx_track_params *params, bool uneven) {
    spx_track_params keeping = params ? *params : spx_track_defaults();
    spx_device *cpu;
    spx_track *track;
    spx_zlut_builder *builder;
    spx_zlut *table;
    keeping.keep_profiles = keeping.batch_size = 1;
    assert_ok(spx_device_open("cpu", &cpu));
    assert_ok(spx_track_create(cpu, width, height, SPX_F32, &keeping, &track));
    assert_ok(spx_zlut_begin(width, height, &keeping, 1, &builder));
    for (int plane = TABLE_PLANES - 1; plane >= 0; plane--) {
        const double z = plane + (uneven ? 0.3 * sin(M_PI * plane / 2) : 0);
        spx_image region = draw_beads(optics, width, height, SPX_F32,
                                      (double[]){width / 2.0 - 0.2, height / 2.0 - 0.7, z}, 1);
        spx_track_result result;
        assert_ok(spx_track_run(track, &region, &(spx_track_job){0}, &result));
        assert_ok(spx_zlut_add(builder, z, &result));
        free_image(&region);
    }
    assert_ok(spx_zlut_finish(&builder, &table));
    spx_track_destroy(&track);
    spx_device_close(&cpu);
    return table;
}
