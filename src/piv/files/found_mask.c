#include "piv/files/found_mask.h"

#include <math.h>
#include <stdlib.h>

#include "base/sorting.h"
#include "piv/files/activity.h"
#include "piv/files/survey.h"

/* In fewer frames, fluid that is slow cannot be told from a wall. */
enum { FEWEST_FOR_CHANGE = 6 };

/* These count cells. An island, of fluid or of mask, counts if it is as large as a window of 32 px.
 */
enum { LEAST_RADIUS = 3, TILE = 24, LEAST_ISLAND = 16 * 16 };

/* Distances count thirds of a cell, and a diagonal step is four (Borgefors 1986). */
enum { STRAIGHT = 3, DIAGONAL = 4, FAR = 1 << 28 };

typedef struct cell_map {
    int columns, rows;
    uint8_t *is_empty;
    int32_t *numbers; /* for the work */
} cell_map;

static spx_status sample_activity(survey *frames, activity *seen) {
    TRY(survey_find_end(frames, NO_END));
    TRY(survey_read_samples(frames, 0));
    if (frames->sample_count == 0)
        return FAIL(SPX_ERROR_INPUT, "--mask auto finds no pair that can be read; give more "
                                     "frames, or check --frames");
    const bool has_own_seconds = frames->plan.stride > 1;
    const bool needs_change = frames->sample_count * (has_own_seconds ? 2 : 1) >= FEWEST_FOR_CHANGE;
    TRY(activity_create(seen, frames->samples, needs_change));
    activity_add(seen, frames->samples, frames->sample_count);
    TRY(survey_read_samples(frames, 1));
    activity_add(seen, frames->samples, frames->sample_count);
    return SPX_OK;
}

/* Sweeps from the first cell to the last, or with a `step` of -1 back again. */
static void sweep_distances(const cell_map *map, int step) {
    const int count = map->columns * map->rows;
    for (int i = step > 0 ? 0 : count - 1; i >= 0 && i < count; i += step) {
        const int x = i % map->columns, y = i / map->columns - step;
        int32_t *own = &map->numbers[i];
        if (x - step >= 0 && x - step < map->columns)
            *own = MIN(*own, own[-step] + STRAIGHT);
        for (int near = MAX(x - 1, 0); near <= MIN(x + 1, map->columns - 1); near++)
            if (y >= 0 && y < map->rows)
                *own = MIN(*own, map->numbers[y * map->columns + near] +
                                     (near == x ? STRAIGHT : DIAGONAL));
    }
}

/* Gives the value `kind` to every cell within `radius` of one that has it. */
static void spread(const cell_map *map, uint8_t kind, double radius) {
    for (int i = 0; i < map->columns * map->rows; i++)
        map->numbers[i] = map->is_empty[i] == kind ? 0 : FAR;
    sweep_distances(map, 1);
    sweep_distances(map, -1);
    for (int i = 0; i < map->columns * map->rows; i++)
        map->is_empty[i] = map->numbers[i] <= STRAIGHT * radius ? kind : !kind;
}

/* The share of the fluid's cells that are empty by chance, as the median over the tiles that have
 * more than a stray particle. */
static spx_status find_gap_share(const cell_map *map, double *share) {
    const int across = MAX(map->columns / TILE, 1), down = MAX(map->rows / TILE, 1);
    const int width = map->columns / across, height = map->rows / down;
    double *shares = calloc((size_t)across * (size_t)down, sizeof *shares);
    if (!shares)
        return OUT_OF_MEMORY();
    int count = 0;
    for (int tile = 0; tile < across * down; tile++) {
        const uint8_t *corner =
            map->is_empty + tile / across * height * map->columns + tile % across * width;
        int empty = 0;
        for (int i = 0; i < width * height; i++)
            empty += corner[i / width * map->columns + i % width];
        shares[count] = (double)empty / (width * height);
        count += shares[count] < 0.9;
    }
    sort_doubles(shares, count);
    *share = count ? shares[(count - 1) / 2] : 0;
    free(shares);
    return SPX_OK;
}

/* Particles lie at random, so the logarithm of the chance that a disc has none is in proportion to
 * its area. A cell is empty if the disc that it learns from is. This gives the radius of a gap that
 * is too large for chance, even where part of the disc lies outside the frame. */
