/* Cameras, through Aravis. */
#include <arv.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#undef MIN
#undef MAX

#include "base/c_locale.h"
#include "source/camera.h"
#include "source/camera_scene.h"

static const double FAKE_RATE = 100;

typedef struct camera_buffer {
    ArvBuffer *buffer;
    char *memory; /* the payload, and then room to unpack it */
} camera_buffer;

struct camera {
    const char *name;
    ArvCamera *arv;
    frame_shape shape;
    const camera_format *format;
    size_t payload;
    char description[256];

    spx_device *device;
    _Atomic(ArvStream *) stream;
    camera_buffer *buffers;
    int buffer_count;

    ArvFakeCamera *fake; /* or NULL */
    camera_scene scene;
    uint64_t drawn, first_underruns;
};

/* Takes over the error, if there is one. */
static spx_status check(const camera *self, spx_status status, const char *doing, GError *error) {
    if (!error)
        return SPX_OK;
    spx_set_error("%s cannot %s: %s", self->name, doing, error->message);
    g_error_free(error);
    return status;
}

#define SET(self, doing, function, ...)                                                            \
    do {                                                                                           \
        GError *refusal = NULL;                                                                    \
        function(__VA_ARGS__, &refusal);                                                           \
        TRY(check(self, SPX_ERROR_ARGUMENT, doing, refusal));                                      \
    } while (0)

/* Before any search, so that an interface that is not wanted sends nothing. */
static void choose_interfaces(void) {
    const char *wanted = getenv("SUBPIX_CAMERA_INTERFACES");
    for (unsigned i = 0; wanted && i < arv_get_n_interfaces(); i++) {
        const char *id = arv_get_interface_id(i);
        (strcasestr(wanted, id) ? arv_enable_interface : arv_disable_interface)(id);
    }
}

spx_status spx_camera_list(void (*found)(void *user, const char *id, const char *model,
                                         const char *protocol),
                           void *user) {
    REQUIRE(found);
    choose_interfaces();
    arv_update_device_list();
    for (unsigned i = 0; i < arv_get_n_devices(); i++)
        found(user, arv_get_device_id(i), arv_get_device_model(i), arv_get_device_protocol(i));
    return SPX_OK;
}

/* Aravis numbers only the frames that found a buffer. A real camera numbers them all. */
static void draw_fake_frame(ArvBuffer *buffer, void *context, guint32 exposure, guint32 gain,
                            ArvPixelFormat format) {
    camera *self = context;
    (void)exposure, (void)gain, (void)format;
    guint64 underruns;
    arv_stream_get_statistics(self->stream, NULL, NULL, &underruns);
    if (self->drawn == 0)
        self->first_underruns = underruns;
    const uint64_t frame = self->drawn++ + underruns - self->first_underruns;
    arv_buffer_set_frame_id(buffer, 1 + frame % UINT16_MAX);
    scene_draw(&self->scene, frame, self->format, (uint8_t *)arv_buffer_get_data(buffer, NULL));
}

static spx_status connect_fake(camera *self, const char *method) {
    GError *error = NULL;
    ArvDevice *device = arv_fake_device_new("1", &error);
    TRY(check(self, SPX_ERROR_DEVICE, "be opened", error));
    self->fake = arv_fake_device_get_fake_camera(ARV_FAKE_DEVICE(device));
    arv_fake_camera_write_register(self->fake, ARV_FAKE_CAMERA_REGISTER_SENSOR_WIDTH, 2448);
    arv_fake_camera_set_fill_pattern(self->fake, draw_fake_frame, self);
    self->arv = arv_camera_new_with_device(device, &error);
    g_object_unref(device);
    TRY(check(self, SPX_ERROR_DEVICE, "be opened", error));
    SET(self, "be set up", arv_camera_set_frame_rate, self->arv, FAKE_RATE);
    SET(self, "be set up", arv_camera_set_region, self->arv, 0, 0, scene_side(method),
        scene_side(method));
    return SPX_OK;
}

static spx_status connect_real(camera *self, const char *id) {
    GError *error = NULL;
    choose_interfaces();
    self->arv = arv_camera_new(*id ? id : NULL, &error);
    if (check(self, SPX_ERROR_INPUT, "be opened", error) != SPX_OK)
        return FAIL(SPX_ERROR_INPUT, "%s; subpix devices --cameras lists them", spx_last_error());
    if (arv_camera_is_gv_device(self->arv))
        SET(self, "find its packet size", arv_camera_gv_auto_packet_size, self->arv);
    return SPX_OK;
}

