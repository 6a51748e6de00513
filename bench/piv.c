/* The piv workload: 8-bit pairs through passes of 64 and 32 px, unless told otherwise. The
 * stream and dense workloads time the same pairs only as they stream. */
#include <math.h>

#include "stream.h"

void piv_workload(const bench_options *options) {
    spx_device *device = open_device(options);
    scene pairs = make_scene(options);
    pair_stream stream = open_stream(device, &pairs, options->pageable);
    const spx_device *used = stream.info.device;
    const bool uploads = needs_uploads(&stream.frames);

    const timing streamed = time_jobs(stream_pairs, &stream, options->rounds);
    stream.frames.resident = true;
    const timing resident = time_jobs(stream_pairs, &stream, options->rounds);
    const timing alone = time_jobs(run_single_pairs, &stream, options->rounds);
    const timing upload = uploads ? time_jobs(upload_pairs, &stream, options->rounds) : (timing){0};

    begin_report("piv", used, options);
    report_number("size", options->size);
    report_timing("resident", resident);
    report_timing("resident_alone", alone);
    report_timing("streamed", streamed);
    report_number("streamed_pairs_per_s", 1 / streamed.median);
    if (uploads) {
        report_timing("upload", upload);
        report_number("streamed_over_slowest_stage",
                      streamed.median / fmax(resident.median, upload.median));
    }
    report_number("error_px", pairs.worst_error);
    report_flow_peers(&pairs, options->openpiv, "openpiv", used, &streamed.median);
    report_flow_peers(&pairs, options->peers, "piv", used, NULL);
    end_report();
    close_stream(&stream);
    free_scene(&pairs);
    spx_device_close(&device);
}

void stream_workload(const bench_options *options) {
    spx_device *device = open_device(options);
    scene pairs = make_scene(options);
    pair_stream stream = open_stream(device, &pairs, options->pageable);
    const timing streamed = time_jobs(stream_pairs, &stream, options->rounds);
    begin_report(options->piv.dense ? "dense" : "stream", stream.info.device, options);
    report_number("size", options->size);
    report_timing("streamed", streamed);
    report_number("streamed_pairs_per_s", 1 / streamed.median);
    report_number("error_px", pairs.worst_error);
    report_flow_peers(&pairs, options->peers, options->piv.dense ? "dense" : "piv",
                      stream.info.device, NULL);
    end_report();
    close_stream(&stream);
    free_scene(&pairs);
    spx_device_close(&device);
}
