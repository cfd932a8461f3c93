/* The words, and sums of words, by which the direct methods multiply. The key is prepared once and
 * serves every block. */
#pragma once

#include "backend.h"

/* For one product of two polynomials of so many words. */
typedef struct {
    size_t taps, moves;
} karatsuba_counts;

karatsuba_counts karatsuba_cost(size_t words);
size_t karatsuba_key_space(const karatsuba_shape *shape);

/* Each fills a plan's key_space. Karatsuba needs that to start as zeros. */
void schoolbook_taps(uint64_t *taps, const uint8_t *key, size_t key_len);
void karatsuba_key_taps(uint64_t *taps, const uint8_t *key, size_t key_len, const karatsuba_shape *shape);
