/* A sphere in water near a wall, in SI units. */
#ifndef SUBPIX_BASE_BROWNIAN_H
#define SUBPIX_BASE_BROWNIAN_H

#include <math.h>

#define BOLTZMANN 1.380649e-23

/* Vogel's equation, within 2% from 273 to 373 K. */
static inline double water_viscosity(double temperature) {
    return 2.414e-5 * pow(10, 247.8 / (temperature - 140));
}

/* Stokes's drag along the wall, with Faxen's correction. `gap` is from the wall to the sphere. */
static inline double sideways_drag(double viscosity, double radius, double gap) {
    const double near = radius / (radius + gap);
    return 6 * M_PI * viscosity * radius /
           (1 - 9 * near / 16 + pow(near, 3) / 8 - 45 * pow(near, 4) / 256 - pow(near, 5) / 16);
}

#endif
