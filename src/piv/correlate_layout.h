/* The size of a window's workspace in correlate.cl, which the host needs to know too. */
#ifndef SUBPIX_PIV_CORRELATE_LAYOUT_H
#define SUBPIX_PIV_CORRELATE_LAYOUT_H

/* The largest side of a plane that the fused correlators take. */
#define LARGEST_FUSED_PLANE 128

/* An odd number of fours, so that rows move four floats at once without bank conflicts. */
#define TILE_PITCH(lines) (4 * ((lines) / 4 | 1))

/* This is more than is needed, so that two 16 px windows of one warp lie 16 banks apart. */
#define WORKSPACE_TOTALS 16

/* If a plane does not fit into local memory, its lines are cut into 2 or 4 parts, and the tile
 * holds one block for each. The finished plane then lies in global memory. A workspace has at most
 * so many floats: the tile, seven findings for each line, and the totals. */
#define WORKSPACE_FLOATS(lines, parts)                                                             \
    ((lines) * (TILE_PITCH((lines) / (parts)) + 7) + WORKSPACE_TOTALS)

#endif
