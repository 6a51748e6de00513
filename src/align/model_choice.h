/* Whether the moving layer that fits best is the specimen. */
#ifndef SUBPIX_ALIGN_MODEL_CHOICE_H
#define SUBPIX_ALIGN_MODEL_CHOICE_H

#include "align/layers.h"
#include "align/tracks.h"

typedef enum model_choice {
    NOTHING_ELSE_MOVES,
    ONLY_A_FEW_THINGS_MOVE, /* in front of a specimen that stood still at first sight */
    SPECIMEN_MOVES
} model_choice;

typedef struct layer_tracks {
    track first;   /* what the frames showed at first sight */
    track given;   /* the best with one layer */
    track best;    /* the best with two */
    track swimmer; /* that of the few things, once they were found */
    bool has_swimmer;
    track scratch[2];
} layer_tracks;

/* If the specimen moves, it leaves the layers solved at the best track. */
spx_status choose_model(layers *model, layer_tracks *tracks, model_choice *choice);

#endif
