/* Stands in for window.c in a build without SDL2. */
#include "view/window.h"

spx_status window_open(const spx_method *method, const overlay *drawing, spx_run_params *run) {
    (void)method, (void)drawing, (void)run;
    return REFUSE("this subpix was built without --show; install libsdl2-dev, and build it again");
}

bool window_close(void) {
    return false;
}
