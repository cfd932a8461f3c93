/* Conversion between powers of x and the FFT's basis, by XOR alone. That basis is the products of the
 * subspace polynomials s(i), where s(0) = x and s(i+1) = s(i)² + s(i). */
#pragma once

#include "bulk.h"

/* Converts the 2^(points_log + 6) bits of a transform, which are zero past `used` bytes: whole pages.
 * The lowest 8 index bits are left to the leaves, and some of the highest to the encoding. */
void convert_basis(const ese_backend *backend, thread_team *team, uint8_t *bits, size_t used, unsigned points_log,
                   direction way);
