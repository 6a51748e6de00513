/* subpix merge */
#include "commands/measure.h"
#include "console.h"

static const spx_option options[] = {
    {"output", SPX_OPTION_TEXT, offsetof(invocation, output), "OUT",
     "of the shards' format; else NAME", .capacity = SPX_OPTION_TEXT_SIZE},
    {"force", SPX_OPTION_SWITCH, offsetof(invocation, run.force), NULL, "replace OUT if it exists"},
    {"quiet", SPX_OPTION_SWITCH, offsetof(invocation, quiet), NULL,
     "show only warnings and errors"},
    {0},
};

int merge_command(int count, char **words) {
    invocation self;
    const int status = read_plain_invocation(
        "Usage: subpix merge NAME [-o OUT] [OPTION]...\n"
        "       subpix merge SHARD... -o OUT [OPTION]...\n\n"
        "Joins the files that runs with --shard wrote for -o NAME, and names any that is\n"
        "missing or unfinished. The shards are left as they are.",
        (spx_settings[]){{options, &self}, {0}}, "record", count, words, &self);
    if (status != GO_ON)
        return status;
    if (!*self.output && self.run.input_count == 1)
        self.run.output = self.run.inputs[0];
    spx_run_report report;
    const spx_status merged = spx_merge(&self.run, &report);
    if (merged == SPX_OK)
        spx_log(SPX_LOG_INFO, "%s has %lld records", self.run.output, (long long)report.written);
    return report_run(merged, &self.run, &report);
}
