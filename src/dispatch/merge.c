/* spx_merge(), which tells the driver how to join statistics. */
#include "run/merge.h"

#include "piv/files/statistics.h"

spx_status spx_merge(const spx_run_params *params, spx_run_report *report) {
    return merge_shards(params, &flow_statistics, report);
}