static spx_status unknown_format(const camera *self, const char *name) {
    return FAIL(SPX_ERROR_ARGUMENT,
                "%s cannot be read as %s; set camera_format to Mono8, Mono10, Mono12, Mono14, "
                "Mono16, Mono12Packed or Mono12p",
                self->name, name ? name : "it is");
}

static spx_status set_format(camera *self, const char *name) {
    const camera_format *format = find_camera_format(name, 0);
    if (!format)
        return unknown_format(self, name);
    if (self->fake) /* its description lists few, but it draws them all */
        arv_fake_camera_write_register(self->fake, ARV_FAKE_CAMERA_REGISTER_PIXEL_FORMAT,
                                       format->code);
    else
        SET(self, "take that format", arv_camera_set_pixel_format, self->arv, format->code);
    return SPX_OK;
}

/* Aravis passes over a name that the camera lacks. */
static spx_status set_features(camera *self, const char *features) {
    ArvDevice *device = arv_camera_get_device(self->arv);
    char **words = NULL;
    SET(self, "read the features", g_shell_parse_argv, features, NULL, &words);
    GError *error = NULL;
    spx_status status = SPX_OK;
    for (char **word = words; *word && status == SPX_OK; word++) {
        char *value = *word;
        const char *name = strsep(&value, "=");
        ArvGcNode *feature = arv_device_get_feature(device, name);
        if (ARV_IS_GC_COMMAND(feature) && !value)
            arv_gc_command_execute(ARV_GC_COMMAND(feature), &error);
        else if (ARV_IS_GC_FEATURE_NODE(feature) && value)
            arv_gc_feature_node_set_value_from_string(ARV_GC_FEATURE_NODE(feature), value, &error);
        else
            status = FAIL(SPX_ERROR_ARGUMENT, "%s has no feature %s%s", self->name, name,
                          feature ? " without a value; write NAME=VALUE" : "");
        if (error)
            status = check(self, SPX_ERROR_ARGUMENT, "set a feature", error);
    }
    g_strfreev(words);
    return status;
}

static spx_status configure(camera *self, const spx_camera_params *params) {
    ArvCamera *arv = self->arv;
    const double *region = params->camera_region;
    arv_camera_set_range_check_policy(arv, ARV_RANGE_CHECK_POLICY_ENABLE);
    if (*params->camera_format)
        TRY(set_format(self, params->camera_format));
    if (!isnan(region[0]))
        SET(self, "take that region", arv_camera_set_region, arv, (int)region[0], (int)region[1],
            (int)region[2], (int)region[3]);
    if (!isnan(params->camera_exposure))
        SET(self, "take that exposure", arv_camera_set_exposure_time, arv, params->camera_exposure);
    if (!isnan(params->camera_gain))
        SET(self, "take that gain", arv_camera_set_gain, arv, params->camera_gain);
    if (!isnan(params->camera_rate))
        SET(self, "take that rate", arv_camera_set_frame_rate, arv, params->camera_rate);
    SET(self, "run continuously", arv_camera_set_acquisition_mode, arv,
        ARV_ACQUISITION_MODE_CONTINUOUS);
    return *params->camera_features ? set_features(self, params->camera_features) : SPX_OK;
}

/* A camera may round what it is given, so results record what it says now. */
static spx_status read_back(camera *self) {
    ArvCamera *arv = self->arv;
    int x, y, width, height;
    SET(self, "tell its region", arv_camera_get_region, arv, &x, &y, &width, &height);
    guint32 code = 0;
    if (self->fake)
        arv_fake_camera_read_register(self->fake, ARV_FAKE_CAMERA_REGISTER_PIXEL_FORMAT, &code);
    self->format = find_camera_format(NULL, code ? code : arv_camera_get_pixel_format(arv, NULL));
    if (!self->format)
        return unknown_format(self, arv_camera_get_pixel_format_as_string(arv, NULL));
    const sample_format samples = {UNSIGNED_SAMPLES, self->format->bits > 8 ? 16 : 8, false, 1};
    TRY(make_shape(width, height, &samples, &self->shape));
    self->payload = MAX(arv_camera_get_payload(arv, NULL),
                        camera_frame_bytes(self->format, (size_t)width * (size_t)height));
    const locale_t previous = enter_c_locale();
    snprintf(self->description, sizeof self->description,
             "%s, %d x %d px from (%d, %d), %s, %g us, gain %g, %g frames/s",
             arv_camera_get_model_name(arv, NULL), width, height, x, y, self->format->name,
             arv_camera_get_exposure_time(arv, NULL), arv_camera_get_gain(arv, NULL),
             arv_camera_get_frame_rate(arv, NULL));
    leave_c_locale(previous);
    return SPX_OK;
}

