#include "run/options.h"

#include <math.h>
#include <string.h>

#include "base/option_table.h"
#include "formats/yaml_text.h"
#include "run/units.h"
#include "subpix/io.h"

#define OPTIONS_OF spx_run_params
#define MEASURE(member, word)                                                                      \
    REAL(member, word, 1e-15, 1e15), .traits = SPX_OPTION_OPTIONAL | SPX_OPTION_AUTO

const spx_option *spx_run_options(void) {
    static const spx_option options[] = {
        {FIELD(frames), .type = SPX_OPTION_RANGE, .placeholder = "FIRST:END", .min = 0,
         .max = INT32_MAX, .help = "the frames to use, counted from 0, without END"},
        {MEASURE(scale, "LENGTH|auto"), .help = "the size of a pixel; auto takes the file's"},
        {MEASURE(dt, "TIME|auto"), .help = "from one frame to the next; auto takes the file's"},
        {TEXT(length_unit, "NAME"), .help = "the unit of --scale, for labels"},
        {TEXT(time_unit, "NAME"), .help = "the unit of --dt, for labels"},
        {TEXT(device, "DEVICE"), .traits = SPX_OPTION_INCIDENTAL,
         .help = "auto, cpu, cuda or opencl, with :INDEX or :NAME; or ask"},
        {WHOLE(threads, "N", 0, 1024), .traits = SPX_OPTION_INCIDENTAL,
         .help = "for the CPU's work; 0 is one a core"},
        {SWITCH(resume), .traits = SPX_OPTION_UNSAVED,
         .help = "go on from the output's last whole record"},
        {SWITCH(force), .traits = SPX_OPTION_UNSAVED, .help = "replace an output that exists"},
        {0},
    };
    return options;
}

const spx_option *spx_pair_options(void) {
    static const char *const pairings[] = {"auto", "alternate", "consecutive", NULL};
    static const spx_option options[] = {
        {CHOICE(pairs, pairings),
         .help = "0-1, 2-3 or 0-1, 1-2; auto alternates if names are A/B-style"},
        {WHOLE(gap, "N", 1, 1000), .help = "frames from the first of a pair to the second"},
        {0},
    };
    return options;
}

spx_run_params spx_run_defaults(void) {
    return (spx_run_params){
        .frames = {0, -1}, .gap = 1, .scale = NAN, .dt = NAN, .reading = spx_reading_defaults()};
}

static spx_status check_unit(const char *name, const char *unit, const char *owner, double value) {
    char copy[sizeof((spx_run_params *)0)->length_unit];
    snprintf(copy, sizeof copy, "%s", unit);
    if (!make_printable(copy))
        return FAIL(SPX_ERROR_ARGUMENT, "%s is not printable UTF-8 text", name);
    if (*unit && isnan(value))
        return FAIL(SPX_ERROR_ARGUMENT, "%s is the unit of %s, so give that too", name, owner);
    return SPX_OK;
}

spx_status check_run_params(const spx_run_params *params, bool scales_results) {
    REQUIRE(params && (params->inputs || !params->input_count));
    if (!params->output || !*params->output)
        return FAIL(SPX_ERROR_ARGUMENT, "there is no output; name one with -o");
    TRY(spx_options_check(spx_run_options(), params));
    TRY(spx_options_check(spx_pair_options(), params));
    TRY(spx_options_check(spx_reading_options(), &params->reading));
    if (params->resume && strcmp(params->output, "-") == 0)
        return FAIL(SPX_ERROR_ARGUMENT, "standard output cannot be resumed; write to a file");
    if (params->shard_count)
        REQUIRE(params->shard >= 0 && params->shard < params->shard_count &&
                params->shard_count <= SPX_MAX_SHARDS);
    if (!scales_results)
        return params->scale == SPX_AUTO || params->dt == SPX_AUTO
                   ? FAIL(SPX_ERROR_ARGUMENT,
                          "a table's own scale and dt are used without auto; leave that out")
                   : SPX_OK;
    TRY(check_unit("length_unit", params->length_unit, "scale", params->scale));
    return check_unit("time_unit", params->time_unit, "dt", params->dt);
}

/* `stated` is in metres or seconds, and so is the size of the `usual` unit. */
static spx_status take_stated(const char *name, double stated, const known_unit *known,
                              const char *usual, double *value, char unit[32]) {
    if (*value != SPX_AUTO)
        return SPX_OK;
    if (!(stated > 0))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "--%s auto takes the value from the input, which states none; give a number",
                    name);
    if (!*unit)
        snprintf(unit, 32, "%s", usual);
    *value = stated / unit_size(known, unit);
    if (isnan(*value))
        return FAIL(SPX_ERROR_ARGUMENT, "--%s auto cannot convert to the unit '%s'; give %s", name,
                    unit, known == TIME_UNITS ? "s, ms or us" : "A, nm, um, mm or m");
    spx_log(SPX_LOG_INFO, "taking %s %.9g %s from the input", name, *value, unit);
    return SPX_OK;
}

spx_status resolve_auto(spx_run_params *params, double angstrom, double seconds) {
    TRY(take_stated("scale", 1e-10 * angstrom, LENGTH_UNITS, "um", &params->scale,
                    params->length_unit));
    return take_stated("dt", seconds, TIME_UNITS, "s", &params->dt, params->time_unit);
}

spx_units units_of(const spx_run_params *params, int gap) {
    const bool scaled = !isnan(params->scale), timed = !isnan(params->dt) && gap > 0;
    const double scale = scaled ? params->scale : 1;
    const char *length = !scaled ? "pixel" : *params->length_unit ? params->length_unit : "length";
    const char *time = *params->time_unit ? params->time_unit : "time";
    spx_units units = {
        .factors = {[SPX_NUMBER] = 1,
                    [SPX_LENGTH] = scale,
                    [SPX_DISPLACEMENT] = timed ? scale / (params->dt * gap) : scale,
                    [SPX_FLAGS] = 1,
                    [SPX_INDEX] = 1,
                    [SPX_HEIGHT] = 1,
                    [SPX_RATE] = timed ? 1 / (params->dt * gap) : 1},
        .names = {[SPX_NUMBER] = "1", [SPX_FLAGS] = "1", [SPX_INDEX] = "1"},
        .interval = isnan(params->dt) ? 1 : params->dt,
    };
    snprintf(units.names[SPX_LENGTH], sizeof *units.names, "%s", length);
    snprintf(units.names[SPX_DISPLACEMENT], sizeof *units.names, "%s%s%s", length, timed ? "/" : "",
             timed ? time : "");
    snprintf(units.names[SPX_RATE], sizeof *units.names, "1%s%s", timed ? "/" : "",
             timed ? time : "");
    snprintf(units.names[SPX_STRESS], sizeof *units.names, "(%.64s)^2",
             units.names[SPX_DISPLACEMENT]);
    units.factors[SPX_STRESS] = pow(units.factors[SPX_DISPLACEMENT], 2);
    return units;
}

double pixel_size_of(const spx_run_params *params, double stored) {
    const double angstrom =
        *params->length_unit ? round(1e10 * unit_size(LENGTH_UNITS, params->length_unit)) : 1;
    return isnan(params->scale * angstrom) ? stored : params->scale * angstrom;
}

spx_status read_run_setting(const notes *stored, const char *name, spx_run_params *values) {
    const spx_option *option;
    void *own;
    const char *text = notes_find(stored, name);
    TRY(spx_option_find((spx_settings[]){{spx_run_options(), values}, {0}}, name, &option, &own));
    return text ? spx_option_parse(option, text, own) : SPX_OK;
}
