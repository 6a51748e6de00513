/* FFTW's one-dimensional transforms, spread over our threads. Columns are copied side by side into
 * memory that stays in cache, which beats the two-dimensional plan that FFTW would guess. Plans are
 * guessed and never timed, so that results repeat to the bit. */
#include <fftw3.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/fft.h"

enum { BLOCK_COLUMNS = 16, PIXELS_PER_PIECE = 32768, ROWS_AHEAD = 8 };

typedef struct host_fft {
    pool *pool;
    fftwf_plan to_spectrum, to_pixels, columns[2]; /* forward and back */
    /* Each worker has lines of this many complex numbers: a block's columns, and a spare. */
    size_t line_length;
    fftwf_complex *lines;
} host_fft;

typedef struct fft_job {
    const fft *plan;
    float *pixels;
    fftwf_complex *spectra;
    bool inverse;
    int columns, rows_per_piece;
} fft_job;

static fftwf_complex *line_of(const host_fft *self, int worker, int line) {
    return self->lines + (size_t)(worker * (BLOCK_COLUMNS + 1) + line) * self->line_length;
}

static spx_status create(fft *plan) {
    host_fft *self = plan->state = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    TRY(device_pool(plan->device, &self->pool));
    const int width = plan->spec.width, height = plan->spec.height;
    /* An odd number of cache lines apart, lines do not compete for one set of the cache. */
    self->line_length = (size_t)ROUND_UP(MAX(spectrum_width(width), height), 16) + 8;
    self->lines = aligned_alloc(ALIGNMENT, (size_t)pool_threads(self->pool) * (BLOCK_COLUMNS + 1) *
                                               self->line_length * sizeof *self->lines);
    if (!self->lines)
        return OUT_OF_MEMORY();
    fftwf_complex *first = line_of(self, 0, 0), *second = line_of(self, 0, 1);
    fftwf_make_planner_thread_safe();
    self->to_spectrum = fftwf_plan_dft_r2c_1d(width, *first, second, FFTW_ESTIMATE);
    self->to_pixels = fftwf_plan_dft_c2r_1d(width, second, *first, FFTW_ESTIMATE);
    self->columns[0] = fftwf_plan_dft_1d(height, first, second, FFTW_FORWARD, FFTW_ESTIMATE);
    self->columns[1] = fftwf_plan_dft_1d(height, first, second, FFTW_BACKWARD, FFTW_ESTIMATE);
    return SPX_OK;
}

static void destroy(fft *plan) {
    host_fft *self = plan->state;
    const fftwf_plan plans[] = {self->to_spectrum, self->to_pixels, self->columns[0],
                                self->columns[1]};
    for (int i = 0; i < LENGTH(plans); i++)
        if (plans[i])
            fftwf_destroy_plan(plans[i]);
    free(self->lines);
    free(self);
}

/* A plan needs the alignment that it was made with, so rows go through the worker's lines. */
static void transform_rows(const void *context, int piece, int worker) {
    const fft_job *job = context;
    const host_fft *self = job->plan->state;
    const fft_spec spec = job->plan->spec;
    const size_t width = (size_t)spec.width, terms = (size_t)spectrum_width(spec.width);
    float *pixel_line = *line_of(self, worker, 0);
    fftwf_complex *term_line = line_of(self, worker, 1);
    const int end = MIN((piece + 1) * job->rows_per_piece, spec.height * spec.batch);
    for (size_t row = (size_t)piece * (size_t)job->rows_per_piece; row < (size_t)end; row++) {
        float *pixels = job->pixels + row * width;
        fftwf_complex *spectrum = job->spectra + row * terms;
        if (job->inverse) {
            memcpy(term_line, spectrum, terms * sizeof *spectrum);
            fftwf_execute_dft_c2r(self->to_pixels, term_line, pixel_line);
            memcpy(pixels, pixel_line, width * sizeof *pixels);
        } else {
            memcpy(pixel_line, pixels, width * sizeof *pixels);
            fftwf_execute_dft_r2c(self->to_spectrum, pixel_line, term_line);
            memcpy(spectrum, term_line, (size_t)job->columns * sizeof *spectrum);
        }
    }
}

/* Column k is copied to line k + 1, and its transform goes to line k. */
static void transform_columns(const void *context, int piece, int worker) {
    const fft_job *job = context;
    const host_fft *self = job->plan->state;
    const size_t height = (size_t)job->plan->spec.height, length = self->line_length;
    const size_t terms = (size_t)spectrum_width(job->plan->spec.width);
    const int blocks = CEIL_DIV(job->columns, BLOCK_COLUMNS), left = piece % blocks * BLOCK_COLUMNS;
    const size_t count = (size_t)MIN(BLOCK_COLUMNS, job->columns - left);
    fftwf_complex *block = job->spectra + (size_t)(piece / blocks) * height * terms + left;
    fftwf_complex *lines = line_of(self, worker, 0);
    for (size_t y = 0; y < height; y++) {
        fftwf_complex *ahead = block + MIN(y + ROWS_AHEAD, height - 1) * terms;
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + count / 2);
        __builtin_prefetch(ahead + count - 1);
        for (size_t k = 0; k < count; k++)
            memcpy(lines[(k + 1) * length + y], block[y * terms + k], sizeof *lines);
    }
    for (size_t k = 0; k < count; k++)
        fftwf_execute_dft(self->columns[job->inverse], lines + (k + 1) * length,
                          lines + k * length);
    for (size_t y = 0; y < height; y++)
        for (size_t k = 0; k < count; k++)
            memcpy(block[y * terms + k], lines[k * length + y], sizeof *lines);
}

static spx_status transform(const fft *plan, fft_images images, device_memory spectra, int columns,
                            bool inverse) {
    pool *threads = ((const host_fft *)plan->state)->pool;
    const fft_spec spec = plan->spec;
    const fft_job job = {
        .plan = plan,
        .pixels = (float *)images.memory.handle + images.offset,
        .spectra = spectra.handle,
        .inverse = inverse,
        .columns = columns,
        .rows_per_piece = CEIL_DIV(PIXELS_PER_PIECE, spec.width),
    };
    const int blocks = CEIL_DIV(job.columns, BLOCK_COLUMNS) * spec.batch;
    if (inverse)
        pool_for(threads, blocks, transform_columns, &job);
    pool_for(threads, CEIL_DIV(spec.height * spec.batch, job.rows_per_piece), transform_rows, &job);
    if (!inverse)
        pool_for(threads, blocks, transform_columns, &job);
    return SPX_OK;
}

static spx_status forward(const fft *plan, fft_images images, device_memory spectra, int columns) {
    return transform(plan, images, spectra, columns, false);
}

static spx_status inverse(const fft *plan, device_memory spectra, fft_images images) {
    return transform(plan, images, spectra, spectrum_width(plan->spec.width), true);
}

const fft_library fftw_library = {create, destroy, forward, inverse};
