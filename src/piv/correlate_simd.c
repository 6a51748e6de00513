/* Correlates LANES pairs of windows at once, one in each lane of a SIMD vector, so that the FFTs
 * need no shuffles. */
#include "piv/correlate_scan_simd.h"
#include "piv/correlate_spectra_simd.h"

/* The windows that one call measures. Spare lanes repeat the last window. */
typedef struct window_batch {
    int count, indices[LANES];
    window_place places[LANES];
    window_corners corners[2];
    vfloat gains;
    int kept_rows, turn; /* rows of the windows above that serve again; see row_spectra */
    row_spectra rows[2];
    phasor *product, *lines; /* where those rows are not kept, these are their memory */
    /* Once they are correlated: */
    plane_batch planes;
    float energies[LANES][2], whole_energies[LANES][2];
    vfloat unit; /* that makes the planes correlation coefficients */
} window_batch;

static void place_batch(const piv_correlation *job, window_batch *batch) {
    const float *guide = job->guide.handle;
    for (int lane = 0; lane < LANES; lane++) {
        const int index = batch->indices[MIN(lane, batch->count - 1)];
        const window_place where = batch->places[lane] =
            place_window(job->grid, job->kind, guide, index);
        for (int side = 0; side < 2; side++) {
            const device_image *frame = side ? &job->frames.second : &job->frames.first;
            batch->corners[side].pitch = frame->pitch;
            batch->corners[side].lanes[lane] = (const float *)pixel_address(
                frame, SPX_F32, where.corners[side][0], where.corners[side][1]);
        }
        if (job->kind == WINDOWS_OF_CHANGE)
            batch->gains[lane] = plane_of(guide, job->grid, LIST_GAIN)[index];
    }
}

static void find_energies(const piv_correlation *job, const window_shape *shape,
                          const window_sums sums[2], window_batch *batch) {
    const int area = job->grid.window[0] * job->grid.window[1];
    for (int lane = 0; lane < LANES; lane++) {
        float *energies = batch->energies[lane];
        for (int side = 0; side < 2; side++) {
            const float count = sums[side].count[lane], sum = sums[side].sum[lane];
            const float squares = sums[side].squares[lane];
            energies[side] =
                shape->is_tapered
                    ? window_energy(count, 0,
                                    tapered_squares(*shape, sum, squares, sums[side].cross[lane]),
                                    area)
                    : window_energy(count, sum, squares, area);
            batch->whole_energies[lane][side] = whole_energy(energies[side], count, area);
        }
        const float norm = sqrt(energies[0]) * sqrt(energies[1]);
        batch->unit[lane] =
            norm > 0 ? 0.25F / (float)(shape->plane[0] * shape->plane[1]) / norm : 0;
    }
}

static void correlate_batch(const piv_correlation *job, const window_shape *shape,
                            window_batch *batch) {
    const int width = shape->plane[0], height = shape->plane[1];
    const window_form form = {{job->grid.window[0], job->grid.window[1]},
                              width,
                              height,
                              ISA_NAME(vector_ffts)[width],
                              ISA_NAME(vector_ffts)[height],
                              shape->is_tapered ? job->tables.handle : NULL};
    row_spectra *rows = batch->rows;
    const bool of_change = job->kind == WINDOWS_OF_CHANGE;
    window_sums sums[2];
    place_batch(job, batch);
    for (int side = 0; side < (of_change ? 1 : 2); side++) {
        const window_source source = {&batch->corners[side], of_change ? &batch->corners[1] : NULL,
                                      batch->gains};
        transform_rows(&form, source, batch->kept_rows, batch->turn, &rows[side]);
        sums[side] = sums[1] = add_up_rows(&form, &rows[side]);
        if (shape->is_tapered)
            take_off_mean(&form, sums[side].sum / shape->weight_sum, rows[side].terms);
    }
    correlate_columns(&form, rows[0].terms, of_change ? NULL : rows[1].terms, batch->product);
    restore_rows(&form, batch->product, batch->lines);
    batch->planes = (plane_batch){batch->lines, width, height};
    find_energies(job, shape, sums, batch);
}

static void store_peaks(const piv_correlation *job, const window_shape *shape,
                        const window_batch *batch) {
    const plane_findings findings = scan_planes(batch->planes, shape, batch->unit);
    plane_view view = {batch->planes};
    if (job->kind != WINDOWS_WARPED && shape->is_tapered)
        view.overlaps = (const float *)job->tables.handle + TABLE_OVERLAPS * TABLE_LENGTH;
    for (int axis = 0; axis < 2 && job->kind != WINDOWS_WARPED; axis++)
        view.losses[axis] = 1 / (float)job->grid.window[axis];
    for (int lane = 0; lane < batch->count; lane++) {
        float found[FINDINGS];
        for (int i = 0; i < FINDINGS; i++)
            found[i] = findings.at[i][lane];
        view.lane = lane;
        view.unit = batch->unit[lane];
        const plane_summary summary =
            summarise_findings(view, found, batch->whole_energies[lane], *shape);
        if (job->kind == WINDOWS_OF_CHANGE)
            store_change(view, &summary, batch->places[lane], job->grid, batch->indices[lane],
                         job->peaks.handle);
        else
            store_window(view, &summary, batch->places[lane], job->grid, batch->indices[lane],
                         job->peaks.handle);
    }
}

