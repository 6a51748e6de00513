/* TIFF and BigTIFF: lists the pages, and squares them with what the file's description claims. */
#include <stdlib.h>
#include <string.h>

#include "formats/tiff_stack.h"
#include "formats/tiff_units.h"

/* A layout without `places` is of pages that follow the first without directories. */
typedef struct tiff_details {
    page_style style;
    uint32_t channels, depth; /* of each page */
} tiff_details;

/* SerialEM packs the super-resolution frames of a K2 or K3 camera two pixels to a byte, and tags
 * them as 8 bits. Older files show it only by a size that is half the sensor's along one side. */
static bool has_half_bytes(const char *description, const tiff_directory *first) {
    static const uint64_t sizes[][2] = {{5760, 8184}, {4092, 11520}, {3710, 7676}, {3838, 7420}};
    const uint64_t width = tag_whole(first, TIFFTAG_IMAGEWIDTH, 0, 0);
    const uint64_t height = tag_whole(first, TIFFTAG_IMAGELENGTH, 0, 0);
    if (tag_whole(first, TIFFTAG_BITSPERSAMPLE, 0, 1) != 8 ||
        tag_whole(first, TIFFTAG_SAMPLESPERPIXEL, 0, 1) != 1)
        return false;
    for (int i = 0; i < LENGTH(sizes); i++) {
        if (MIN(width, height) == sizes[i][0] && MAX(width, height) == sizes[i][1]) {
            spx_log(SPX_LOG_INFO, "%s has the size of SerialEM's 4-bit frames, and is read as such",
                    first->input->path);
            return true;
        }
    }
    return strstr(description, "SerialEM") && strstr(description, "4 bits packed");
}

static int axes_before_time(const tiff_stack *stack) {
    const int count = stack->axis_count;
    return count - (count > 0 && stack->axes[count - 1].kind == TIME_AXIS);
}

/* tifffile describes each array that is added to a file. They continue it in time only if they have
 * the same channels and planes. */
static spx_status check_later_array(const decoder *input, TIFF *tiff, const tiff_stack *stack) {
    const char *description = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    if (!is_shaped(description))
        return SPX_OK;
    tiff_directory tags;
    tiff_stack later = {0};
    TRY(read_directory(input, TIFFCurrentDirOffset(tiff), &tags));
    TRY(read_shaped(description, &tags, &later));
    bool agrees = axes_before_time(&later) == axes_before_time(stack) &&
                  later.style.splits_colour == stack->style.splits_colour &&
                  !later.may_lack_directories && !stack->may_lack_directories;
    for (int i = 0; agrees && i < axes_before_time(stack); i++)
        agrees =
            later.axes[i].kind == stack->axes[i].kind && later.axes[i].size == stack->axes[i].size;
    return agrees ? SPX_OK
                  : FAIL(SPX_ERROR_INPUT, "it holds several arrays, whose channels and planes do "
                                          "not make one series; save each in a file of its own");
}

/* A page that cannot be read keeps its place, and is reported when its turn comes. `model` gets the
 * first that can. */
static spx_status list_pages(const decoder *input, tiff_file *file, const tiff_stack *stack,
                             tiff_page *model, file_layout *layout) {
    size_vote vote = {0};
    spx_pixel widest = SPX_U8;
    spx_set_error("it holds only thumbnails");
    bool last;
    do {
        tiff_page next;
        uint32_t role = 0;
        file->problem[0] = '\0';
        last = TIFFLastDirectory(file->tiff);
        TIFFGetField(file->tiff, TIFFTAG_SUBFILETYPE, &role);
        if (role & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK) && (layout->frames > 0 || !last))
            continue;
        if (stack->may_repeat && layout->frames > 0)
            TRY(check_later_array(input, file->tiff, stack));
        TRY(add_place(layout, TIFFCurrentDirOffset(file->tiff)));
        if (read_page(input, file, stack->style, &next) == SPX_OK) {
            if (!vote.leader.width)
                *model = next;
            cast_votes(&vote, next.shape, 1);
            widest = MAX(widest, next.shape.type);
        }
    } while (!last && TIFFReadDirectory(file->tiff));
    if (!vote.leader.width)
        return SPX_ERROR_INPUT;
    layout->shape = (frame_shape){vote.leader.width, vote.leader.height, widest};
    if (last)
        return SPX_OK;
    tiff_damaged(file);
    return note_damage(layout);
}

/* ImageJ, tifffile and MetaMorph store all the pixels end to end, and then the other directories,
 * if any. So the pages that such a file lacks directories for may still be there. */
static spx_status find_bare_pages(decoder *input, const tiff_directory *first, tiff_stack *stack,
                                  file_layout *layout) {
    tiff_file *file;
    tiff_page page;
    raster stored;
    decoder_drop_state(input);
    TRY(open_page(input, 0, &file));
    if (read_page(input, file, stack->style, &page) != SPX_OK ||
        !page_as_raster(file, &page, &stored))
        return SPX_OK;
    const uint64_t bytes = stored.stride * (size_t)page.shape.height;
    const uint64_t end = first->next                   ? first->next
                         : first->start > stored.start ? first->start
                                                       : UINT64_MAX;
    /* A page that was copied out of a stack may keep its description, and ends the file. */
    stack->may_lack_directories &= input->size - stored.start != bytes;
    if ((!layout->damage && !stack->may_lack_directories) || end < stored.start ||
        (end - stored.start) / bytes < (uint64_t)stack->pages)
        return SPX_OK;
    free(layout->places);
    free(layout->damage);
    layout->places = NULL;
    layout->damage = NULL;
    layout->shape = page.shape;
    return count_stored_frames(input, stored.start, bytes, stack->pages, layout);
}

