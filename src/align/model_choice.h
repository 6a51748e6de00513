/* Decides whether the moving layer that fits best is really the specimen. */
#ifndef SUBPIX_ALIGN_MODEL_CHOICE_H
#define SUBPIX_ALIGN_MODEL_CHOICE_H

#include "align/layers.h"
#include "align/tracks.h"

typedef enum model_choice {
    NOTHING_ELSE_MOVES, /* the fit with one layer stands */
    /* Swimmers, in front of a specimen that the first attempt found at rest. */
    ONLY_A_FEW_THINGS_MOVE,
    SPECIMEN_MOVES
} model_choice;

typedef struct layer_tracks {
    track first;   /* the drifts from the first attempt */
    track given;   /* the best drifts with one layer */
    track best;    /* the best drifts with two layers */
    track swimmer; /* the drifts of the swimmers, if `has_swimmer` */
    bool has_swimmer;
    track scratch[2];
} layer_tracks;

/* If it chooses SPECIMEN_MOVES, it leaves the layers solved at the best track. */
spx_status choose_model(layers *model, layer_tracks *tracks, model_choice *choice);

#endif