spx_status camera_open(const char *input, const spx_camera_params *params, const char *method,
                       camera **opened) {
    camera *self = *opened = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->name = input;
    const char *id = input + strlen(CAMERA_PREFIX);
    TRY(strcmp(id, "fake") == 0 ? connect_fake(self, method) : connect_real(self, id));
    TRY(configure(self, params));
    TRY(read_back(self));
    return self->fake ? scene_create(&self->scene, method, self->shape.width, self->shape.height)
                      : SPX_OK;
}

void camera_close(camera *self) {
    if (!self)
        return;
    g_clear_object(&self->arv);
    free(self->scene.pixels);
    free(self);
}

frame_shape camera_shape(const camera *self) {
    return self->shape;
}

const char *camera_description(const camera *self) {
    return self->description;
}

spx_status camera_start(camera *self, spx_device *device, int buffers) {
    self->device = device;
    self->drawn = 0;
    self->buffers = calloc((size_t)buffers, sizeof *self->buffers);
    if (!self->buffers)
        return OUT_OF_MEMORY();
    const size_t unpacked = self->format->packing ? frame_bytes(self->shape) : 0;
    for (; self->buffer_count < buffers; self->buffer_count++) {
        camera_buffer *own = &self->buffers[self->buffer_count];
        TRY(spx_pinned_alloc(device, ROUND_UP(self->payload, ALIGNMENT) + unpacked,
                             (void **)&own->memory));
        own->buffer =
            arv_buffer_new_full(self->payload, memset(own->memory, 0, self->payload), own, NULL);
    }
    GError *error = NULL;
    self->stream = arv_camera_create_stream(self->arv, NULL, NULL, &error);
    TRY(check(self, SPX_ERROR_DEVICE, "open its stream", error));
    for (int i = 0; i < buffers; i++)
        camera_give_back(self, i);
    arv_camera_start_acquisition(self->arv, &error);
    return check(self, SPX_ERROR_DEVICE, "start", error);
}

void camera_stop(camera *self) {
    if (self->stream) {
        arv_camera_stop_acquisition(self->arv, NULL);
        g_object_unref(self->stream);
        self->stream = NULL;
    }
    while (self->buffer_count) {
        const camera_buffer *own = &self->buffers[--self->buffer_count];
        g_object_unref(own->buffer);
        spx_pinned_free(self->device, own->memory);
    }
    free(self->buffers);
    self->buffers = NULL;
}

/* The stream holds a reference of its own for as long as it has the buffer. */
void camera_give_back(camera *self, int buffer) {
    arv_stream_push_buffer(self->stream, g_object_ref(self->buffers[buffer].buffer));
}

static bool find_image(const camera *self, ArvBuffer *buffer, spx_image *image) {
    const frame_shape shape = self->shape;
    if (arv_buffer_get_status(buffer) != ARV_BUFFER_STATUS_SUCCESS ||
        arv_buffer_get_image_width(buffer) != shape.width ||
        arv_buffer_get_image_height(buffer) != shape.height ||
        arv_buffer_get_image_pixel_format(buffer) != self->format->code)
        return false;
    int padding, unused;
    arv_buffer_get_image_padding(buffer, &padding, &unused);
    *image = (spx_image){arv_buffer_get_image_data(buffer, NULL), shape.width, shape.height,
                         (size_t)shape.width * shape.type + (size_t)padding, shape.type};
    return self->format->packing ? padding == 0
                                 : image->stride * (size_t)shape.height <= self->payload;
}

spx_status camera_take(camera *self, double timeout, camera_frame *frame) {
    ArvBuffer *buffer = arv_stream_timeout_pop_buffer(self->stream, (guint64)(timeout * 1e6));
    if (!buffer)
        return SPX_TIMEOUT;
    g_object_unref(buffer);
    const camera_buffer *own = arv_buffer_get_user_data(buffer);
    *frame = (camera_frame){(int)(own - self->buffers)};
    spx_image image;
    if (!find_image(self, buffer, &image))
        return SPX_OK;
    if (self->format->packing) {
        uint16_t *pixels = (uint16_t *)(own->memory + ROUND_UP(self->payload, ALIGNMENT));
        unpack_pixels(self->format->packing, image.data, (size_t)image.width * (size_t)image.height,
                      pixels);
        image.data = pixels;
    }
    frame->image = image;
    frame->stamp = (spx_stamp){arv_buffer_get_frame_id(buffer), arv_buffer_get_timestamp(buffer)};
    return SPX_OK;
}
