/* The worm-like chain, with the polynomial of Bouchiat and others (1999, Biophys. J. 76, 409). An
 * extension is a share of the contour length, and a force is in kT a persistence length. */
#ifndef SUBPIX_BASE_WORM_LIKE_CHAIN_H
#define SUBPIX_BASE_WORM_LIKE_CHAIN_H

static inline double chain_force(double extension) {
    static const double terms[] = {-14.17718, 39.49944,   -38.87607, 16.07497,
                                   -2.737418, -0.5164228, 1,         -0.25};
    double sum = 0;
    for (int i = 0; i < 8; i++)
        sum = sum * extension + terms[i];
    return sum + 0.25 / ((1 - extension) * (1 - extension));
}

/* Returns the extension that a chain would have without its stretch, if it has `extension` with it.
 * The stretch is `compliance` times the force (Wang and others 1997, Biophys. J. 72, 1335). */
static inline double unstretched_extension(double extension, double compliance) {
    double low = 0, high = 1;
    for (int i = 0; i < 48; i++) {
        const double middle = (low + high) / 2;
        *(middle + compliance * chain_force(middle) < extension ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

static inline double chain_extension(double force) {
    double low = 0, high = 1;
    for (int i = 0; i < 48; i++) {
        const double middle = (low + high) / 2;
        *(chain_force(middle) < force ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

#endif
