/* Chooses the method, block size and threads for a product. The longer operand is called x, and the
 * shorter the key. */
#pragma once

#include "backend.h"

typedef struct {
    ese_method method;
    double nanoseconds; /* estimated */
    size_t block_len, blocks; /* the last block takes what is left of x */

    karatsuba_shape shape;
    unsigned points_log;
    size_t excess_len; /* of the last block's product, past its transform */

    /* A span is a run of blocks. Either each thread takes one, or there is one and all share its transforms. */
    unsigned threads, spans;

    /* Work space in whole cache lines: the prepared key once, the rest for each span. */
    size_t key_space, product_space, scratch_space;
} plan;

plan plan_product(const ese_options *options, size_t x_len, size_t key_len);
