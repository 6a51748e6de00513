/* The devices of a run, and the plan that its method makes on them. */
#ifndef SUBPIX_RUN_DEVICES_H
#define SUBPIX_RUN_DEVICES_H

#include "run/state.h"

enum { DEVICE_NAME_SIZE = 320 };
void name_device(const spx_device *device, char name[DEVICE_NAME_SIZE]);

/* Opens those that the user chose, unless they are open, and gives the first. */
spx_status run_device(run *self, spx_device **device);

/* Makes the method's plan, and describes it in the first table's spec. */
spx_status make_method_plan(run *self);

/* Names the devices that the plan runs on. It returns false while there is no plan. */
enum { DEVICE_LIST_SIZE = MOST_DEVICES * (DEVICE_NAME_SIZE + 2) };
bool name_devices(const run *self, char names[DEVICE_LIST_SIZE]);

#endif
