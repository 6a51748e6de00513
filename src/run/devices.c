#include "run/devices.h"

#include "run/options.h"

void name_device(const spx_device *device, char name[DEVICE_NAME_SIZE]) {
    const spx_device_info *info = spx_device_describe(device);
    snprintf(name, DEVICE_NAME_SIZE, "%s (%s; %s)", info->selector, info->name, info->driver);
}

/* Several selectors stand between commas, if the method can share its work. */
static spx_status open_devices(const run *self, run_resources *opened) {
    char list[sizeof self->params.device], *rest = list;
    snprintf(list, sizeof list, "%s", self->params.device);
    while (rest) {
        if (opened->device_count == MOST_DEVICES)
            return FAIL(SPX_ERROR_ARGUMENT, "at most %d devices can share a run", MOST_DEVICES);
        const char *selector = strsep(&rest, self->job.method->create_shared ? "," : "");
        spx_device **device = &opened->devices[opened->device_count++];
        TRY(spx_device_open(*selector ? selector : NULL, device));
        TRY(spx_device_set_threads(*device, self->params.threads));
    }
    return SPX_OK;
}

spx_status run_device(run *self, spx_device **device) {
    if (self->resources->device_count == 0)
        TRY(open_devices(self, self->resources));
    *device = self->resources->devices[0];
    return SPX_OK;
}

/* A plan that measures on a plane of the world says how large its px are. */
static void take_scale_of_plan(run *self, const spx_plan_info *plan) {
    self->params.scale = plan->scale;
    snprintf(self->params.length_unit, sizeof self->params.length_unit, "%s", plan->length_unit);
    spx_log(SPX_LOG_INFO, "a pixel of the plane is %g %s wide", plan->scale, plan->length_unit);
    for (int i = 0; i < LENGTH(self->tables); i++) {
        self->tables[i].spec.units = units_of(&self->params, self->schedule.gap);
        self->tables[i].spec.frame_height = 1;
    }
}

spx_status make_method_plan(run *self) {
    const spx_method *method = self->job.method;
    const run_resources *opened = self->resources;
    const frame_shape shape = self->source->files.shape;
    sink_spec *spec = &self->tables[MAIN_TABLE].spec;
    spx_device *first;
    TRY(run_device(self, &first));
    TRY(opened->device_count > 1 ? method->create_shared(opened->devices, opened->device_count,
                                                         shape.width, shape.height, shape.type,
                                                         self->job.params, &self->plan, &spec->plan)
                                 : method->create(first, shape.width, shape.height, shape.type,
                                                  self->job.params, &self->plan, &spec->plan));
    if (spec->plan.columns) {
        self->with_columns = *method;
        self->with_columns.columns = spec->plan.columns;
        spec->method = &self->with_columns;
    }
    if (spec->plan.scale > 0)
        take_scale_of_plan(self, &spec->plan);
    if (spec->plan.height_unit)
        snprintf(spec->units.names[SPX_HEIGHT], sizeof *spec->units.names, "%s",
                 spec->plan.height_unit);
    return SPX_OK;
}

bool name_devices(const run *self, char names[DEVICE_LIST_SIZE]) {
    const spx_device *first = self->tables[MAIN_TABLE].spec.plan.device;
    for (int i = 0; first && i < self->resources->device_count; i++) {
        names = stpcpy(names, i ? ", " : "");
        name_device(i ? self->resources->devices[i] : first, names);
        names += strlen(names);
    }
    return first != NULL;
}
