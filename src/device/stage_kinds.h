/* A stage is a function of one place in a box of places, written once in a .cl file. A GPU runs a
 * thread for each place. The host compiles the same file, and its compiler turns each row into
 * vector code, as long as the function chooses between values and does not jump.
 *
 *     SPX_INLINE void scale(place at, scale_setup setup, INPUT values, OUTPUT scaled) { ... }
 *
 * Memory that a stage writes is given to it once. A setup holds only numbers of 4 bytes, and no
 * array of arrays, since Mesa's rusticl lays out anything else in its own way.
 *
 * A set of stages is listed by a macro, with X(name, kind, type of setup, pointers, sums) for each.
 * The kinds:
 *
 *   MAP   Places run in any order, so none may read what another writes.
 *   FOLD  The same, but places that differ only in z run one after another, from 0.
 *   SUM   A MAP whose last parameter, `float *sums`, is added up over x and y for each z. */
#ifndef SUBPIX_DEVICE_STAGE_KINDS_H
#define SUBPIX_DEVICE_STAGE_KINDS_H

#define INPUT SPX_GLOBAL const float *
#define OUTPUT SPX_GLOBAL float *
#define PIXELS SPX_GLOBAL const void *

typedef struct place {
    int x, y, z;
} place;

typedef enum stage_kind { STAGE_MAP, STAGE_FOLD, STAGE_SUM } stage_kind;

enum { STAGE_POINTERS = 8, MOST_SUMS = 12 };
enum { STAGE_GROUP_WIDTH = 64, STAGE_GROUP_HEIGHT = 4, STAGE_GROUP = 256 };

/* enum { LIST(STAGE_NUMBER) } numbers a set's stages. */
#define STAGE_NUMBER(name, kind, setup_type, pointers, sums) name##_number,

#define FIRST_1 p0
#define FIRST_2 FIRST_1, p1
#define FIRST_3 FIRST_2, p2
#define FIRST_4 FIRST_3, p3
#define FIRST_5 FIRST_4, p4
#define FIRST_6 FIRST_5, p5
#define FIRST_7 FIRST_6, p6
#define FIRST_8 FIRST_7, p7
#define EVERY_POINTER                                                                              \
    OUTPUT SPX_RESTRICT p0, OUTPUT SPX_RESTRICT p1, OUTPUT SPX_RESTRICT p2,                        \
        OUTPUT SPX_RESTRICT p3, OUTPUT SPX_RESTRICT p4, OUTPUT SPX_RESTRICT p5,                    \
        OUTPUT SPX_RESTRICT p6, OUTPUT SPX_RESTRICT p7

/* Where a caller's pixels lie in their memory. */
typedef struct pixel_layout {
    unsigned low_offset; /* in pixels, with the high half below */
    int pitch, bytes;
    unsigned high_offset;
} pixel_layout;

SPX_INLINE spx_u64 offset_of(pixel_layout layout) {
    return (spx_u64)layout.high_offset << 32 | layout.low_offset;
}

SPX_INLINE float read_pixel(PIXELS pixels, pixel_layout layout, int x, int y) {
    const spx_u64 row = offset_of(layout) + (spx_u64)y * (spx_u64)layout.pitch;
    return layout.bytes == 1   ? (float)((SPX_GLOBAL const unsigned char *)pixels + row)[x]
           : layout.bytes == 2 ? (float)((SPX_GLOBAL const unsigned short *)pixels + row)[x]
                               : ((INPUT)pixels + row)[x];
}

#endif
