#include "plate/blobs.h"

#include <complex.h>
#include <stdlib.h>

#include "base/image.h"
#include "plate/linear_fit.h"

enum { TILE = 4, LEAST_AREA = 6 };

/* In standard deviations above the local mean. That falls between the plate and its dots as long as
 * they cover from a hundredth to a half of it. */
static const double THRESHOLD = 0.7;

static float blurred_pixel(const spx_image *image, int x, int y) {
    float sum = 0;
    for (int tap = 0; tap < 9; tap++) {
        const float value = image_pixel(image, MIN(MAX(x + tap % 3 - 1, 0), image->width - 1),
                                        MIN(MAX(y + tap / 3 - 1, 0), image->height - 1));
        sum += isfinite(value) ? (tap % 3 == 1 ? 2.0F : 1) * (tap / 3 == 1 ? 2.0F : 1) * value : 0;
    }
    return sum / 16;
}

static double *sums_at(const plate_picture *self, int column, int row) {
    return self->sums[row * (self->tiles[0] + 1) + column];
}

spx_status picture_create(plate_picture *self, const spx_image *image) {
    const size_t count = (size_t)image->width * (size_t)image->height;
    const int across = CEIL_DIV(image->width, TILE), down = CEIL_DIV(image->height, TILE);
    *self = (plate_picture){image->width,
                            image->height,
                            malloc(count * sizeof(float)),
                            {across, down},
                            calloc((size_t)(across + 1) * (size_t)(down + 1), sizeof *self->sums),
                            malloc(count),
                            malloc(count * sizeof(int))};
    if (!self->pixels || !self->sums || !self->marks || !self->pending)
        return OUT_OF_MEMORY();
    for (int y = 0; y < self->height; y++) {
        for (int x = 0; x < self->width; x++) {
            const double value = self->pixels[y * self->width + x] = blurred_pixel(image, x, y);
            double *sums = sums_at(self, x / TILE + 1, y / TILE + 1);
            sums[0]++;
            sums[1] += value;
            sums[2] += value * value;
        }
    }
    for (int row = 1; row <= down; row++)
        for (int column = 1; column <= across; column++)
            for (int k = 0; k < 3; k++)
                sums_at(self, column, row)[k] += sums_at(self, column - 1, row)[k] +
                                                 sums_at(self, column, row - 1)[k] -
                                                 sums_at(self, column - 1, row - 1)[k];
    return SPX_OK;
}

void picture_free(plate_picture *self) {
    free(self->pixels);
    free(self->sums);
    free(self->marks);
    free(self->pending);
}

static void mark_tile(const plate_picture *self, int sign, int reach, int column, int row) {
    const int left = MAX(column - reach, 0), right = MIN(column + reach + 1, self->tiles[0]);
    const int top = MAX(row - reach, 0), bottom = MIN(row + reach + 1, self->tiles[1]);
    double sums[3];
    for (int k = 0; k < 3; k++)
        sums[k] = sums_at(self, right, bottom)[k] - sums_at(self, left, bottom)[k] -
                  sums_at(self, right, top)[k] + sums_at(self, left, top)[k];
    const double mean = sums[1] / sums[0];
    const double least =
        THRESHOLD * sqrt(MAX(sums[2] / sums[0] - mean * mean, 0)) + 1e-5 * fabs(mean);
    for (int y = row * TILE; y < MIN((row + 1) * TILE, self->height); y++)
        for (int x = column * TILE; x < MIN((column + 1) * TILE, self->width); x++)
            self->marks[y * self->width + x] =
                sign * (self->pixels[y * self->width + x] - mean) > least;
}

/* Weighted sums of 1, x, y, xx, xy and yy, about a point near the blob. */
typedef struct moments {
    double about[2], sums[6];
} moments;

static void add_moments(moments *self, int column, int row, double weight) {
    const double x = column - self->about[0], y = row - self->about[1];
    const double terms[] = {1, x, y, x * x, x * y, y * y};
    for (int k = 0; k < LENGTH(terms); k++)
        self->sums[k] += weight * terms[k];
}

