/* The stages that work on bands and correlations. The layers are solved here by plain algebra on
 * their two normal equations, which the stages avoid. */
#include "align_reference.h"

#define HERE (at.y * setup.columns + at.x)

static double fx(place at, band_setup setup) {
    return (double)at.x / setup.fft_width;
}

static int cycles_down(place at, band_setup setup) {
    return at.y - setup.rows / 2;
}

static double fy(place at, band_setup setup) {
    return (double)cycles_down(at, setup) / setup.fft_height;
}

static double radius(place at, band_setup setup) {
    return hypot(fx(at, setup), fy(at, setup));
}

static int in_spectrum(place at, band_setup setup, int width, int height) {
    return (cycles_down(at, setup) + height) % height * spectrum_width(width) + at.x;
}

static int in_coarse(place at, band_setup setup) {
    return in_spectrum(at, setup, setup.coarse_width, setup.coarse_height);
}

static void add_plane(double *values, place at, band_setup setup, int plane, term value) {
    set_plane(values, at, setup, plane, get_plane(values, at, setup, plane) + value);
}

static member member_in(const double *table, int slot) {
    const double *own = table + 4 * slot;
    return (member){{(float)own[0], (float)own[1]}, (float)own[2], (float)own[3]};
}

static term ramp_of(place at, band_setup setup, member own) {
    return cexp(2 * M_PI * I * (fx(at, setup) * own.drift[0] + fy(at, setup) * own.drift[1]));
}

static double share_in_ring(place at, band_setup setup, int ring) {
    return fmax(1 - fabs(radius(at, setup) / setup.limit * (RINGS - 1) - ring), 0);
}

static double damping(place at, band_setup setup) {
    const double waves = hypot(fx(at, setup) / setup.lowest[0], fy(at, setup) / setup.lowest[1]);
    return 1 - 1 / (1 + waves * waves);
}

static double smoothing(place at, band_setup setup) {
    return fmax(exp(-setup.b_factor * pow(radius(at, setup), 2) / 2), 0.01);
}

static double twin_weight(place at) {
    return at.x == 0 ? 0.5 : 1;
}

REFERENCE(weigh_band, band_setup) {
    double rings = 0;
    for (int ring = 0; ring < RINGS; ring++)
        rings += setup.rings[ring] * share_in_ring(at, setup, ring);
    memory[0][HERE] = rings * exp(-setup.b_factor * pow(radius(at, setup), 2)) *
                      pow(damping(at, setup), 2) * twin_weight(at);
}

static void keep_term(place at, band_setup setup, term value, double *const *memory, double *sums) {
    set_plane(memory[2], at, setup, setup.slot, value);
    *sums += memory[1][HERE] * squared(value);
}

REFERENCE(keep_band, cut_setup) {
    band_setup band = setup.band;
    band.slot = setup.slot + at.z;
    const double *corner = memory[0] + (band.slot + 1) * PLACE_FLOATS - 2;
    const double *spectrum =
        memory[1] + (size_t)at.z * spectrum_floats((fft_spec){setup.fft_width, setup.fft_height});
    const term value = get_term(spectrum, in_spectrum(at, band, setup.fft_width, setup.fft_height));
    const term ramp = cexp(-2 * M_PI * I * (fx(at, band) * corner[0] + fy(at, band) * corner[1]));
    keep_term(at, band, value * ramp * memory[2][at.x] * memory[2][band.columns + at.y], memory + 2,
              sums);
}

REFERENCE(clear_band, band_setup) {
    set_plane(memory[0], at, setup, setup.slot, 0);
}

REFERENCE(spread_band, band_setup) {
    set_term(memory[1], in_coarse(at, setup),
             get_plane(memory[0], at, setup, setup.slot) * smoothing(at, setup) *
                 damping(at, setup));
}

REFERENCE(count_magnitudes, band_setup) {
    for (int level = 0; level < MAGNITUDE_LEVELS; level++)
        sums[level] +=
            fabs(memory[0][at.y * setup.coarse_width + at.x]) > ldexp(setup.factor, -level);
}

