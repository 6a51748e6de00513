#include "formats/format_table.h"

#include <string.h>

extern const image_format eer_format;
extern const image_format tiff_format;
extern const image_format png_format;
extern const image_format jpeg_format;
extern const image_format mrc_format;
extern const image_format bmp_format;
extern const image_format pgm_format;
extern const image_format mraw_format;
extern const image_format im7_format;
extern const image_format cine_format;
extern const image_format b16_format;
extern const image_format seq_format;
extern const image_format dm_format;
extern const image_format hdf5_format;

/* The first that recognises a file reads it. MRAW comes early, since its bare pixels may look like
 * a short magic number. */
static const image_format *const formats[] = {
    &eer_format, &tiff_format, &mraw_format, &png_format, &jpeg_format, &im7_format, &cine_format,
    &b16_format, &seq_format,  &mrc_format,  &bmp_format, &pgm_format,  &dm_format,  &hdf5_format,
};

const image_format *format_of_name(const char *path) {
    for (int i = 0; i < LENGTH(formats); i++)
        if (has_extension(path, formats[i]->extensions))
            return formats[i];
    return NULL;
}

const char *name_formats(char names[FORMAT_NAMES_SIZE]) {
    char *end = stpcpy(names, formats[0]->name);
    for (int i = 1; i < LENGTH(formats); i++)
        end = stpcpy(stpcpy(end, i + 1 < LENGTH(formats) ? ", " : " or "), formats[i]->name);
    return names;
}

spx_status probe_file(decoder *input, const spx_reading *reading, file_layout *layout) {
    if (input->size == 0)
        return FAIL(SPX_ERROR_INPUT, "it is empty; copy it again");
    for (int i = 0; i < LENGTH(formats); i++) {
        if (formats[i]->recognises(input)) {
            *layout = (file_layout){formats[i], reading};
            return formats[i]->probe(input, layout);
        }
    }
    return FAIL(SPX_ERROR_INPUT,
                "it is in none of the formats %s, nor named as a video; convert it to one of those",
                name_formats((char[FORMAT_NAMES_SIZE]){0}));
}