static double least_radius(double gap_share) {
    const double unlikely = -30;
    const double area_ratio = unlikely / log(fmax(gap_share, 1e-9));
    return fmax(ACTIVITY_BLUR * (sqrt(area_ratio) - 1), LEAST_RADIUS);
}

enum { SEEN = 2 };

/* Marks the cells of one kind that hang together with `start`, and lists them. */
static int list_island(const cell_map *map, int start) {
    const uint8_t kind = map->is_empty[start];
    int count = 0;
    map->numbers[count++] = start;
    map->is_empty[start] = SEEN;
    for (int done = 0; done < count; done++) {
        const int own = map->numbers[done], x = own % map->columns;
        const int neighbours[] = {x > 0 ? own - 1 : -1, x < map->columns - 1 ? own + 1 : -1,
                                  own - map->columns, own + map->columns};
        for (int k = 0; k < LENGTH(neighbours); k++) {
            const int next = neighbours[k];
            if (next >= 0 && next < map->columns * map->rows && map->is_empty[next] == kind) {
                map->is_empty[next] = SEEN;
                map->numbers[count++] = next;
            }
        }
    }
    return count;
}

static void remove_islands(const cell_map *map, uint8_t kind) {
    const int cells = map->columns * map->rows;
    for (int i = 0; i < cells; i++) {
        const int count = map->is_empty[i] == kind ? list_island(map, i) : 0;
        for (int k = 0; k < count && count < MIN(LEAST_ISLAND, cells / 2); k++)
            map->is_empty[map->numbers[k]] = !kind;
    }
    for (int i = 0; i < cells; i++)
        map->is_empty[i] = map->is_empty[i] == SEEN ? kind : map->is_empty[i];
}

/* A disc that lies mostly outside the frame is soon empty by chance. */
static void clear_border(const cell_map *map, int width) {
    for (int y = 0; y < map->rows; y++)
        for (int x = 0; x < map->columns; x++)
            if (MIN(MIN(x, map->columns - 1 - x), MIN(y, map->rows - 1 - y)) < width)
                map->is_empty[y * map->columns + x] = 0;
}

/* Keeps the empty parts that a disc of the least radius fits in. They then grow back over the rim
 * that learnt of the particles beside it. A body's own edge passes for particles too, unless they
 * must change, and a sliver of it would pull the vectors beside it towards 0. */
static spx_status outline_bodies(const cell_map *map, bool has_sharp_edges) {
    double gap_share;
    TRY(find_gap_share(map, &gap_share));
    const double radius = least_radius(gap_share);
    spread(map, 0, radius);
    clear_border(map, (int)(radius / 2));
    spread(map, 1, radius + ACTIVITY_BLUR - 1);
    remove_islands(map, 1);
    spread(map, 1, has_sharp_edges ? 3 : 1);
    remove_islands(map, 0);
    return SPX_OK;
}

static void add_cells(const cell_map *map, frame_shape shape, uint8_t *mask) {
    double masked = 0;
    for (int y = 0; y < shape.height; y++) {
        for (int x = 0; x < shape.width; x++) {
            const uint8_t is_empty = map->is_empty[y / CELL * map->columns + x / CELL];
            *mask++ |= is_empty;
            masked += is_empty;
        }
    }
    spx_log(SPX_LOG_INFO, "--mask auto leaves out %.3g%% of the frame, where it sees no particles",
            100 * masked / shape.width / shape.height);
}

static spx_status mask_empty_parts(activity *seen, frame_shape shape, uint8_t *mask) {
    const size_t cells = (size_t)seen->columns * (size_t)seen->rows;
    const cell_map map = {seen->columns, seen->rows, calloc(cells, 1),
                          calloc(cells, sizeof(int32_t))};
    spx_status status =
        map.is_empty && map.numbers ? find_empty_cells(seen, map.is_empty) : OUT_OF_MEMORY();
    if (status == SPX_OK)
        status = outline_bodies(&map, !seen->needs_change);
    if (status == SPX_OK)
        add_cells(&map, shape, mask);
    free(map.is_empty);
    free(map.numbers);
    return status;
}

spx_status add_found_mask(const spx_source *source, const schedule *plan, uint8_t *mask) {
    survey frames = {source, *plan};
    activity seen = {0};
    spx_status status = sample_activity(&frames, &seen);
    survey_free(&frames);
    if (status == SPX_OK)
        status = mask_empty_parts(&seen, source->files.shape, mask);
    activity_free(&seen);
    return status;
}