REFERENCE(clip_magnitudes, band_setup) {
    double *pixel = &memory[0][at.y * setup.coarse_width + at.x];
    *pixel = clamped(*pixel, -setup.factor, setup.factor);
}

REFERENCE(keep_clipped, band_setup) {
    const double gain = smoothing(at, setup) * setup.coarse_width * setup.coarse_height;
    keep_term(at, setup, get_term(memory[0], in_coarse(at, setup)) / gain, memory, sums);
}

/* A slot's term, scaled. The members and the bands are a stage's first two buffers. */
static term scaled_term(place at, band_setup setup, int slot, double *const *memory) {
    return member_in(memory[0], slot).scale * get_plane(memory[1], at, setup, slot);
}

REFERENCE(add_power, band_setup) {
    memory[2][HERE] = (at.z ? memory[2][HERE] : 0) + squared(scaled_term(at, setup, at.z, memory));
}

REFERENCE(whiten, band_setup) {
    memory[1][HERE] /= memory[0][HERE] + setup.factor;
}

/* A slot's part in one of the reference's two planes. `memory` starts at the bands. */
static term part_of(place at, band_setup setup, int slot, member own, int plane,
                    double *const *memory) {
    const term pattern = slot == setup.template_slot
                             ? get_plane(memory[1], at, setup, 0) / setup.template_frames
                             : 1;
    return (plane ? pattern : get_plane(memory[0], at, setup, slot)) * own.scale *
           ramp_of(at, setup, own);
}

#define EACH_SLOT(slot, band)                                                                      \
    for (int slot = (band).slot + at.z * SLOTS_AT_ONCE;                                            \
         slot <= (band).last_slot && slot < (band).slot + (at.z + 1) * SLOTS_AT_ONCE; slot++)

REFERENCE(add_members, band_setup) {
    EACH_SLOT(slot, setup) {
        const member own = member_in(memory[0], slot);
        for (int plane = 0; plane < 2; plane++)
            add_plane(memory[2], at, setup, plane,
                      own.share * part_of(at, setup, slot, own, plane, memory + 1));
    }
}

REFERENCE(move_member, band_setup) {
    for (int plane = 0; plane < 2; plane++)
        add_plane(memory[2], at, setup, plane,
                  setup.own.share * (part_of(at, setup, setup.slot, setup.own, plane, memory) -
                                     part_of(at, setup, setup.slot, setup.former, plane, memory)));
}

REFERENCE(add_pattern_ramps, band_setup) {
    const member own = member_in(memory[0], at.z);
    add_plane(memory[1], at, setup, 0, own.share * ramp_of(at, setup, own));
}

static term cross_of(place at, band_setup setup, int slot, member own, double *const *memory) {
    term cross = 0;
    for (int plane = 0; plane < 2; plane++) {
        const term part = part_of(at, setup, slot, own, plane, memory);
        const term others = get_plane(memory[2], at, setup, plane) - own.share * part;
        cross += (plane ? -setup.pattern_power : 1) * part * conj(others);
    }
    return cross;
}

REFERENCE(match, band_setup) {
    const int slot = setup.slot + at.z;
    const term cross =
        memory[4][HERE] * cross_of(at, setup, slot, member_in(memory[0], slot), memory + 1);
    const double x = fx(at, setup), y = fy(at, setup), moments[] = {x * x, x * y, y * y};
    sums[PEAK] += creal(cross);
    sums[SLOPE_X] += x * cimag(cross);
    sums[SLOPE_Y] += y * cimag(cross);
    sums[NOISE] += pow(cimag(cross), 2);
    for (int k = 0; k < 3; k++) {
        sums[CURVE_XX + k] += moments[k] * creal(cross);
        sums[NOISE_XX + k] += moments[k] * pow(cimag(cross), 2);
    }
}

