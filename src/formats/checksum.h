/* Checksums of much data. They detect accidents, not forgeries. */
#ifndef SUBPIX_FORMATS_CHECKSUM_H
#define SUBPIX_FORMATS_CHECKSUM_H

#include "base/common.h"

enum { CHECKSUM_TEXT_SIZE = 17 };

uint32_t checksum_of_bytes(const void *bytes, size_t count);

/* Of up to `count` bytes of a file from `start` on. */
spx_status checksum_of_file(const char *path, int64_t start, int64_t count, uint32_t *checksum);

/* Continues a hash_bytes() with a number, alike on every processor. */
uint64_t hash_number(uint64_t hash, int64_t number);

/* Writes it in hexadecimal, as notes have it, and returns the text. */
const char *checksum_text(uint64_t checksum, char text[CHECKSUM_TEXT_SIZE]);

#endif
