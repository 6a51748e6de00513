/* The memory workload: the peak of a process that measures 1,000 files, and of one that measures
 * 10,000. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scratch.h"

enum { FEW_FRAMES = 1000, MANY_FRAMES = 10000 };

static void check_record(void *pairs, const spx_plan_info *plan, const spx_units *units,
                         const spx_record *record) {
    (void)plan, (void)units;
    check_field(pairs, record);
}

static double peak_megabytes(const bench_options *options, scene *pairs, int frames) {
    const scratch files = write_scratch(options, pairs, options->size, 2 * SCENE_SEEDS, frames);
    const pid_t child = fork();
    if (child == 0) {
        const char *input;
        spx_run_params params = scratch_run(options, &files, &input);
        params.on_record = check_record;
        params.user = pairs;
        spx_run_report report;
        must(spx_run(spx_piv_method(), &pairs->params, &params, &report));
        _exit(report.written != frames / 2);
    }
    int outcome = -1;
    struct rusage usage = {0};
    wait4(child, &outcome, 0, &usage);
    remove_scratch(&files);
    spx_set_error("the run over %d frames failed", frames);
    must(outcome == 0 ? SPX_OK : SPX_ERROR_DEVICE);
    return (double)usage.ru_maxrss * 1024e-6;
}

void memory_workload(const bench_options *options) {
    scene pairs = make_scene(options);
    const double few = peak_megabytes(options, &pairs, FEW_FRAMES);
    const double many = peak_megabytes(options, &pairs, MANY_FRAMES);
    spx_device *device = open_device(options); /* only now, as a child cannot use its driver */
    begin_report("memory", device, options);
    report_number("size", options->size);
    report_number("peak_mb_at_1000_frames", few);
    report_number("peak_mb_at_10000_frames", many);
    end_report();
    spx_device_close(&device);
    free_scene(&pairs);
}
