#include "formats/tiff_lzw.h"

#include "formats/lzw.h"

/* A code has at most 12 bits, and stands for at least a byte. */
enum { WORST_GROWTH = 2, LEAST_BLOCK = 8 };

static uint16_t field_of(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

/* With the horizontal predictor, a sample is stored as its difference from the one to its left. */
static void add_up_row(void *row, size_t bytes, int bits) {
#define ADD_UP(type)                                                                               \
    for (type sum = 0, *sample = row; sample < (type *)row + bytes / sizeof sum; sample++)         \
        *sample = sum = (type)(sum + *sample);
    if (bits == 8) {
        ADD_UP(uint8_t)
    } else {
        ADD_UP(uint16_t)
    }
#undef ADD_UP
}

bool read_lzw_block(decoder *input, TIFF *tiff, uint32_t block, void *target, size_t bytes) {
    if (field_of(tiff, TIFFTAG_COMPRESSION) != COMPRESSION_LZW ||
        field_of(tiff, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB)
        return false;
    const int bits = field_of(tiff, TIFFTAG_BITSPERSAMPLE);
    const int predictor = field_of(tiff, TIFFTAG_PREDICTOR);
    const bool is_swapped = bits > 8 && TIFFIsByteSwapped(tiff);
    const bool has_differences = predictor == PREDICTOR_HORIZONTAL && (bits == 8 || bits == 16) &&
                                 field_of(tiff, TIFFTAG_SAMPLESPERPIXEL) == 1;
    const uint64_t count = TIFFGetStrileByteCount(tiff, block);
    if ((predictor != PREDICTOR_NONE && !has_differences) || (is_swapped && bits != 16) ||
        count > WORST_GROWTH * bytes + LEAST_BLOCK ||
        reserve_stored(input, count + LZW_SLACK) != SPX_OK ||
        read_at(input, TIFFGetStrileOffset(tiff, block), count, input->stored) != SPX_OK ||
        !lzw_decode(input->stored, count, target, bytes))
        return false;
    if (is_swapped)
        TIFFSwabArrayOfShort(target, (tmsize_t)(bytes / sizeof(uint16_t)));
    const size_t row_bytes = TIFFIsTiled(tiff) ? TIFFTileRowSize64(tiff) : TIFFScanlineSize64(tiff);
    for (size_t start = 0; has_differences && start < bytes; start += row_bytes)
        add_up_row((char *)target + start, MIN(row_bytes, bytes - start), bits);
    return true;
}
