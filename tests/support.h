/* What the C tests share. A test program takes a device's selector as its one argument, so that
 * one suite covers every back end; tests/CMakeLists.txt lists the combinations. */
#ifndef SUBPIX_TESTS_SUPPORT_H
#define SUBPIX_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/common.h"
#include "subpix/subpix.h"

enum { EXIT_SKIPPED = 77 };

extern spx_device *tested_device;

/* Opens `tested_device`, or says why it is not there and exits as skipped. */
void open_tested_device(int count, char **words);
bool tested_backend_is(const char *name);

/* Like cmocka's own failures, but known not to return. */
_Noreturn void fail_at(const char *file, int line, const char *message);

#define assert_ok(call) ((call) == SPX_OK ? (void)0 : fail_at(__FILE__, __LINE__, spx_last_error()))

/* The call gives that status, and a message that contains `text`. */
#define assert_fails(call, status, text) check_failure(call, status, text, __FILE__, __LINE__)
void check_failure(spx_status found, spx_status wanted, const char *text, const char *file,
                   int line);

/* Two NaNs count as close. */
#define assert_close(a, b, tolerance) check_close(a, b, tolerance, __FILE__, __LINE__)
void check_close(double a, double b, double tolerance, const char *file, int line);

void *zeros(size_t count, size_t size);

typedef struct test_pair {
    spx_image first, second;
} test_pair;

spx_synth_piv_params uniform_flow(int width, int height, double dx, double dy);
test_pair make_pair(const spx_synth_piv_params *flow, spx_pixel type);
void free_pair(test_pair *pair);

/* Of an image in host memory. */
double get_pixel(const spx_image *image, int x, int y);
void set_pixel(const spx_image *image, int x, int y, double value);

#endif
