/* The small stages of a camera's view. view_warp.cl samples the frames. */
#include "piv/flatten.h"
#include "piv/view_stages.h"

/* Linear between the windows' centres, and constant beyond the outermost. */
SPX_INLINE float predictor_at(INPUT plane, piv_grid grid, float x, float y) {
    const float across =
        clamp_float((x - grid.start[0]) / grid.step[0], 0, (float)(grid.columns - 1));
    const float down = clamp_float((y - grid.start[1]) / grid.step[1], 0, (float)(grid.rows - 1));
    const int column = (int)across, row = (int)down, own = row * grid.columns + column;
    const int next = column + 1 < grid.columns ? 1 : 0;
    const int below = own + (row + 1 < grid.rows ? grid.columns : 0);
    const float right = across - (float)column;
    const float upper = plane[own] + right * (plane[own + next] - plane[own]);
    const float lower = plane[below] + right * (plane[below + next] - plane[below]);
    return upper + (down - (float)row) * (lower - upper);
}

/* Joins the pass's warp and the camera's mapping: finds where the sensor shows each node half of
 * the predictor earlier, and half of it later. */
SPX_INLINE void place_nodes(place at, view_setup setup, INPUT map, INPUT predictor, OUTPUT places) {
    const float x = (float)(at.x * VIEW_CELL) - 0.5F, y = (float)(at.y * VIEW_CELL) - 0.5F;
    const float u = predictor_at(plane_of(predictor, setup.grid, PLANE_U), setup.grid, x, y) / 2;
    const float v = predictor_at(plane_of(predictor, setup.grid, PLANE_V), setup.grid, x, y) / 2;
    const map_point first = map_at(map, setup.shape, x - u, y - v);
    const map_point second = map_at(map, setup.shape, x + u, y + v);
    const int node = NODE_FLOATS * (at.y * setup.shape.nodes[0] + at.x);
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        places[node + axis] = first.pixel[axis];
        places[node + 2 + axis] = second.pixel[axis];
    }
}

/* The means of blocks of pixels on the plane, for the pyramid, from those on the sensor. */
SPX_INLINE void project_bins(place at, view_setup setup, INPUT map, INPUT from, OUTPUT to) {
    const float middle = (BLOCK - 1) / 2.0F;
    const map_point own =
        map_at(map, setup.shape, (float)(at.x * BLOCK) + middle, (float)(at.y * BLOCK) + middle);
    const bool is_seen = is_on_sensor(setup.shape, own.pixel[0], own.pixel[1], middle);
    const float x = is_seen ? (own.pixel[0] - middle) / BLOCK : 0;
    const float y = is_seen ? (own.pixel[1] - middle) / BLOCK : 0;
    const float right = x - (float)(int)x, lower = y - (float)(int)y;
    SPX_UNROLL
    for (int side = 0; side < 2; side++) {
        const int above = (side * setup.from[1] + (int)y) * setup.from[0] + (int)x;
        const int below = above + setup.from[0];
        const float top = from[above] + right * (from[above + 1] - from[above]);
        const float bottom = from[below] + right * (from[below + 1] - from[below]);
        to[(side * setup.to[1] + at.y) * setup.to[0] + at.x] =
            is_seen ? top + lower * (bottom - top) : NAN;
    }
}

SPX_INLINE void project_mask(place at, view_setup setup, INPUT map, PIXELS from, OUTPUT to) {
    const map_point own = map_at(map, setup.shape, (float)at.x, (float)at.y);
    const int x = (int)clamp_float(own.pixel[0] + 0.5F, 0, (float)(setup.shape.sensor[0] - 1));
    const int y = (int)clamp_float(own.pixel[1] + 0.5F, 0, (float)(setup.shape.sensor[1] - 1));
    ((SPX_GLOBAL unsigned char *)to)[at.y * setup.shape.plane[0] + at.x] =
        ((SPX_GLOBAL const unsigned char *)from +
         offset_of(setup.mask))[y * setup.mask.pitch + x] != 0;
}

SPX_INLINE void flag_unseen(place at, view_setup setup, INPUT map, OUTPUT field) {
    const piv_grid grid = setup.grid;
    const map_point middle =
        map_at(map, setup.shape, grid_position(grid, 0, at.x), grid_position(grid, 1, at.y));
    if (sees_window(setup.shape, grid, middle))
        return;
    for (int plane = 0; plane < setup.planes; plane++)
        (field + (spx_u64)plane * (spx_u64)vector_count(grid))[at.y * grid.columns + at.x] =
            plane == PLANE_FLAG ? spx_bits_float(FLAG_MASKED) : NAN;
}

#define STAGES VIEW_STAGES
#ifndef STAGE_SET
#include "device/stage.cl"

#include "piv/view_warp.cl"
#endif
