/* Takes libjbig's place in the wheel. Debian's libtiff needs that library, which is under the GPL,
 * for a compression of black-and-white faxes that no camera writes. Decoding it here fails, with a
 * message that libtiff passes on. */
enum { FAILED = 1 };

int jbg_dec_in(void) {
    return FAILED;
}

const char *jbg_strerror(void) {
    return "the wheel of subpix has no JBIG; save the image with another compression";
}

/* libtiff calls these around the decoding, or for encoding, which subpix never asks for. */
#define NOTHING(name)                                                                              \
    long name(void) {                                                                              \
        return 0;                                                                                  \
    }

NOTHING(jbg_dec_init)
NOTHING(jbg_newlen)
NOTHING(jbg_dec_getsize)
NOTHING(jbg_dec_getimage)
NOTHING(jbg_dec_free)
NOTHING(jbg_enc_init)
NOTHING(jbg_enc_out)
NOTHING(jbg_enc_free)
