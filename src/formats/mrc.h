/* The header of an MRC2014 file (Cheng and others 2015), as 32-bit words. */
#ifndef SUBPIX_FORMATS_MRC_H
#define SUBPIX_FORMATS_MRC_H

enum {
    MRC_WIDTH = 0, /* then the height and the number of frames */
    MRC_HEIGHT = 1,
    MRC_FRAMES = 2,
    MRC_MODE = 3,
    MRC_SAMPLING = 7, /* along x, y and z, like the next three */
    MRC_CELL_SIZE = 10,
    MRC_CELL_ANGLES = 13,
    MRC_AXES = 16,
    MRC_MINIMUM = 19,
    MRC_MAXIMUM = 20,
    MRC_MEAN = 21,
    MRC_SPACE_GROUP = 22,
    MRC_EXTENSION_BYTES = 23,
    MRC_VERSION = 27,
    MRC_IMOD_STAMP = 38,
    MRC_IMOD_FLAGS = 39,
    MRC_MAGIC = 52,
    MRC_BYTE_ORDER = 53,
    MRC_DEVIATION = 54,
    MRC_WORDS = 256,
};

enum {
    MRC_INT8 = 0,
    MRC_INT16 = 1,
    MRC_FLOAT32 = 2,
    MRC_UINT16 = 6,
    MRC_FLOAT16 = 12,
    MRC_UINT4 = 101,
};

#endif
