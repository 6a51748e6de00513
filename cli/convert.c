/* subpix convert */
#include "console.h"
#include "options.h"

typedef struct conversion {
    char output[SPX_OPTION_TEXT_SIZE];
    int quiet;
    spx_run_params run;
} conversion;

static const spx_option options[] = {
    {"output", SPX_OPTION_TEXT, offsetof(conversion, output), "OUT", "a .tif, .mrc or .mrcs file",
     .capacity = SPX_OPTION_TEXT_SIZE},
    {"frames", SPX_OPTION_RANGE, offsetof(conversion, run.frames), "FIRST:END",
     "the frames to use, counted from 0, without END", .max = INT32_MAX},
    {"force", SPX_OPTION_SWITCH, offsetof(conversion, run.force), NULL, "replace OUT if it exists"},
    {"quiet", SPX_OPTION_SWITCH, offsetof(conversion, quiet), NULL,
     "show only warnings and errors"},
    {0},
};

int convert_command(int count, char **words) {
    conversion self = {.run = spx_run_defaults()};
    command_line line = {
        .usage = "Usage: subpix convert INPUT... -o OUT [OPTION]...\n\n"
                 "Writes the frames as the other commands read them, as one float32 stack.",
        .settings = (spx_settings[]){{options, &self}, {0}},
    };
    const spx_status status = parse_command_line(&line, count, words);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    console_start(self.quiet);
    self.run.inputs = (const char *const *)line.operands;
    self.run.input_count = line.operand_count;
    self.run.output = self.output;
    watch_run(&self.run, "frame");
    spx_run_report report;
    return report_run(spx_convert(&self.run, &report), &self.run, &report);
}
