/* spx_run(), which gives a method the job that knows its files. */
#include "run/run.h"
#include "track/files/qtrk_traces.h"

spx_status spx_run(const spx_method *method, const void *method_params,
                   const spx_run_params *params, spx_run_report *report) {
    static const sink_format *const trace_formats[] = {&qtrk_text_format, &qtrk_binary_format,
                                                       NULL};
    TRY(start_report(report));
    REQUIRE(method && method_params && params);
    if (method == spx_piv_method())
        return spx_run_piv(method_params, &(spx_piv_job){0}, params, report);
    const bool tracks = method == spx_track_method();
    const run_job job = {method, method_params, .formats = tracks ? trace_formats : NULL,
                         .results_since = tracks || method == spx_focus_method() ? "0.3.0" : NULL};
    return run_to_end(&job, params, report);
}
