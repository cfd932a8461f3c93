/* The Frobenius-partition additive FFT (Chen, Cheng, Kuo, Li and Yang, 2018): a binary polynomial of
 * 64·2^l bits is fixed by its values on 2^l points of GF(2^64). */
#pragma once

#include "bulk.h"

#define LEAST_TRANSFORM_BYTES_PER_THREAD (128 << 10)

typedef struct {
    const ese_backend *backend;
    thread_team *team;
    unsigned points_log;
    const encoding *matrices;
    uint8_t *bits; /* work space of fft_bytes, and room for the excess: a product's bytes beyond that */
} fft;

INLINE size_t fft_bytes(unsigned points_log) { return two_to(points_log + 3); }

/* The smallest transform that holds len bytes. */
INLINE unsigned fft_least_points_log(const ese_backend *backend, size_t len)
{
    return (unsigned)larger(larger(leaf_log(backend), PAGE_LOG - ROWS_LOG), floor_log2((len - 1) / 8 | 1) + 1);
}

/* Fills points with the values of a polynomial, in an order that only the products below know.
 * The polynomial may be transform->bits itself. */
void fft_evaluate(const fft *transform, uint64_t *points, const uint8_t *polynomial, size_t len);

/* Leaves x times the evaluated factor, product_len bytes, in transform->bits. `points` is work space.
 * The product may outgrow the transform by up to half, if `excess` holds the bytes that do not fit. */
void fft_multiply(const fft *transform, uint64_t *points, const uint8_t *x, size_t x_len,
                  const uint64_t *factor, size_t product_len, const uint8_t *excess);

/* The same, for two evaluated factors. */
void fft_multiply_values(const fft *transform, uint64_t *points, const uint64_t *values, const uint64_t *factor,
                         size_t product_len, const uint8_t *excess);