REFERENCE(match_by_ring, band_setup) {
    const int slot = setup.slot + at.z;
    const term cross = cross_of(at, setup, slot, member_in(memory[0], slot), memory + 1);
    for (int ring = 0; ring < RINGS; ring++) {
        sums[2 * ring] += share_in_ring(at, setup, ring) * creal(cross);
        sums[2 * ring + 1] += share_in_ring(at, setup, ring) * pow(cimag(cross), 2);
    }
}

REFERENCE(cross_power, band_setup) {
    set_term(memory[4], in_coarse(at, setup),
             cross_of(at, setup, setup.slot, setup.own, memory) * memory[3][HERE] /
                 twin_weight(at));
}

static double distance_to(place at, maxima_setup setup, const float point[2]) {
    return hypot(remainder((double)at.x - point[0], setup.width),
                 remainder((double)at.y - point[1], setup.height));
}

REFERENCE(mark_maxima, maxima_setup) {
    double around[3][3];
    bool counts = distance_to(at, setup, setup.hole) >= setup.hole_radius;
    for (int k = 0; k < 9; k++)
        around[k / 3][k % 3] =
            memory[0][(at.y + k / 3 - 1 + setup.height) % setup.height * setup.width +
                      (at.x + k % 3 - 1 + setup.width) % setup.width];
    const double value = around[1][1];
    for (int k = 0; k < 9; k++)
        counts &= around[k / 3][k % 3] <= value;
    double height = value;
    for (int axis = 0; axis < 2; axis++) {
        const double before = around[1 - axis][axis], after = around[1 + axis][2 - axis];
        const double slope = (after - before) / 2, curvature = before - 2 * value + after;
        height -= slope * slope / (2 * curvature);
    }
    const double remoteness = pow(distance_to(at, setup, setup.favoured) / setup.favour_reach, 2);
    memory[1][at.y * setup.width + at.x] =
        counts ? height * (1 + setup.favour / (1 + remoteness)) : -INFINITY;
    *sums += value * value;
}

static void keep_highest(double height, double row, double *best, int count) {
    if (height <= best[0])
        return;
    best[0] = height;
    best[count] = row;
}

REFERENCE(search_strips, band_setup) {
    const int width = setup.coarse_width, height = setup.coarse_height;
    double *best = &memory[1][at.y * width + at.x];
    if (at.z == 0) {
        best[0] = -INFINITY;
        best[PEAK_STRIPS * width] = 0;
    }
    for (int turn = at.z * ROWS_AT_ONCE; turn < (at.z + 1) * ROWS_AT_ONCE; turn++) {
        const int row = MIN(turn * PEAK_STRIPS + at.y, height - 1);
        const double x = remainder(at.x, width), y = remainder(row, height);
        if (x == clamped(x, setup.low[0], setup.high[0]) &&
            y == clamped(y, setup.low[1], setup.high[1]))
            keep_highest(memory[0][row * width + at.x], y, best, PEAK_STRIPS * width);
    }
}

REFERENCE(join_strips, band_setup) {
    const int width = setup.coarse_width;
    memory[1][at.x] = -INFINITY;
    for (int strip = 0; strip < PEAK_STRIPS; strip++)
        keep_highest(memory[0][strip * width + at.x],
                     memory[0][(PEAK_STRIPS + strip) * width + at.x], &memory[1][at.x], width);
}

REFERENCE(add_to_layers, layer_setup) {
    EACH_SLOT(slot, setup.band) {
        const member own = member_in(memory[0], slot);
        const term ramp = ramp_of(at, setup.band, own);
        const term aligned = ramp * scaled_term(at, setup.band, slot, memory);
        const term second = own.share * (setup.second_layer_fades ? 1 : ramp);
        const term parts[SUM_PLANES] = {aligned, second, aligned * conj(second), squared(aligned)};
        for (int plane = 0; plane < SUM_PLANES; plane++)
            add_plane(memory[2], at, setup.band, plane, parts[plane]);
    }
}

