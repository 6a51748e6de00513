/* The job that gets forces from a file of traces. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/option_table.h"
#include "force/files/force_table.h"
#include "force/files/lists.h"
#include "force/files/qtrk_reader.h"
#include "force/files/trace_list.h"

/* The options of spx_force_params that a job's own stand in for. */
enum { TETHER_LENGTH, Z_SURFACE, OTHER_OPTIONS };

typedef struct force_state {
    const spx_force_job *job;
    spx_force_params force;
    const char *files[OTHER_OPTIONS]; /* each is NULL unless that option names a file */
    bool finds_surfaces;
    char flags[PATH_MAX];
    char texts[OTHER_OPTIONS][SPX_OPTION_TEXT_SIZE];
    const char *notes[7];

    trace_list traces;
    double *by_bead;
    plateau_list plateaus;
    spx_forces *forces;
    force_table table;
} force_state;

#define OPTIONS_OF spx_force_job

const spx_option *spx_force_job_options(void) {
    static const spx_option options[] = {
        {TEXT(tether_length, "L|FILE"), .traits = SPX_OPTION_INPUT,
         .help = "the tether's extension, in the traces' unit"},
        {TEXT(z_surface, "Z|FILE|lowest"), .traits = SPX_OPTION_INPUT,
         .help = "or the z of a bead on the surface, in z's unit"},
        {TEXT(plateaus, "FILE|auto"), .traits = SPX_OPTION_INPUT,
         .help = "the frames of each magnet position, as first,end"},
        {TEXT(z_unit, "NAME"), .help = "the unit of z, if the traces do not name it"},
        {0},
    };
    return options;
}

#undef OPTIONS_OF
#define OPTIONS_OF force_state

static const spx_option companions[] = {{TEXT(flags, "FILE"), .traits = SPX_OPTION_INPUT}, {0}};

static bool is_given(const char *text) {
    return *text && strcasecmp(text, "none") != 0;
}

/* Whatever is made of the characters of a number is one, or a mistake in one. */
static spx_status take_length(force_state *self, int option, const char *text) {
    const spx_option *own = &spx_force_options()[option];
    const bool is_number = !text[strspn(text, "0123456789+-.,eE \t")];
    spx_option_format(own, &self->force, self->texts[option]);
    if (!is_given(text))
        return SPX_OK;
    if (is_given(self->texts[option]))
        return FAIL(SPX_ERROR_ARGUMENT, "give %s in the params or in the job, not both", own->name);
    snprintf(self->texts[option], sizeof *self->texts, "%s", text);
    if (option == Z_SURFACE && strcasecmp(text, "lowest") == 0)
        self->finds_surfaces = true;
    else if (!is_number)
        self->files[option] = text;
    return is_number ? spx_option_parse(own, text, &self->force) : SPX_OK;
}

static bool needs_z(const force_state *self) {
    return is_given(self->texts[Z_SURFACE]);
}

static spx_force_input input_of(const force_state *self) {
    return (spx_force_input){
        .tether_lengths = self->files[TETHER_LENGTH] ? self->by_bead : NULL,
        .z_surfaces = self->files[Z_SURFACE] ? self->by_bead : NULL,
        .finds_surfaces = self->finds_surfaces,
        .plateaus = self->plateaus.plateaus,
        .plateau_count = self->plateaus.count,
        .finds_plateaus = strcasecmp(self->job->plateaus, "auto") == 0,
    };
}

/* A long file of traces is not read only to find that an option is missing. */
static spx_status check_options(const force_state *self) {
    if (is_given(self->texts[TETHER_LENGTH]) == needs_z(self))
        return FAIL(SPX_ERROR_ARGUMENT, "give either tether_length or z_surface");
    if (isnan(self->force.bead_radius))
        return FAIL(SPX_ERROR_ARGUMENT, "give bead_radius, in the unit of the traces");
    return spx_options_check(spx_force_options(), &self->force);
}

