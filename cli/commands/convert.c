/* subpix convert */
#include "commands/measure.h"
#include "console.h"

static const spx_option options[] = {
    {"output", SPX_OPTION_TEXT, offsetof(invocation, output), "OUT", "a .tif, .mrc or .mrcs file",
     .capacity = SPX_OPTION_TEXT_SIZE},
    {"frames", SPX_OPTION_RANGE, offsetof(invocation, run.frames), "FIRST:END",
     "the frames to use, counted from 0, without END", .max = INT32_MAX},
    {"force", SPX_OPTION_SWITCH, offsetof(invocation, run.force), NULL, "replace OUT if it exists"},
    {"quiet", SPX_OPTION_SWITCH, offsetof(invocation, quiet), NULL,
     "show only warnings and errors"},
    {0},
};

int convert_command(int count, char **words) {
    invocation self;
    const int status = read_plain_invocation(
        "Usage: subpix convert INPUT... -o OUT [OPTION]...\n\n"
        "Writes the frames as the other commands read them, as one float32 stack.",
        (spx_settings[]){{options, &self}, {spx_reading_options(), &self.run.reading}, {0}},
        "frame", count, words, &self);
    if (status != GO_ON)
        return status;
    spx_run_report report;
    return report_run(spx_convert(&self.run, &report), &self.run, &report);
}
