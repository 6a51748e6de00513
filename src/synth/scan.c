/* Lengths are in micrometres and forces in pN. */
#include "synth/scan.h"

#include "base/brownian.h"
#include "base/common.h"
#include "base/worm_like_chain.h"
#include "synth/swing.h"

/* Those of double-stranded DNA. */
static const double PERSISTENCE_LENGTH = 0.045, STRETCH_MODULUS = 1000;

/* The first force lets a bead touch the glass. The others rise evenly in their logarithm. */
static const double RESTING_FORCE = 0.02, LOWEST_FORCE = 0.15;

/* The share of a plateau's time that the magnets take to get there. */
static const double MOVING_SHARE = 0.02;

/* Beads differ in size, so each is in focus at another height, within this much. */
static const double SURFACE_SCATTER = 0.15;

enum { LEAST_FRAMES = 10 * SPX_SYNTH_PLATEAUS };

spx_status check_scan(const spx_synth_beads_params *params) {
    if (params->frames < LEAST_FRAMES || params->tether_force <= LOWEST_FORCE)
        return FAIL(SPX_ERROR_ARGUMENT, "a scan needs %d frames, and a tether_force above %g",
                    LEAST_FRAMES, LOWEST_FORCE);
    return SPX_OK;
}

static double energy_of(const spx_synth_beads_params *params) {
    return 1e18 * BOLTZMANN * params->temperature;
}

static double contour_of(const spx_synth_beads_params *params, int bead) {
    return params->tether_length * (1 - 0.4 * (bead - 1) / MAX(params->beads - 2, 1));
}

static double force_of(const spx_synth_beads_params *params, int plateau) {
    const double share = (plateau - 1.0) / (SPX_SYNTH_PLATEAUS - 2);
    return plateau ? LOWEST_FORCE * pow(params->tether_force / LOWEST_FORCE, share) : RESTING_FORCE;
}

/* The tether's pull on z, taken as a spring about its extension under that force. */
typedef struct spring {
    double rest, scatter;
    double mean; /* of z, which the glass raises */
} spring;

static spring spring_of(const spx_synth_beads_params *params, int bead, double force) {
    const double reduced = force * PERSISTENCE_LENGTH / energy_of(params);
    const double contour = contour_of(params, bead), share = chain_extension(reduced);
    const double growth = (chain_extension(1.01 * reduced) - share) / (0.01 * force);
    const double rest = contour * (share + force / STRETCH_MODULUS);
    const double scatter = sqrt(energy_of(params) * contour * (growth + 1 / STRETCH_MODULUS));
    const double room = rest / scatter / M_SQRT2;
    return (spring){rest, scatter,
                    rest + scatter * sqrt(2 / M_PI) * exp(-room * room) / erfc(-room)};
}

spx_synth_plateau spx_synth_scan(const spx_synth_beads_params *params, int bead, int plateau) {
    const double frames = (double)params->frames / SPX_SYNTH_PLATEAUS;
    const double force = force_of(params, plateau);
    return (spx_synth_plateau){
        plateau ? (int)lround((plateau + MOVING_SHARE) * frames) : 0,
        (int)lround((plateau + 1) * frames),
        bead ? force : 0,
        bead ? spring_of(params, bead, force).mean : 0,
        bead ? contour_of(params, bead) : 0,
        bead ? PERSISTENCE_LENGTH : 0,
        SURFACE_SCATTER * sin(2 * bead),
    };
}

static double force_in(const spx_synth_beads_params *params, int frame) {
    const double place = (frame + 0.5) * SPX_SYNTH_PLATEAUS / params->frames;
    const int plateau = (int)place;
    const double before = force_of(params, MAX(plateau - 1, 0));
    return before *
           pow(force_of(params, plateau) / before, fmin((place - plateau) / MOVING_SHARE, 1));
}

/* The variance of a step of z. Towards the glass the drag grows as 1 + R / z (Brenner 1961), up to
 * a gap that roughness leaves. */
static double step_variance(const spx_synth_beads_params *params, double z, double seconds) {
    const double drag = 6 * M_PI * water_viscosity(params->temperature) * params->bead_radius;
    return 2 * energy_of(params) / drag * seconds / (1 + params->bead_radius / (z + 0.005));
}

/* A step of Metropolis and Hastings, which keeps Boltzmann's distribution however long it is. */
static double step_height(const spx_synth_beads_params *params, const spring *well, double z,
                          double seconds, uint64_t *state) {
    const double forth = step_variance(params, z, seconds);
    const double next = z + sqrt(forth) * random_normal(state);
    const double back = step_variance(params, fabs(next), seconds);
    const double climb =
        (pow(next - well->rest, 2) - pow(z - well->rest, 2)) / pow(well->scatter, 2);
    const double bias = pow(next - z, 2) * (1 / back - 1 / forth) + log(back / forth);
    return next > 0 && random_uniform(state) < exp(-(climb + bias) / 2) ? next : z;
}

static double expose_height(const spx_synth_beads_params *params, const spring *well, double *z,
                            uint64_t *state) {
    const int exposed = MAX((int)lround(params->exposure * STEPS), 1);
    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        *z = step_height(params, well, *z, params->dt / STEPS, state);
        sum += step < exposed ? *z : 0;
    }
    return sum / exposed;
}

void scan_bead(const spx_synth_beads_params *params, int bead, uint64_t *state, double *places) {
    double positions[2] = {0}, z = spring_of(params, bead, RESTING_FORCE).mean;
    for (int frame = 0; frame < params->frames; frame++) {
        double *place = places + 3 * (ptrdiff_t)frame * params->beads;
        const double force = force_in(params, frame);
        const spring well = spring_of(params, bead, force);
        const double drag = 1e6 * sideways_drag(water_viscosity(params->temperature),
                                                1e-6 * params->bead_radius, 1e-6 * well.mean);
        for (int axis = 0; axis < 2; axis++) {
            const double stiffness = force / (well.mean + axis * params->bead_radius);
            place[axis] =
                sqrt(energy_of(params) / stiffness) *
                expose(&positions[axis], params->dt * stiffness / drag, params->exposure, state);
        }
        place[2] = expose_height(params, &well, &z, state);
    }
}
