/* Conversion between powers of x and the FFT's basis, the products of the s(i). XOR only. */
#pragma once

#include "sweep.h"

/* Converts the 2^(points_log + 6) bits of a transform, which are zero past `used` bytes: whole pages.
 * The lowest 8 index bits are left to the leaves, and some of the highest to the encoding. */
void convert_basis(const ese_backend *backend, team *crew, uint8_t *bits, size_t used, unsigned points_log,
                   direction way);
