/* Compiled to SPIR by the build, for test_programs.c. */
__kernel void add(__global float *values, float amount) {
    values[get_global_id(0)] += amount;
}
