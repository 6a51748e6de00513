/* subpix synth beads */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "commands/synth.h"

enum { STACK, HEIGHTS, RECORDING, BEADS, TRUTH, PLATEAUS, TETHERS };

/* In micrometres: the stack's step, and how far it goes below the surface and above the tether. */
static const double Z_STEP = 0.02, Z_MARGIN = 0.6;

typedef struct tethers {
    const spx_synth_beads_params *params;
    double *places; /* [frame][bead][x, y, z], and then one more frame's for the stack */
    int planes;
} tethers;

static double *places_of(const tethers *self, int frame) {
    return self->places + 3 * (ptrdiff_t)frame * self->params->beads;
}

static double height_of(int plane) {
    return plane * Z_STEP - Z_MARGIN;
}

static double surface_of(const tethers *self, int bead) {
    return self->params->scan ? spx_synth_scan(self->params, bead, 0).surface : 0;
}

static spx_status paint_plane(const void *context, int plane, const spx_image *frame) {
    const tethers *self = context;
    double *places = places_of(self, self->params->frames);
    for (int i = 0; i < 3 * self->params->beads; i++)
        places[i] = i % 3 == 2 ? height_of(plane) - surface_of(self, i / 3) : self->places[i];
    return spx_synth_beads(self->params, places, self->params->beads, -1 - plane, frame);
}

static spx_status paint_frame(const void *context, int number, const spx_image *frame) {
    const tethers *self = context;
    return spx_synth_beads(self->params, places_of(self, number), self->params->beads, number,
                           frame);
}

static void print_heights(const void *context, FILE *stream) {
    fputs("z\n", stream);
    for (int plane = 0; plane < ((const tethers *)context)->planes; plane++)
        fprintf(stream, "%.2f\n", height_of(plane));
}

static void print_beads(const void *context, FILE *stream) {
    const tethers *self = context;
    fputs("x,y\n", stream);
    for (const double *place = self->places; place < places_of(self, 1); place += 3)
        fprintf(stream, "%.0f,%.0f\n", place[0] / self->params->scale,
                place[1] / self->params->scale);
}

/* In a scan, it is NaN while the magnets move. */
static double force_on(const spx_synth_beads_params *params, int bead, int frame) {
    for (int plateau = 0; params->scan && plateau < SPX_SYNTH_PLATEAUS; plateau++) {
        const spx_synth_plateau truth = spx_synth_scan(params, bead, plateau);
        if (frame < truth.end)
            return frame < truth.first ? NAN : truth.force;
    }
    return bead ? params->tether_force : 0;
}

static void print_truth(const void *context, FILE *stream) {
    const tethers *self = context;
    const double *place = self->places;
    fputs("frame,bead,x,y,z,force_pN\n", stream);
    for (int frame = 0; frame < self->params->frames; frame++)
        for (int bead = 0; bead < self->params->beads; bead++, place += 3)
            fprintf(stream, "%d,%d,%.6f,%.6f,%.6f,%g\n", frame, bead, place[0], place[1], place[2],
                    force_on(self->params, bead, frame));
}

static void print_plateaus(const void *context, FILE *stream) {
    fputs("first,end\n", stream);
    for (int plateau = 0; plateau < SPX_SYNTH_PLATEAUS; plateau++) {
        const spx_synth_plateau truth = spx_synth_scan(context, 0, plateau);
        fprintf(stream, "%d,%d\n", truth.first, truth.end);
    }
}

static void print_tethers(const void *context, FILE *stream) {
    const spx_synth_beads_params *params = context;
    fputs("bead,contour_length,persistence_length,z_surface\n", stream);
    for (int bead = 0; bead < params->beads; bead++) {
        const spx_synth_plateau truth = spx_synth_scan(params, bead, 0);
        fprintf(stream, "%d,%g,%g,%g\n", bead, truth.contour_length, truth.persistence_length,
                truth.surface);
    }
}

static spx_status write_files(const tethers *self, sample_path *paths) {
    spx_image blank = {.type = SPX_U8};
    spx_synth_beads_size(self->params, &blank.width, &blank.height);
    TRY(spx_synth_tethers(self->params, self->places));
    TRY(write_frames(paths[STACK], blank, self->planes, paint_plane, self));
    TRY(write_text(paths[HEIGHTS], print_heights, self));
    TRY(write_frames(paths[RECORDING], blank, self->params->frames, paint_frame, self));
    TRY(write_text(paths[BEADS], print_beads, self));
    if (self->params->scan) {
        TRY(write_text(paths[PLATEAUS], print_plateaus, self->params));
        TRY(write_text(paths[TETHERS], print_tethers, self->params));
    }
    return write_text(paths[TRUTH], print_truth, self);
}

static spx_status write_tethers(const void *context, sample_path *paths) {
    const spx_synth_beads_params *params = context;
    const tethers self = {
        params,
        calloc((size_t)(params->frames + 1) * (size_t)params->beads, 3 * sizeof(double)),
        1 + (int)lround((params->tether_length + 2 * Z_MARGIN) / Z_STEP),
    };
    const spx_status status = self.places ? write_files(&self, paths) : out_of_memory();
    free(self.places);
    return status;
}

/* A scan has other defaults and more files, which must be known before the options are read. */
static bool asks_for_scan(int count, char **words) {
    int is_scan = 0;
    const spx_option scan = {"scan", SPX_OPTION_SWITCH};
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
        if (strcasecmp(words[i], "--scan") == 0 || strcasecmp(words[i], "--no-scan") == 0)
            is_scan = strcasecmp(words[i], "--scan") == 0;
        else if (strncasecmp(words[i], "--scan=", 7) == 0)
            spx_option_parse(&scan, words[i] + 7, &is_scan);
    }
    return is_scan;
}

int synth_beads(int count, char **words) {
    spx_synth_beads_params params = spx_synth_beads_defaults();
    const bool is_scan = asks_for_scan(count, words);
    if (is_scan) {
        params.scan = 1;
        params.beads = 4;
        params.frames = 16000;
    }
    const sample_kind kind = {
        .usage = "Usage: subpix synth beads -o FOLDER [OPTION]...\n\n"
                 "Writes a focus stack (stack.tif, heights.csv), a recording of tethered beads\n"
                 "(recording.tif, beads.csv) and their true places in micrometres (truth.csv).\n"
                 "A scan adds its plateaus (plateaus.csv) and its true tethers (tethers.csv).",
        .settings = {spx_synth_beads_options(), &params},
        .names = {"stack.tif", "heights.csv", "recording.tif", "beads.csv", "truth.csv",
                  is_scan ? "plateaus.csv" : NULL, "tethers.csv"},
        .write = write_tethers,
    };
    return make_sample(&kind, count, words);
}
