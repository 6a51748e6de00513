#include "align/files/star.h"

#include <stdlib.h>
#include <string.h>

#include "align/geometry.h"
#include "base/c_locale.h"
#include "sink/draft.h"

static const double NOT_OBSERVED = -9999;

/* RELION calls motion early up to this dose, in electrons a square angstrom. */
static const double EARLY_DOSE = 4;

static bool is_eer(const star_movie *self) {
    return self->calibration->kind.container == EER_CONTAINER;
}

/* RELION sums the groups of an EER movie as we do, but counts every frame of another file. */
void star_begin(star_movie *self) {
    const movie_kind kind = self->calibration->kind;
    self->local = (local_model){kind.width, kind.height,
                                kind.is_for_relion ? self->files->parts->selection.group : 1};
}

/* RELION knows the other defects from the gain and from their own file. */
static spx_status find_hot_pixels(star_movie *self, const spx_align *plan, int count) {
    const calibration *known = self->calibration;
    const spx_image *gain = known->marked_gain.data ? &known->marked_gain : &known->gain;
    int *positions = self->hot_pixels = calloc((size_t)count, 2 * sizeof *positions);
    if (!positions)
        return OUT_OF_MEMORY();
    TRY(spx_align_repaired(plan, positions, count));
    for (const int *at = positions; at < positions + 2 * count; at += 2)
        if (!gain->data || image_pixel(gain, at[0], at[1]) != 0)
            memmove(positions + 2 * self->hot_count++, at, 2 * sizeof *at);
    return SPX_OK;
}

spx_status star_add(star_movie *self, const spx_align *plan, const spx_align_result *result,
                    const float (*drift)[2]) {
    if (!self->hot_pixels && result->repaired_pixels)
        TRY(find_hot_pixels(self, plan, result->repaired_pixels));
    TRY(local_model_add(&self->local, plan, result, self->first + self->count));
    self->count += result->count;
    self->drift = drift;
    return SPX_OK;
}

void star_free(star_movie *self) {
    free(self->hot_pixels);
}

/* Of the whole movie, in RELION's frames. */
static int64_t length_of(const star_movie *self) {
    return self->calibration->kind.is_for_relion
               ? self->files->parts->layout.frames
               : MAX(catalogue_length(self->files), self->first + self->count);
}

static bool has_drift(const star_movie *self, int64_t index) {
    return index >= 0 && index < self->count && !isnan(self->drift[index][0]);
}

/* Gives the correction of one of RELION's frames, or returns false if it has none. Within a group
 * it changes at the speed that the groups around it show, and its mean is what was measured. */
static bool shift_of(const star_movie *self, int64_t frame, double shift[2]) {
    const int group = self->local.group;
    const int64_t own = frame / group - self->first;
    if (!has_drift(self, own))
        return false;
    const double time = ((double)(frame % group) - (group - 1) / 2.0) / group;
    const int64_t before = own - has_drift(self, own - 1), after = own + has_drift(self, own + 1);
    for (int axis = 0; axis < 2; axis++) {
        const double step = self->drift[after][axis] - self->drift[before][axis];
        shift[axis] = 0 - (self->drift[own][axis] + time * step / (double)MAX(after - before, 1));
    }
    return true;
}

/* The lengths are in unbinned pixels, as RELION writes them. Without a dose it takes 1. */
const char *star_describe_motion(const star_movie *self, char text[MOTION_TEXT_SIZE]) {
    const double dose = isnan(self->params->dose) ? 1 : self->params->dose / self->local.group;
    double paths[2] = {0}, before[2] = {NAN, NAN}, shift[2];
    for (int64_t frame = 0, length = length_of(self); frame < length; frame++) {
        if (!shift_of(self, frame, shift))
            continue;
        if (!isnan(before[0]))
            paths[(double)(frame + 1) * dose > EARLY_DOSE] +=
                hypot(shift[0] - before[0], shift[1] - before[1]);
        memcpy(before, shift, sizeof before);
    }
    const locale_t previous = enter_c_locale();
    snprintf(text, MOTION_TEXT_SIZE, "%f %f %f", paths[0] + paths[1], paths[0], paths[1]);
    leave_c_locale(previous);
    return text;
}

/* STAR has no escapes: a quotation mark ends a value only before a blank. */
void star_print_name(FILE *stream, const char *name) {
    const bool is_bare = !strpbrk(name, " \t\r\n#") && !strchr("_$'\";[]", *name);
    const char *quote = is_bare ? "" : strchr(name, '"') ? "'" : "\"";
    fputs(quote, stream);
    for (; *name; name++)
        fputc((unsigned char)*name < ' ' || (*name == *quote && name[1] == ' ') ? '?' : *name,
              stream);
    fputs(quote, stream);
}