/* A pixel's own width adds a twelfth to each variance. */
static blob blob_of(const moments *self) {
    const double *sums = self->sums, x = sums[1] / sums[0], y = sums[2] / sums[0];
    return (blob){{self->about[0] + x, self->about[1] + y},
                  {sums[3] / sums[0] - x * x + 1.0 / 12, sums[4] / sums[0] - x * y,
                   sums[5] / sums[0] - y * y + 1.0 / 12},
                  sums[0],
                  .level = OFF_LATTICE};
}

static double determinant_of(const blob *own) {
    return own->spread[0] * own->spread[2] - own->spread[1] * own->spread[1];
}

/* An ellipse fills all of the ellipse that has its moments, a triangle 83%, and a ring far less. */
static bool is_solid(const blob *own) {
    return own->area >= LEAST_AREA && own->area > 0.65 * 4 * M_PI * sqrt(determinant_of(own));
}

/* Clears the marks that are joined to one. Returns false if they reach the border. */
static bool flood(const plate_picture *self, int start, blob *found) {
    const int width = self->width, first_row = start / width;
    moments sums = {{start % width, first_row}};
    bool is_whole = true;
    self->pending[0] = start;
    self->marks[start] = 0;
    for (int count = 1; count > 0;) {
        const int own = self->pending[--count], x = own % width, y = own / width;
        const bool has_side[] = {x != 0, x != width - 1, y != 0, y != self->height - 1};
        const int sides[] = {own - 1, own + 1, own - width, own + width};
        add_moments(&sums, x, y, 1);
        for (int k = 0; k < LENGTH(sides); k++) {
            is_whole &= has_side[k];
            if (has_side[k] && self->marks[sides[k]]) {
                self->marks[sides[k]] = 0;
                self->pending[count++] = sides[k];
            }
        }
    }
    *found = blob_of(&sums);
    return is_whole;
}

static int by_x(const void *first, const void *second) {
    const double a = ((const blob *)first)->at[0], b = ((const blob *)second)->at[0];
    return (a > b) - (a < b);
}

static void sort_blobs(blob_list *list) {
    if (list->count)
        qsort(list->blobs, (size_t)list->count, sizeof *list->blobs, by_x);
}

spx_status find_blobs(const plate_picture *picture, int sign, int reach, blob_list *list) {
    for (int row = 0; row < picture->tiles[1]; row++)
        for (int column = 0; column < picture->tiles[0]; column++)
            mark_tile(picture, sign, reach / TILE, column, row);
    list->count = 0;
    for (int i = 0; i < picture->width * picture->height; i++) {
        blob found;
        if (!picture->marks[i] || !flood(picture, i, &found) || !is_solid(&found))
            continue;
        if (list->count == list->capacity) {
            blob *grown = reallocarray(list->blobs, 2 * (size_t)list->count + 256, sizeof *grown);
            if (!grown)
                return OUT_OF_MEMORY();
            *list = (blob_list){grown, list->count, 2 * list->count + 256};
        }
        list->blobs[list->count++] = found;
    }
    sort_blobs(list);
    return SPX_OK;
}

/* By the inverse square root of the moments' matrix, which does not turn the offset. */
void undo_foreshortening(const blob *own, const double offset[2], double round[2]) {
    const double *spread = own->spread, root = sqrt(determinant_of(own));
    const double scale = 2 * root * sqrt(spread[0] + spread[2] + 2 * root);
    round[0] = ((spread[2] + root) * offset[0] - spread[1] * offset[1]) / scale;
    round[1] = ((spread[0] + root) * offset[1] - spread[1] * offset[0]) / scale;
}

/* The pixels around a blob, by their distance from its centre in units of its radius. */
typedef struct surroundings {
    const plate_picture *picture;
    blob own;
    double edge, outer; /* the ring of background lies between these */
    int corner[2], size[2];
} surroundings;

