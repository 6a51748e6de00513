#include "align/second_try.h"

#include "dsp/median.h"

spx_status start_afresh(rigid_search *self, band_view view) {
    registration *search = &self->search;
    for (int slot = 0; slot < search->slot_count; slot++)
        search->fits[slot] = slot < search->frame_slots
                                 ? (slot_fit){{self->start[0], self->start[1]}}
                                 : (slot_fit){0};
    self->frames->has_still &= !self->found_still;
    self->found_still = false;
    self->lifetime = 0;
    return readmit_frames(self, view);
}

bool is_weak(const registration *search, int before) {
    return 2 * registration_members(search) <= before ||
           MEDIAN_OF(search, score) < clear_score(search);
}

int measure_departures(const registration *search, const slot_fit *kept) {
    double offset[2];
    int count = 0;
    for (int axis = 0; axis < 2; axis++) {
        count = 0;
        for (int i = 0; i < search->frame_slots; i++)
            if (search->fits[i].is_member)
                search->scratch[count++] =
                    (float)(search->fits[i].drift[axis] - kept[i].drift[axis]);
        offset[axis] = count ? sorted_median(search->scratch, count) : 0;
    }
    for (int i = 0, k = 0; i < search->frame_slots; i++) {
        const slot_fit *fit = &search->fits[i];
        const double distance = hypot(fit->drift[0] - kept[i].drift[0] - offset[0],
                                      fit->drift[1] - kept[i].drift[1] - offset[1]);
        if (fit->is_member)
            search->scratch[k++] = kept[i].is_member ? (float)distance : INFINITY;
    }
    return count;
}

spx_status return_to_fallback(rigid_search *self) {
    self->frames->has_still &= !self->found_still;
    restore_outcome(self, &self->fallback);
    self->found_still = self->fallback.found_still;
    if (self->found_still)
        TRY(render_still_layer(&self->still, self->frames));
    return go_back(self, &self->fallback);
}