/* The normal equations at one frequency are n S + E F = A, and conj(E) S + n F = B. */
typedef struct equations {
    place at;
    bool is_inside;
    term a, e, b;
    double n, power;
    double mobility; /* n - |E|^2 / n */
} equations;

static equations equations_at(place at, layer_setup setup, const double *sums) {
    const place own = {at.z % setup.tiles_across * setup.tile[0] + at.x,
                       at.z / setup.tiles_across * setup.tile[1] + at.y};
    const band_setup band = setup.band;
    const term e = get_plane(sums, own, band, RAMP_SUM);
    return (equations){own,
                       own.x < band.columns && own.y < band.rows,
                       get_plane(sums, own, band, ALIGNED_SUM),
                       e,
                       get_plane(sums, own, band, UNALIGNED_SUM),
                       setup.frames,
                       creal(get_plane(sums, own, band, POWER_SUM)),
                       fmax(setup.frames - squared(e) / setup.frames, 1e-5 * setup.frames)};
}

/* The moving layer by least squares, times the mobility. */
static term moving_evidence(equations own) {
    return own.a - own.e * own.b / own.n;
}

REFERENCE(measure_tiles, layer_setup) {
    const equations own = equations_at(at, setup, memory[0]);
    if (!own.is_inside)
        return;
    const double weight = memory[1][own.at.y * setup.band.columns + own.at.x];
    sums[TERMS]++;
    sums[ALL_POWER] += own.power;
    sums[SHARED_POWER] += squared(own.a) / own.n;
    sums[REST_POWER] +=
        own.power - squared(own.b) / own.n - squared(moving_evidence(own)) / own.mobility;
    sums[MOVING_POWER] += squared(moving_evidence(own));
    sums[MOBILITY] += own.mobility;
    sums[SQUARED_MOBILITY] += pow(own.mobility, 2);
    sums[WEIGHT_XX] += weight * pow(fx(own.at, setup.band), 2);
    sums[WEIGHT_YY] += weight * pow(fy(own.at, setup.band), 2);
}

typedef struct powers {
    double noise, moving;
    double surplus, expected; /* of the frames' mean, beyond what the moving layer gives it */
} powers;

static powers powers_in(equations own, const double *tile) {
    const double noise = tile[REST_POWER] / tile[TERMS] / (own.n - 2);
    const double moving =
        clamped((tile[MOVING_POWER] - noise * tile[MOBILITY]) / tile[SQUARED_MOBILITY], 0,
                fmax(tile[ALL_POWER] / tile[TERMS] / own.n - noise, 0));
    const double doubt = moving * noise / (own.mobility * moving + noise);
    return (powers){noise, moving,
                    squared(own.b - conj(own.e) * moving_evidence(own) * doubt / noise) / own.n,
                    noise + doubt * squared(own.e) / own.n};
}

static bool is_on_an_axis(place at, band_setup setup) {
    return at.x == 0 || cycles_down(at, setup) == 0;
}

REFERENCE(measure_still, layer_setup) {
    const equations own = equations_at(at, setup, memory[0]);
    if (!own.is_inside || is_on_an_axis(own.at, setup.band))
        return;
    const powers found = powers_in(own, memory[1] + at.z * TILE_SUMS);
    sums[0] += found.noise * (found.surplus / found.expected - 1);
    sums[1] += found.noise / found.expected;
}