typedef struct near_pixel {
    int x, y;
    double terms[3]; /* 1, and its place where the blob is round */
    double radius, value;
} near_pixel;

static surroundings surroundings_of(const plate_picture *picture, const blob *own) {
    const double least_radius = 2 * sqrt(MIN(own->spread[0], own->spread[2]));
    surroundings self = {picture, *own, 1 + MAX(0.35, 2 / least_radius)};
    self.outer = self.edge + MAX(0.25, 1.5 / least_radius);
    for (int axis = 0; axis < 2; axis++) {
        const double reach = 2 * self.outer * sqrt(own->spread[2 * axis]);
        const int length = axis ? picture->height : picture->width;
        self.corner[axis] = (int)MAX(own->at[axis] - reach, 0);
        self.size[axis] = (int)MIN(own->at[axis] + reach + 2, length) - self.corner[axis];
    }
    return self;
}

static near_pixel pixel_near(const surroundings *self, int index) {
    near_pixel near = {
        self->corner[0] + index % self->size[0], self->corner[1] + index / self->size[0], {1}};
    undo_foreshortening(&self->own, (double[]){near.x - self->own.at[0], near.y - self->own.at[1]},
                        near.terms + 1);
    near.radius = sqrt(near.terms[1] * near.terms[1] + near.terms[2] * near.terms[2]);
    near.value = self->picture->pixels[near.y * self->picture->width + near.x];
    return near;
}

/* A pixel counts by where its value lies between the levels outside and inside the dot, each fitted
 * as a ramp. Only the middle of that range matters, so that the edge places the dot, and neither
 * its texture nor the light does. */
static bool refine_blob(const plate_picture *picture, blob *own) {
    enum { LEAST_AREA_FOR_RAMP = 80 };
    const surroundings around = surroundings_of(picture, own);
    const int count = around.size[0] * around.size[1];
    linear_fit outside = {3}, inside = {own->area < LEAST_AREA_FOR_RAMP ? 1 : 3};
    for (int i = 0; i < count; i++) {
        const near_pixel near = pixel_near(&around, i);
        if (near.radius < 0.6)
            add_equation(&inside, near.terms, near.value);
        else if (near.radius > around.edge && near.radius < around.outer)
            add_equation(&outside, near.terms, near.value);
    }
    if (!solve_linear_fit(&outside) || !solve_linear_fit(&inside))
        return false;
    moments sums = {{own->at[0], own->at[1]}};
    double complex threefold = 0, fourfold = 0;
    double cubes = 0, fourths = 0;
    for (int i = 0; i < count; i++) {
        const near_pixel near = pixel_near(&around, i);
        const double level = fitted_value(&outside, near.terms);
        const double share = (near.value - level) / (fitted_value(&inside, near.terms) - level);
        const double weight = MIN((share - 0.2) / 0.6, 1);
        if (near.radius > around.edge || !(weight > 0))
            continue;
        if (share > 0.35 &&
            (near.x % (picture->width - 1) == 0 || near.y % (picture->height - 1) == 0))
            return false;
        const double complex place = near.terms[1] + I * near.terms[2];
        add_moments(&sums, near.x, near.y, weight);
        threefold += weight * place * place * place;
        fourfold += weight * place * place * place * place;
        cubes += weight * near.radius * near.radius * near.radius;
        fourths += weight * near.radius * near.radius * near.radius * near.radius;
    }
    *own = blob_of(&sums);
    own->contrast = fabs(inside.values[0] - outside.values[0]);
    own->triangularity = cabs(threefold) / cubes;
    own->squareness = cabs(fourfold) / fourths;
    return is_solid(own);
}

/* The second round starts from the first one's outline. */
void refine_blobs(const plate_picture *picture, blob_list *list) {
    for (int round = 0; round < 2; round++) {
        int kept = 0;
        for (int i = 0; i < list->count; i++)
            if (refine_blob(picture, &list->blobs[i]))
                list->blobs[kept++] = list->blobs[i];
        list->count = kept;
    }
    sort_blobs(list);
}