static spx_status read_inputs(force_state *self, const spx_run_params *params) {
    const trace_units *units = &self->traces.units;
    if (self->table.has_plateaus && !input_of(self).finds_plateaus)
        TRY(load_plateaus(self->job->plateaus, &self->plateaus));
    TRY(load_traces(params, needs_z(self), self->job->z_unit, &self->traces));
    self->force.z_surface *= units->z_scale;
    TRY(take_exposure(&self->traces.stored, &self->force.exposure));
    if (self->files[TETHER_LENGTH])
        return load_bead_values(self->files[TETHER_LENGTH], "tether_length|length", 1,
                                self->traces.beads, &self->by_bead);
    if (self->files[Z_SURFACE])
        return load_bead_values(self->files[Z_SURFACE], "z_surface|surface|z", units->z_scale,
                                self->traces.beads, &self->by_bead);
    return SPX_OK;
}

static spx_status measure(run *owner) {
    force_state *self = owner->job.state;
    owner->start = seconds_now();
    TRY(read_inputs(self, &owner->params));
    const double reading = seconds_now() - owner->start;
    spx_force_input input = input_of(self);
    input.traces = self->traces.traces;
    input.beads = self->traces.beads;
    input.metres = self->traces.units.metres;
    input.interval = self->traces.units.interval;
    input.threads = owner->params.threads;
    TRY(spx_force_measure(&input, &self->force, &self->forces));
    owner->report->limiter = seconds_now() - owner->start < 2 * reading ? "reading" : "measuring";
    self->table.forces = self->forces;
    self->table.magnets = self->plateaus.magnets;
    describe_force_table(&self->table, self->traces.units.name, &owner->tables[MAIN_TABLE].spec);
    const char *noted[] = {"tether_length",
                           self->texts[TETHER_LENGTH],
                           "z_surface",
                           self->texts[Z_SURFACE],
                           "plateaus",
                           self->table.has_plateaus ? self->job->plateaus : "none",
                           NULL};
    owner->job_notes = memcpy(self->notes, noted, sizeof noted);
    return SPX_OK;
}

static spx_status write_forces(run *owner) {
    const force_state *self = owner->job.state;
    const int count = self->forces->plateau_count;
    for (int bead = 0; bead < self->traces.beads; bead++) {
        if (self->traces.traces[bead].count == 0)
            continue;
        TRY(write_bead_forces(&self->table, owner, bead));
        bool is_trusted = false;
        for (int plateau = 0; plateau < count; plateau++)
            is_trusted |= !self->forces->results[bead * count + plateau].flag;
        owner->report->untrusted += !is_trusted;
        owner->report->total = ++owner->report->written;
    }
    return SPX_OK;
}

static spx_status run_state(force_state *self, const spx_run_params *params,
                            spx_run_report *report) {
    TRY(take_length(self, TETHER_LENGTH, self->job->tether_length));
    TRY(take_length(self, Z_SURFACE, self->job->z_surface));
    TRY(check_options(self));
    if (params->input_count != 1 || !params->inputs || !params->output || !*params->output)
        return FAIL(SPX_ERROR_ARGUMENT, "give one file of traces, and an output with -o");
    name_qtrk_flags(params->inputs[0], self->flags);
    self->table.has_plateaus = is_given(self->job->plateaus);
    const spx_method method = {.name = "force",
                               .job_name = "bead",
                               .options = spx_force_options() + OTHER_OPTIONS,
                               .columns = self->table.columns};
    const run_job job = {
        .method = &method,
        .params = &self->force,
        .state = self,
        .settings =
            (spx_settings[]){{spx_force_job_options(), (void *)self->job}, {companions, self}, {0}},
        .reads_table = true,
        .output_kind = OUTPUT_TABLE,
        .is_always_redone = true,
        .why_no_shards = "a force is found from all the frames together",
        .prepare = measure,
        .finish = write_forces,
    };
    return run_to_end(&job, params, report);
}

spx_status spx_run_force_job(const spx_force_params *force, const spx_force_job *job,
                             const spx_run_params *params, spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(force && job && params);
    force_state state = {job, *force};
    const spx_status status = run_state(&state, params, report);
    trace_list_free(&state.traces);
    free(state.by_bead);
    free(state.plateaus.plateaus);
    free(state.plateaus.magnets);
    spx_forces_destroy(&state.forces);
    return status;
}

spx_status spx_run_force(const spx_force_params *force, const char *z_unit,
                         const spx_run_params *params, spx_run_report *report) {
    spx_force_job job = {0};
    snprintf(job.z_unit, sizeof job.z_unit, "%s", z_unit ? z_unit : "");
    return spx_run_force_job(force, &job, params, report);
}