REFERENCE(solve_layers, layer_setup) {
    const equations own = equations_at(at, setup, memory[0]);
    if (!own.is_inside)
        return;
    const powers found = powers_in(own, memory[1] + at.z * TILE_SUMS);
    const double doubt = setup.still_margin * found.noise;
    const double of_tile = fmax(memory[2][2 * at.z] / memory[2][2 * at.z + 1] - doubt, 0);
    const double of_term = found.surplus - found.expected - 7 * (found.expected + of_tile + doubt);
    const double s = found.moving / found.noise, f = fmax(of_tile, of_term) / own.n / found.noise;
    const double determinant = (own.n * s + 1) * (own.n * f + 1) - s * f * squared(own.e);
    const term moving = s * ((own.n * f + 1) * own.a - f * own.e * own.b) / determinant;
    const term still = f * ((own.n * s + 1) * own.b - s * conj(own.e) * own.a) / determinant;
    const term planes[LAYER_PLANES] = {moving, still, moving / found.noise,
                                       still * conj(moving) / found.noise -
                                           s * f * conj(own.e) / determinant};
    for (int plane = 0; plane < LAYER_PLANES; plane++)
        set_plane(memory[3], own.at, setup.band, plane, planes[plane]);
    const double explained = creal(conj(own.a) * moving + conj(own.b) * still);
    *sums += twin_weight(own.at) *
             ((own.power - explained) / found.noise + own.n * log(found.noise) + log(determinant));
}

static term layer_term(place at, band_setup setup, int plane, double *const *memory) {
    return get_plane(memory[2], at, setup, plane);
}

REFERENCE(misfit_gradient, layer_setup) {
    const band_setup band = setup.band;
    const term pull = conj(layer_term(at, band, MOVING_PULL, memory));
    const term cross =
        ramp_of(at, band, member_in(memory[0], at.z)) *
        (scaled_term(at, band, at.z, memory) * pull - layer_term(at, band, STILL_PULL, memory));
    const double power = creal(layer_term(at, band, MOVING_LAYER, memory) * pull);
    const double x = fx(at, band), y = fy(at, band);
    const double parts[] = {x * cimag(cross), y * cimag(cross), x * x * power, x * y * power,
                            y * y * power};
    for (int k = 0; k < LENGTH(parts); k++)
        sums[k] += twin_weight(at) * parts[k];
}

static term model_of(place at, band_setup band, int slot, double *const *memory) {
    return layer_term(at, band, MOVING_LAYER, memory) +
           layer_term(at, band, STILL_LAYER, memory) *
               ramp_of(at, band, member_in(memory[0], slot));
}

static term left_over(place at, band_setup band, int slot, double *const *memory) {
    const member own = member_in(memory[0], slot);
    return own.share * (scaled_term(at, band, slot, memory) * ramp_of(at, band, own) -
                        model_of(at, band, slot, memory));
}

REFERENCE(measure_residual, layer_setup) {
    const double weight = memory[3][at.y * setup.band.columns + at.x];
    const term own = left_over(at, setup.band, at.z, memory);
    sums[0] += weight * squared(own);
    sums[1] += weight * creal(own * conj(left_over(at, setup.band, MAX(at.z - 1, 0), memory)));
    sums[2] += weight * creal(own * conj(model_of(at, setup.band, at.z, memory)));
    sums[3] += weight * squared(model_of(at, setup.band, at.z, memory));
}

REFERENCE(add_to_bands, band_setup) {
    const double scale = member_in(memory[0], at.z).scale;
    if (scale > 0)
        add_plane(memory[2], at, setup, at.z,
                  setup.factor / scale * get_plane(memory[1], at, setup, setup.slot));
}

REFERENCE(spread_layer, band_setup) {
    const term value = get_plane(memory[0], at, setup, setup.slot);
    set_term(memory[1], in_coarse(at, setup),
             is_on_an_axis(at, setup) ? 0 : value * damping(at, setup));
}

REFERENCE(add_moments, band_setup) {
    const double *pixel = &memory[0][at.y * setup.coarse_width + at.x];
    const double slope = hypot(pixel[1] - pixel[0], pixel[setup.coarse_width] - pixel[0]);
    sums[0] += pow(slope, 2);
    sums[1] += pow(slope, 4);
    sums[2] += pow(pixel[0], 2);
}

REFERENCE(spread_smear, band_setup) {
    set_term(memory[2], in_spectrum(at, setup, setup.fft_width, setup.fft_height),
             setup.factor * get_plane(memory[0], at, setup, UNALIGNED_SUM) -
                 get_plane(memory[1], at, setup, STILL_LAYER));
}