/* With every directory in place, a count that is wrong was left by a program that changed the
 * pages. That does no harm to a time series, but nothing then says which channel a page is of. */
static spx_status check_count(const decoder *input, const tiff_stack *stack, file_layout *layout) {
    const long long claimed = stack->pages;
    const bool is_short = layout->frames < claimed;
    if (!claimed || layout->frames == claimed || (is_short && layout->damage) ||
        (!is_short && (stack->may_repeat || is_time_series(stack))))
        return SPX_OK;
    if (!is_time_series(stack))
        return FAIL(SPX_ERROR_INPUT,
                    "its frame count is stale: its channels, planes and times need %lld pages, and "
                    "it has %d; save it again",
                    claimed, layout->frames);
    if (layout->frames == 1 && stack->may_lack_directories) {
        spx_set_error("it is cut short after 1 of the %lld frames that its header claims", claimed);
        return note_damage(layout);
    }
    spx_log(SPX_LOG_WARNING,
            "%s has a false frame count: its header claims %lld frames, and it holds %d",
            input->path, claimed, layout->frames);
    return SPX_OK;
}

/* OME's XML is written last, so it is the first thing that a cut file loses. */
static spx_status check_description(const tiff_directory *first, const file_layout *layout) {
    const tiff_tag tag = find_tag(first, TIFFTAG_IMAGEDESCRIPTION);
    if (layout->frames > 1 && tag.count && !holds(first->input, tag.place, tag.count))
        return FAIL(SPX_ERROR_INPUT, "it is cut short before the description that says which pages "
                                     "are channels, planes and times; copy it again");
    return SPX_OK;
}

static spx_status probe_described(decoder *input, tiff_file *file, const tiff_directory *first,
                                  const char *description, file_layout *layout) {
    tiff_stack stack = {0};
    const bool has_ome = is_ome(description);
    layout->pixel_size = pixel_size_of_tags(first, NULL);
    if (has_ome)
        stack.style.keeps_indices = true;
    else if (is_imagej(description))
        TRY(read_imagej(description, first, &stack, layout));
    else if (is_shaped(description))
        TRY(read_shaped(description, first, &stack));
    else if (is_metamorph(first))
        TRY(read_metamorph(first, &stack, layout));
    else
        TRY(read_scanimage(description, first, &stack));
    stack.style.has_half_bytes = has_half_bytes(description, first);

    tiff_page model;
    TRY(list_pages(input, file, &stack, &model, layout));
    TRY(check_description(first, layout));
    if (has_ome)
        TRY(read_ome(description, first, &stack, layout));
    else if (layout->frames < stack.pages &&
             (layout->damage || (layout->frames == 1 && stack.may_lack_directories)))
        TRY(find_bare_pages(input, first, &stack, layout));
    TRY(check_count(input, &stack, layout));
    if (!has_ome && layout->frames > stack.pages) {
        free(layout->times);
        layout->times = NULL;
    }

    tiff_details *details = layout->details = malloc(sizeof *details);
    if (!details)
        return OUT_OF_MEMORY();
    *details = (tiff_details){stack.style, model.channels, model.depth};
    return arrange_images(&stack, &model, layout);
}

static spx_status probe(decoder *input, file_layout *layout) {
    tiff_file *file;
    tiff_directory first;
    char *description;
    TRY(open_page(input, 0, &file));
    TRY(read_directory(input, 0, &first));
    spx_status status = tag_text(&first, TIFFTAG_IMAGEDESCRIPTION, &description);
    if (status == SPX_OK)
        status = probe_described(input, file, &first, description, layout);
    free(description);
    return status;
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    const tiff_details *details = layout->details;
    const uint32_t layers = details->channels * details->depth;
    tiff_file *file;
    tiff_page page;
    TRY(open_page(input, layout->places ? layout->places[(uint32_t)frame / layers] : 0, &file));
    TRY(read_page(input, file, details->style, &page));
    TRY(check_shape(page.shape, wanted));
    if (page.channels != details->channels || page.depth != details->depth)
        return FAIL(SPX_ERROR_INPUT,
                    "its page has %u channels and %u planes, and the first has %u and %u",
                    page.channels, page.depth, details->channels, details->depth);
    file->problem[0] = '\0'; /* a bad tag that libtiff got past does not spoil the pixels */
    if (layout->places)
        return decode_layer(input, file, &page, (uint32_t)frame % layers, wanted, pixels);
    raster stored;
    if (!page_as_raster(file, &page, &stored))
        return tiff_damaged(file);
    stored.start += (uint64_t)frame * stored.stride * (uint64_t)wanted.height;
    return read_raster(input, &stored, wanted, pixels);
}

const image_format tiff_format = {"TIFF", "tif tiff stk", is_tiff, probe, decode, IS_GENERAL};
