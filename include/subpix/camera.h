/* GigE Vision and USB3 Vision cameras, as the input "camera:ID" of a run. Part of libsubpix-io; see
 * docs/cameras.md. */
#ifndef SUBPIX_CAMERA_H
#define SUBPIX_CAMERA_H

#include <stdint.h>

#include "option.h"

enum { SPX_KEEP_EVERY, SPX_KEEP_NEWEST };

/* Start from spx_camera_defaults(), which leave the camera as it is. spx_camera_options() describes
 * the fields. */
typedef struct spx_camera_params {
    double camera_exposure, camera_gain, camera_rate, camera_region[4];
    char camera_format[32], camera_features[1024];
    double camera_timeout;
    int camera_buffers, keep;
    uint64_t reserved[16];
} spx_camera_params;

SPX_API spx_camera_params spx_camera_defaults(void);
SPX_API const spx_option *spx_camera_options(void);

/* Looks for cameras, on USB and by a broadcast on every network, and shows each to `found`. */
SPX_API spx_status spx_camera_list(void (*found)(void *user, const char *id, const char *model,
                                                 const char *protocol),
                                   void *user);

#endif