void star_print_loop(FILE *stream, const char *block, const char *const *labels) {
    fprintf(stream, "data_%s\n\nloop_\n", block);
    for (int i = 0; labels[i]; i++)
        fprintf(stream, "_rln%s #%d\n", labels[i], i + 1);
}

int kilovolts_of(const spx_align_params *params) {
    static const int voltages[] = {
        [SPX_300_KV] = 300, [SPX_200_KV] = 200, [SPX_120_KV] = 120, [SPX_100_KV] = 100};
    return voltages[params->voltage];
}

static void print_file(FILE *stream, const char *label, const char *name) {
    if (!*name)
        return;
    fprintf(stream, "%s ", label);
    star_print_name(stream, name);
    fputc('\n', stream);
}

/* The local model's time starts at the start frame, so that is the first that is trusted. */
static void print_general(FILE *stream, const star_movie *self, bool has_model) {
    const spx_align_params *params = self->params;
    const movie_kind kind = self->calibration->kind;
    const int group = self->local.group;
    fprintf(stream, "data_general\n\n_rlnImageSizeX %d\n_rlnImageSizeY %d\n_rlnImageSizeZ %lld\n",
            kind.width, kind.height, (long long)length_of(self));
    print_file(stream, "_rlnMicrographMovieName", self->name);
    print_file(stream, "_rlnMicrographGainName", self->calibration->gain_name);
    print_file(stream, "_rlnMicrographDefectFile", self->calibration->defects_name);
    fprintf(stream, "_rlnMicrographBinning %.9g\n", bin_factor(bin_ratio_of(params)));
    if (!isnan(params->pixel_size))
        fprintf(stream, "_rlnMicrographOriginalPixelSize %f\n", params->pixel_size);
    if (!isnan(params->dose))
        fprintf(stream, "_rlnMicrographDoseRate %f\n_rlnMicrographPreExposure 0\n_rlnVoltage %d\n",
                params->dose / group, kilovolts_of(params));
    if (is_eer(self))
        fprintf(stream, "_rlnEERUpsampling %d\n_rlnEERGrouping %d\n", kind.upsample,
                MAX(self->files->reading.group, 1));
    fprintf(stream, "_rlnMicrographStartFrame %lld\n_rlnMotionModelVersion %d\n\n",
            (long long)(self->local.frames ? self->local.origin : self->first) * group + 1,
            has_model);
}

/* Frames count from 1. */
static void print_shifts(FILE *stream, const star_movie *self) {
    star_print_loop(
        stream, "global_shift",
        (const char *[]){"MicrographFrameNumber", "MicrographShiftX", "MicrographShiftY", NULL});
    for (int64_t frame = 0, length = length_of(self); frame < length; frame++) {
        double shift[2] = {NOT_OBSERVED, NOT_OBSERVED};
        shift_of(self, frame, shift);
        fprintf(stream, "%lld %f %f\n", (long long)frame + 1, shift[0], shift[1]);
    }
    fputc('\n', stream);
}

static void print_model(FILE *stream, double factors[2][MODEL_SPACE_TERMS][MODEL_TIME_TERMS]) {
    star_print_loop(stream, "local_motion_model",
                    (const char *[]){"MotionModelCoeffsIdx", "MotionModelCoeff", NULL});
    for (int axis = 0, index = 0; axis < 2; axis++)
        for (int j = 0; j < MODEL_SPACE_TERMS; j++)
            for (int k = 0; k < MODEL_TIME_TERMS; k++)
                fprintf(stream, "%d %.9e\n", index++, factors[axis][j][k]);
    fputc('\n', stream);
}

static void print_hot_pixels(FILE *stream, const star_movie *self) {
    star_print_loop(stream, "hot_pixels", (const char *[]){"CoordinateX", "CoordinateY", NULL});
    for (int i = 0; i < self->hot_count; i++)
        fprintf(stream, "%d %d\n", self->hot_pixels[2 * i], self->hot_pixels[2 * i + 1]);
    fputc('\n', stream);
}

spx_status star_save(const star_movie *self, const char *path) {
    double factors[2][MODEL_SPACE_TERMS][MODEL_TIME_TERMS];
    const bool has_model = local_model_solve(&self->local, factors);
    draft file;
    FILE *stream;
    TRY(draft_open(&file, path, &stream));
    const locale_t previous = enter_c_locale();
    print_general(stream, self, has_model);
    print_shifts(stream, self);
    if (has_model)
        print_model(stream, factors);
    if (self->hot_count)
        print_hot_pixels(stream, self);
    leave_c_locale(previous);
    return draft_close_and_publish(&file, stream);
}