/* Adds `count` points of a row of the planes to each window's sum, from `start` on. */
VECTOR_INLINE void add_points(const vfloat *points, int count, vfloat weights,
                              float *const sums[LANES], int start) {
    vfloat block[LANES];
    SPX_UNROLL
    for (int i = 0; i < LANES; i++)
        block[i] = i < count ? weights * points[2 * i] : splat(0);
    transpose(block);
    for (int lane = 0; lane < LANES; lane++) {
        if (sums[lane] && count == LANES)
            store_floats(sums[lane] + start,
                         load_pixels(sums[lane] + start, SPX_F32) + block[lane]);
        else if (sums[lane])
            for (int i = 0; i < count; i++)
                sums[lane][start + i] += block[lane][i];
    }
}

static void add_to_ensemble(const piv_correlation *job, const window_shape *shape,
                            const window_batch *batch) {
    const int width = shape->plane[0], height = shape->plane[1];
    float *sums[LANES] = {0};
    vfloat weights = {0};
    for (int lane = 0; lane < batch->count; lane++) {
        const ptrdiff_t index = batch->indices[lane];
        weights[lane] = batch->unit[lane] * ensemble_weight(batch->energies[lane], *shape);
        if (!(weights[lane] > 0))
            continue;
        sums[lane] = (float *)job->peaks.handle + index * width * height;
        float *energy_sums = (float *)job->energy_sums.handle + index * ENERGY_SUMS;
        for (int side = 0; side < 2; side++) {
            energy_sums[side] += batch->energies[lane][side];
            energy_sums[2 + side] += batch->whole_energies[lane][side];
        }
    }
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x += LANES)
            add_points(plane_row(batch->planes, y) + 2 * x, MIN(LANES, width - x), weights, sums,
                       y * width + x);
}

static void measure_batch(const piv_correlation *job, const window_shape *shape,
                          window_batch *batch) {
    correlate_batch(job, shape, batch);
    (shape->accumulates ? add_to_ensemble : store_peaks)(job, shape, batch);
}

/* A piece of a job is a strip: LANES windows side by side, and so many rows of them. Each row then
 * keeps the transforms that it shares with the row above. That needs windows which overlap by an
 * even number of px, and are not tapered. It gains only if few lanes are left empty. */
enum { STRIP_ROWS = 16 };

static bool goes_in_strips(const piv_correlation *job) {
    const piv_grid *grid = &job->grid;
    return !is_listed(job->kind) && !shape_of(job).is_tapered &&
           grid->step[1] < (float)grid->window[1] && fmod(grid->step[1], 2.0F) == 0 &&
           7 * ROUND_UP(grid->columns, LANES) <= 8 * grid->columns;
}

/* Otherwise a piece is a run of windows. Most listed windows are skipped, so a piece takes enough
 * of them to fill a vector. */
static int windows_per_run(const piv_correlation *job) {
    return is_listed(job->kind) ? 64 : LANES;
}

static int count_pieces(const piv_correlation *job) {
    return goes_in_strips(job)
               ? CEIL_DIV(job->grid.columns, LANES) * CEIL_DIV(job->grid.rows, STRIP_ROWS)
               : CEIL_DIV(vector_count(job->grid), windows_per_run(job));
}

static void correlate_strip(const piv_correlation *job, const window_shape *shape, int piece,
                            window_batch *batch) {
    const piv_grid grid = job->grid;
    const int across = CEIL_DIV(grid.columns, LANES), step = (int)grid.step[1];
    const int left = piece % across * LANES, top = piece / across * STRIP_ROWS;
    batch->count = MIN(LANES, grid.columns - left);
    for (int row = top; row < MIN(top + STRIP_ROWS, grid.rows); row++) {
        for (int lane = 0; lane < batch->count; lane++)
            batch->indices[lane] = row * grid.columns + left + lane;
        measure_batch(job, shape, batch);
        batch->kept_rows = grid.window[1] - step;
        batch->turn = (batch->turn + step) % grid.window[1];
    }
}

static void correlate_run(const piv_correlation *job, const window_shape *shape, int piece,
                          window_batch *batch) {
    const int end = MIN((piece + 1) * windows_per_run(job), vector_count(job->grid));
    for (int index = piece * windows_per_run(job); index < end; index++) {
        if (!is_window_skipped(job->grid, job->kind, job->guide.handle, index))
            batch->indices[batch->count++] = index;
        if (batch->count == LANES || (batch->count && index == end - 1)) {
            measure_batch(job, shape, batch);
            batch->count = 0;
        }
    }
}

static void correlate(const piv_correlation *job, int piece, void *scratch) {
    const window_shape shape = shape_of(job);
    const int terms = HALF_SPECTRUM(shape.plane[0], shape.plane[1]);
    const bool is_strip = goes_in_strips(job);
    window_batch batch = {0};
    batch.rows[0].terms = scratch;
    batch.rows[1].terms = batch.rows[0].terms + terms;
    batch.product = batch.rows[0].terms + (is_strip ? 2 * terms : 0);
    batch.lines = batch.product + terms;
    (is_strip ? correlate_strip : correlate_run)(job, &shape, piece, &batch);
}

static size_t scratch_bytes(const int plane[2]) {
    return 4 * sizeof(phasor) * (size_t)HALF_SPECTRUM(plane[0], plane[1]);
}

const piv_correlator ISA_NAME(piv_correlator) = {scratch_bytes, count_pieces, correlate};
