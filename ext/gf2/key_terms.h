/* The key's terms: its words, and the sums of words, by which schoolbook and Karatsuba multiply.
 * They are computed once and serve every block. */
#pragma once

#include "backend.h"

/* Word products and vector moves, for one product of two polynomials of equal length. */
typedef struct {
    size_t terms, moves;
} karatsuba_counts;

karatsuba_counts karatsuba_cost(size_t words);
size_t karatsuba_key_space(const karatsuba_shape *shape);

/* Each fills a plan's key_space. Karatsuba needs that to start as zeros. */
void schoolbook_terms(uint64_t *terms, const uint8_t *key, size_t key_len);
void karatsuba_terms(uint64_t *terms, const uint8_t *key, size_t key_len, const karatsuba_shape *shape);
