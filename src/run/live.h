/* The pipeline for a camera, which waits for nobody. One thread takes its frames and forms jobs of
 * them, one submits those, and the calling thread takes the results. */
#ifndef SUBPIX_RUN_LIVE_H
#define SUBPIX_RUN_LIVE_H

#include "run/pipeline.h"
#include "source/camera.h"

/* As run_pipeline(). Frames count from the camera's first whole one. */
spx_status run_live(const pipeline_spec *spec, camera *source, const spx_camera_params *params,
                    pipeline_outcome *outcome);

/* Shows one whole frame to the run's on_first_frame(). */
spx_status show_camera_frame(camera *source, spx_device *device, const spx_run_params *run,
                             const spx_camera_params *params);

#endif
