/* The type of a frame's pixels, from the build option PIXEL_BYTES. */
#if PIXEL_BYTES == 1
typedef unsigned char pixel;
#elif PIXEL_BYTES == 2
typedef unsigned short pixel;
#else
typedef float pixel;
#endif
