/* Preloaded in front of Aravis, to give its fake camera the faults of a real one. With
 * STAND_IN_FAULT (see stand_in.h), `silence` withholds frames, and `damage` marks them
 * incomplete. */
#include <dlfcn.h>
#include <stdint.h>

#include "stand_in.h"

enum { MISSING_PACKETS = 3 };

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

void arv_stream_push_buffer(void *stream, void *buffer);

EXPORTED void *arv_stream_timeout_pop_buffer(void *stream, uint64_t microseconds) {
    void *buffer = REAL(arv_stream_timeout_pop_buffer)(stream, microseconds);
    if (!buffer || !fault_in("silence"))
        return buffer;
    REAL(arv_stream_push_buffer)(stream, buffer);
    return NULL;
}

EXPORTED int arv_buffer_get_status(void *buffer) {
    return fault_in("damage") ? MISSING_PACKETS : REAL(arv_buffer_get_status)(buffer);
}
