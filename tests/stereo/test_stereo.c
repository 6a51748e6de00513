/* A camera's view against a double-precision reference, and the stereo plan by its identities. */
#include <stdlib.h>

#include "piv/view.h"
#include "support.h"

enum { WIDTH = 301, HEIGHT = 259, PIXELS_IN_FRAME = WIDTH * HEIGHT };

static spx_synth_stereo_params jet;
static spx_camera_model models[2];
static spx_stereo_frames pairs;

static spx_stereo_params plan_params(void) {
    spx_stereo_params params = spx_stereo_defaults();
    for (int i = 0; i < 2; i++)
        params.cameras[i] = (spx_stereo_camera){&models[i], SPX_U8};
    for (int k = 0; k < 3; k++)
        params.sheet[k] = jet.sheet[k];
    return params;
}

static double keys_weight(double distance) {
    const double d = fabs(distance), a = VIEW_SHARPNESS;
    return d < 1   ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

static double convolved(const float *frame, const double at[2]) {
    double sum = 0;
    for (int y = (int)at[1] - 1; y <= (int)at[1] + 2; y++)
        for (int x = (int)at[0] - 1; x <= (int)at[0] + 2; x++)
            sum += keys_weight(at[0] - x) * keys_weight(at[1] - y) * frame[y * WIDTH + x];
    return sum;
}

/* Returns whether it could be compared. This camera is so close that the straight lines between
 * the nodes miss its mapping by up to 0.016 px, and the frames' slope reaches 1.4 a px. */
static bool check_warped_pixel(const spx_camera_model *camera, const plane_pixels *plane,
                               const float *frames, const float *warped, int x, int y) {
    const double half[] = {1.5 + 0.01 * y, -0.7 - 0.02 * x};
    double pixels[2][2], clearance = INFINITY;
    for (int side = 0; side < 2; side++) {
        const local_view view = view_of_pixel(camera, plane, x + (2 * side - 1) * half[0],
                                              y + (2 * side - 1) * half[1]);
        for (int axis = 0; axis < 2; axis++) {
            const double own = pixels[side][axis] = view.pixel[axis];
            clearance = MIN(clearance, MIN(own, camera->frame_size[axis] - 1 - own) - 4);
        }
    }
    for (int side = 0; side < 2 && fabs(clearance) > 0.05; side++)
        assert_close(warped[(side * plane->size[1] + y) * plane->size[0] + x],
                     clearance > 0 ? convolved(frames + side * PIXELS_IN_FRAME, pixels[side]) : NAN,
                     0.025);
    return clearance > 0.05;
}

static void check_warp(const spx_camera_model *camera) {
    spx_piv_params params = spx_piv_defaults();
    plane_pixels plane;
    piv_layout layout;
    piv_engine engine = {0};
    params.camera = camera;
    assert_ok(lay_out_plane(&camera, 1, jet.sheet, params.roi, &plane));
    assert_ok(view_lay_out(&params, &plane, &layout));
    piv_view view = {.params = &params, &layout, &plane, SPX_U8};
    assert_ok(view_create(&view, &engine, tested_device));

    /* The predictor is linear, on a grid of four windows that lie beyond the plane's corners. */
    const float predictor[] = {2.98F, 2.98F, 22.98F, 22.98F, -1.36F, -41.36F, -1.36F, -41.36F};
    float *frames = zeros(2 * (size_t)PIXELS_IN_FRAME, sizeof(float));
    for (int i = 0; i < 2 * PIXELS_IN_FRAME; i++)
        frames[i] = (float)(sin(0.8 * (i % WIDTH)) + cos(0.6 * (i - i % WIDTH) / WIDTH));
    plane_stack from = {{WIDTH, HEIGHT, 2}}, to = {{plane.size[0], plane.size[1], 2}};
    const size_t count = 2 * (size_t)plane.size[0] * (size_t)plane.size[1];
    piv_pass pass = {{2, 2, {32, 32}, {-1, -1}, {1000, 1000}}, .margin = 4};
    assert_ok(workspace_constants(&view.work, frames, 2 * (size_t)PIXELS_IN_FRAME, &from.planes));
    assert_ok(workspace_constants(&view.work, predictor, LENGTH(predictor), &pass.predictor));
    assert_ok(workspace_floats(&view.work, count, &to.planes));
    pass.frames = frames_in(&from, from.planes);
    pass.warped = frames_in(&to, to.planes);
    assert_ok(view_warp(&view, 0, &pass));
    float *warped = zeros(count, sizeof(float));
    assert_ok(workspace_download(&view.work, to.planes, count * sizeof(float), warped));

    int compared = 0;
    for (int y = 0; y < plane.size[1]; y++)
        for (int x = 0; x < plane.size[0]; x++)
            compared += check_warped_pixel(camera, &plane, frames, warped, x, y);
    assert_true(compared > PIXELS_IN_FRAME / 2);
    free(frames);
    free(warped);
    piv_engine_destroy(&engine);
    view_destroy(&view);
}

static void the_warp_goes_through_the_camera(void **state) {
    (void)state;
    spx_camera_model turned = models[1];
    for (double *row = turned.projection; row < turned.projection + 12; row += 4) {
        const double x = row[0], y = row[1];
        row[0] = 0.6 * x - 0.8 * y;
        row[1] = 0.8 * x + 0.6 * y;
    }
    check_warp(&models[0]);
    check_warp(&turned);
}

static void locating_undoes_projecting(void **state) {
    (void)state;
    double point[3], pixel[2];
    spx_camera_locate(&models[0], (double[]){3, 250}, jet.sheet, point);
    spx_camera_project(&models[0], point, pixel);
    assert_close(hypot(pixel[0] - 3, pixel[1] - 250), 0, 1e-6);
    assert_close(point[2], jet.sheet[0] + jet.sheet[1] * point[0] + jet.sheet[2] * point[1], 1e-12);
    spx_camera_project(&models[0], (double[]){0, 0, -1e4}, pixel);
    assert_true(isnan(pixel[0]));
}

/* The second plan has the cameras exchanged, and is given each pair backwards. */
static void reversing_negates_and_the_cameras_order_does_not_matter(void **state) {
    (void)state;
    spx_stereo_params params = plan_params();
    spx_stereo *plans[2];
    spx_stereo_field fields[2];
    const spx_stereo_frames reversed = {
        {{pairs.frames[1][1], pairs.frames[1][0]}, {pairs.frames[0][1], pairs.frames[0][0]}}};
    assert_ok(spx_stereo_create(tested_device, &params, &plans[0]));
    params.cameras[0].model = &models[1];
    params.cameras[1].model = &models[0];
    assert_ok(spx_stereo_create(tested_device, &params, &plans[1]));
    assert_ok(spx_stereo_run(plans[0], &pairs, &fields[0]));
    assert_ok(spx_stereo_submit(plans[1], &pairs, 7));
    assert_ok(spx_stereo_submit(plans[1], &reversed, 8));
    assert_fails(spx_stereo_run(plans[1], &pairs, &fields[1]), SPX_ERROR_ARGUMENT, "fetch");
    for (uint64_t tag = 7; tag <= 8; tag++) {
        assert_ok(spx_stereo_fetch(plans[1], SPX_FOREVER, &fields[1]));
        assert_int_equal(fields[1].flow.tag, tag);
    }
    const spx_piv_field *flow = &fields[0].flow;
    int trusted = 0;
    for (int i = 0; i < flow->columns * flow->rows; i++) {
        if (flow->flag[i] || fields[1].flow.flag[i])
            continue;
        const int row = i / flow->columns;
        double truth[3];
        spx_synth_stereo_truth(&jet, flow->scale * (flow->origin + i % flow->columns * flow->step),
                               flow->scale * (flow->origin_y + row * flow->step_y), truth);
        assert_close(flow->scale * fields[0].w[i], truth[2], 0.03);
        assert_close(fields[0].w[i], -fields[1].w[i], 0.01);
        assert_close(flow->u[i], -fields[1].flow.u[i], 0.01);
        trusted++;
    }
    assert_true(trusted > 0.9 * flow->columns * flow->rows);
    spx_stereo_destroy(&plans[0]);
    spx_stereo_destroy(&plans[1]);
}

static void the_sheet_is_found_and_mistakes_are_refused(void **state) {
    (void)state;
    spx_stereo_params params = plan_params();
    spx_stereo *plan;
    spx_sheet sheet;
    params.sheet[0] = -1;
    assert_ok(spx_stereo_find_sheet(&params, &pairs, 1, &sheet));
    assert_close(sheet.plane[0], jet.sheet[0], 0.03);
    assert_false(sheet.is_turned);
    spx_stereo_frames narrow = pairs;
    narrow.frames[1][1].width--;
    assert_fails(spx_stereo_find_sheet(&params, &narrow, 1, &sheet), SPX_ERROR_INPUT, "301 x 259");
    spx_camera_model flat = models[1];
    flat.z_range[0] = flat.z_range[1];
    params.cameras[1].model = &flat;
    assert_fails(spx_stereo_create(tested_device, &params, &plan), SPX_ERROR_INPUT,
                 "second camera");
    params.cameras[1].model = NULL;
    assert_fails(spx_stereo_create(tested_device, &params, &plan), SPX_ERROR_ARGUMENT, "model");
}

int main(int count, char **words) {
    static uint8_t pixels[4][PIXELS_IN_FRAME];
    open_tested_device(count, words);
    jet = spx_synth_stereo_defaults();
    jet.width = WIDTH;
    jet.height = HEIGHT;
    for (int i = 0; i < 4; i++) {
        models[i / 2] = spx_synth_stereo_camera(&jet, i / 2);
        pairs.frames[i / 2][i % 2] = (spx_image){pixels[i], WIDTH, HEIGHT, 0, SPX_U8};
        assert_ok(spx_synth_stereo(&jet, i / 2, i % 2, SPX_U8, pixels[i]));
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_warp_goes_through_the_camera),
        cmocka_unit_test(locating_undoes_projecting),
        cmocka_unit_test(reversing_negates_and_the_cameras_order_does_not_matter),
        cmocka_unit_test(the_sheet_is_found_and_mistakes_are_refused),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    spx_device_close(&tested_device);
    return failures;
}
