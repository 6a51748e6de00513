/* Every kernel compiles to a cubin, which needs NVRTC but no GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/module.h"
#include "device/nvrtc.h"
#include "support.h"

extern const char piv_correlate_source[], piv_vectors_source[], piv_flatten_source[],
    piv_warp_source[];
extern const char track_locate_source[], shift_stages_source[], align_stages_source[];
extern const char piv_view_source[], stereo_stages_source[];
extern const char focus_stages_source[], piv_optional_stages_source[], shift_lines_source[];

enum { ANY_DRIVER = 99000 };

static void assert_compiles(const char *source, const char *options, int architecture) {
    char *whole = with_prelude(source);
    blob cubin = {0};
    assert_ok(nvrtc_compile(whole, options, (nvrtc_target){architecture, ANY_DRIVER}, &cubin));
    assert_memory_equal(cubin.data, "\177ELF", 4);
    free(cubin.data);
    free(whole);
}

static void assert_correlator_compiles(int window, int plane, const char *rest, int architecture) {
    char options[256];
    snprintf(options, sizeof options,
             "-DWINDOW_WIDTH=%d -DWINDOW_HEIGHT=16 -DWIDTH=%d -DHEIGHT=16 -DIS_TAPERED=%d "
             "-DWINDOWS_PER_GROUP=1 %s",
             window, plane, plane > window, rest);
    assert_compiles(piv_correlate_source, options, architecture);
}

static void kernels_compile(void **state) {
    (void)state;
    assert_correlator_compiles(
        16, 16, "-DIS_LIMITED=0 -DACCUMULATES=0 -DOF_CHANGE=1 -DPARTS=1 --use_fast_math", 75);
    assert_correlator_compiles(20, 24, "-DIS_LIMITED=1 -DACCUMULATES=0 -DOF_CHANGE=0 -DPARTS=1",
                               90);
    assert_correlator_compiles(128, 128, "-DIS_LIMITED=0 -DACCUMULATES=1 -DOF_CHANGE=0 -DPARTS=2",
                               90);
    assert_compiles(piv_warp_source, "-DTILE=32 -DGROUP_HEIGHT=4", 90);
    assert_compiles(
        piv_flatten_source,
        "-DPIXEL_BYTES=2 -DHAS_MASK=1 -DHAS_BACKGROUND=1 -DGROUP_WIDTH=32 -DGROUP_HEIGHT=8", 90);
    assert_compiles(piv_vectors_source, "", 90);
    assert_compiles(piv_view_source, "", 90);
    assert_compiles(stereo_stages_source, "", 90);
    assert_compiles(shift_stages_source, "", 90);
    assert_compiles(shift_lines_source,
                    "-DDOWN=1 -DLENGTH=3072 -DLINES=2 -DTHREADS=192 -DPIXEL_BYTES=4 "
                    "-DRADIX_0=16 -DRADIX_1=12 -DRADIX_2=1 -DRADIX_3=1",
                    90);
    assert_compiles(align_stages_source, "", 90);
    assert_compiles(focus_stages_source, "", 90);
    assert_compiles(piv_optional_stages_source, "", 90);
    assert_compiles(
        track_locate_source,
        "-DPIXEL_BYTES=2 -DMETHOD=0 -DWITH_TABLE=1 -DREGION_FLOATS=4160 -DLINE_FLOATS=768", 90);
    assert_compiles(
        track_locate_source,
        "-DPIXEL_BYTES=1 -DMETHOD=3 -DWITH_TABLE=0 -DREGION_FLOATS=0 -DLINE_FLOATS=1536", 75);
}

static void a_later_card_gets_ptx_and_an_earlier_one_a_remedy(void **state) {
    (void)state;
    const char *source = "extern \"C\" __global__ void nothing() {}";
    blob code = {0};
    assert_ok(nvrtc_compile(source, "", (nvrtc_target){990, ANY_DRIVER}, &code));
    assert_non_null(strstr(code.data, ".entry nothing"));
    free(code.data);
    assert_fails(nvrtc_compile(source, "", (nvrtc_target){20, ANY_DRIVER}, &code),
                 SPX_ERROR_UNSUPPORTED, "the card is sm_20; install");
}

int main(void) {
    blob cubin = {0};
    if (nvrtc_compile("", "", (nvrtc_target){75, ANY_DRIVER}, &cubin) == SPX_ERROR_UNSUPPORTED) {
        printf("skipped: %s\n", spx_last_error());
        return EXIT_SKIPPED;
    }
    free(cubin.data);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_compile),
        cmocka_unit_test(a_later_card_gets_ptx_and_an_earlier_one_a_remedy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
