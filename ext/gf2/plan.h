/* How to multiply a long x by a key that is no longer: the method, its blocks and its threads. */
#pragma once

#include "backend.h"

typedef struct {
    ese_method method;
    double nanoseconds; /* estimated */
    size_t block_len, blocks; /* the last block takes what is left of x */

    karatsuba_shape shape;
    unsigned points_log;
    size_t excess_len; /* of the last block's product, past its transform */

    /* Either each thread takes a span of blocks, or all work on the one span's transforms. */
    unsigned threads, spans;

    /* Work space in whole cache lines: the prepared key once, the rest for each span. */
    size_t key_space, product_space, scratch_space;
} plan;

plan plan_product(const ese_options *options, size_t x_len, size_t key_len);
