#include "align/files/shared_output.h"

#include <poll.h>

/* A shard holds such a file only while it writes it, which takes seconds on a slow network disk. */
enum { PATIENCE_SECONDS = 300, PAUSE_MILLISECONDS = 50 };

spx_status check_shared_output(const char *role, const char *path, const input_list *inputs) {
    output_list outputs = {0};
    spx_status status = outputs_declare(&outputs, role, path, NULL);
    if (status == SPX_OK)
        status = outputs_check(&outputs, inputs);
    outputs_free(&outputs);
    return status;
}

static spx_status await_claim(output_list *outputs) {
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    spx_status status;
    while ((status = outputs_claim(outputs)) == SPX_ERROR_ARGUMENT && seconds_now() < deadline)
        poll(NULL, 0, PAUSE_MILLISECONDS);
    return status;
}

spx_status save_shared_output(const char *role, const char *path,
                              spx_status (*save)(const void *context, const char *path),
                              const void *context) {
    output_list outputs = {0};
    spx_status status = outputs_declare(&outputs, role, path, NULL);
    if (status == SPX_OK)
        status = await_claim(&outputs);
    if (status == SPX_OK)
        status = save(context, path);
    outputs_free(&outputs);
    return status;
}
