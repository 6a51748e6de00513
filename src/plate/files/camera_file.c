/* A camera's model, as YAML. */
#include <string.h>

#include "formats/yaml_text.h"
#include "plate/model.h"
#include "sink/draft.h"
#include "subpix/run.h"

enum { FORMAT_VERSION_NOW = 1 };

static const spx_option version_option[] = {
    {"format_version", SPX_OPTION_INT, .min = 1, .max = INT32_MAX}, {0}};

typedef struct loading {
    spx_camera_model camera;
    int version;
    uint64_t seen; /* a bit for each of the model's options */
} loading;

static spx_status load_entry(void *context, const char *name, const char *value) {
    loading *self = context;
    const spx_option *option, *known = spx_camera_model_options();
    void *values;
    if (spx_option_find(
            (spx_settings[]){{version_option, &self->version}, {known, &self->camera}, {0}}, name,
            &option, &values) != SPX_OK)
        return FAIL(SPX_ERROR_INPUT, "a camera file has no '%s'; make it with subpix plate", name);
    TRY(spx_option_parse(option, value ? value : "", values));
    if (self->version > FORMAT_VERSION_NOW)
        return FAIL(SPX_ERROR_INPUT,
                    "format_version %d is newer than this subpix reads; upgrade it", self->version);
    if (option == version_option)
        return SPX_OK;
    if (self->seen >> (option - known) & 1)
        return FAIL(SPX_ERROR_INPUT, "%s is set twice; keep one", option->name);
    self->seen |= UINT64_C(1) << (option - known);
    return SPX_OK;
}

spx_status spx_camera_model_load(const char *path, spx_camera_model *camera) {
    REQUIRE(path && camera);
    loading file = {0};
    TRY(yaml_read_flat(path, load_entry, &file));
    const spx_option *known = spx_camera_model_options();
    const char *missing = file.version ? NULL : version_option->name;
    for (int i = 0; known[i].name && !missing; i++)
        missing = file.seen >> i & 1 ? NULL : known[i].name;
    if (missing)
        return FAIL(SPX_ERROR_INPUT,
                    "%s has no %s, so it is not a whole camera file; make it with subpix plate",
                    path, missing);
    const spx_camera_model *own = &file.camera;
    double pixel[2];
    spx_camera_project(
        own, (double[]){middle_of(own->x_range), middle_of(own->y_range), middle_of(own->z_range)},
        pixel);
    if (!isfinite(pixel[0] + pixel[1]) || !own->frame_size[1] ||
        !(own->x_range[0] < own->x_range[1]) || !(own->y_range[0] < own->y_range[1]) ||
        !make_printable(file.camera.unit))
        return FAIL(SPX_ERROR_INPUT,
                    "%s describes no camera that sees its plate; make it again with subpix plate",
                    path);
    *camera = *own;
    return SPX_OK;
}

spx_status spx_camera_model_save(const spx_camera_model *camera, const char *path) {
    REQUIRE(camera && path);
    draft file;
    FILE *stream;
    TRY(draft_open(&file, path, &stream));
    fputs("# A camera for subpix piv and subpix stereo. The manual's page on stereo explains it.\n",
          stream);
    spx_settings_print((spx_settings[]){{version_option, &(int){FORMAT_VERSION_NOW}},
                                        {spx_camera_model_options(), (void *)camera},
                                        {0}},
                       stream);
    return draft_close_and_publish(&file, stream);
}
