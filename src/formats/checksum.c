#include "formats/checksum.h"

#include <libdeflate.h>
#include <stdio.h>

uint32_t checksum_of_bytes(const void *bytes, size_t count) {
    return libdeflate_crc32(0, bytes, count);
}

spx_status checksum_of_file(const char *path, int64_t start, int64_t count, uint32_t *checksum) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m", path);
    char block[1 << 16];
    *checksum = 0;
    fseeko(stream, start, SEEK_SET);
    for (size_t got; (got = fread(block, 1, MIN(sizeof block, (size_t)count), stream));) {
        *checksum = libdeflate_crc32(*checksum, block, got);
        count -= (int64_t)got;
    }
    const spx_status status =
        ferror(stream) ? FAIL(SPX_ERROR_INPUT, "cannot read %s: %m", path) : SPX_OK;
    fclose(stream);
    return status;
}

uint64_t hash_number(uint64_t hash, int64_t number) {
    for (int shift = 0; shift < 64; shift += 8)
        hash = hash_bytes(hash, &(uint8_t){(uint8_t)((uint64_t)number >> shift)}, 1);
    return hash;
}

const char *checksum_text(uint64_t checksum, char text[CHECKSUM_TEXT_SIZE]) {
    snprintf(text, CHECKSUM_TEXT_SIZE, "%016llx", (unsigned long long)checksum);
    return text;
}
