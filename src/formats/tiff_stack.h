/* What the program that wrote a TIFF says about its pages: which are times, channels and planes. */
#ifndef SUBPIX_FORMATS_TIFF_STACK_H
#define SUBPIX_FORMATS_TIFF_STACK_H

#include "formats/tiff_page.h"
#include "formats/tiff_tags.h"

enum { MOST_AXES = 12 };

typedef enum axis_kind { UNNAMED_AXIS, TIME_AXIS, CHANNEL_AXIS, PLANE_AXIS } axis_kind;

typedef struct stack_axis {
    axis_kind kind;
    int64_t size;
} stack_axis;

/* Start from zeros, which mean that every page is a time. */
typedef struct tiff_stack {
    stack_axis axes[MOST_AXES]; /* of the pages, fastest first, and none of size 1 */
    int axis_count;
    axis_kind samples, depth;  /* within a page; they are channels and planes unless named */
    int64_t pages;             /* how many are claimed, or 0 */
    bool may_lack_directories; /* for the pages after the first */
    bool may_repeat;           /* more pages than claimed are later times */
    page_style style;
} tiff_stack;

/* Adds an axis that is slower than the others, and multiplies the claimed pages by its size. */
spx_status add_axis(tiff_stack *self, axis_kind kind, int64_t size);

/* Whether the pages are times and nothing else. */
bool is_time_series(const tiff_stack *self);

/* Turns a layout of pages like `page` into one of images, with channels, planes and steps. */
spx_status arrange_images(const tiff_stack *self, const tiff_page *page, file_layout *layout);

/* ImageJ's description: lines of key=value. */
bool is_imagej(const char *description);
spx_status read_imagej(const char *description, const tiff_directory *first, tiff_stack *stack,
                       file_layout *layout);

/* tifffile's description: the shape of the array that starts at this page, and perhaps its axes. */
bool is_shaped(const char *description);
spx_status read_shaped(const char *description, const tiff_directory *tags, tiff_stack *stack);

/* OME's XML. It takes a layout whose pages are listed, sorts them, and gives each its time. */
bool is_ome(const char *description);
spx_status read_ome(const char *description, const tiff_directory *first, tiff_stack *stack,
                    file_layout *layout);

/* MetaMorph's private tags. They give a time for each claimed page. */
bool is_metamorph(const tiff_directory *first);
spx_status read_metamorph(const tiff_directory *first, tiff_stack *stack, file_layout *layout);

/* ScanImage's settings. It does nothing to a file that has none. */
spx_status read_scanimage(const char *description, const tiff_directory *first, tiff_stack *stack);

#endif
