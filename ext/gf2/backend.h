/* The inner loops, which kernels/ defines once and backends/ compiles for each instruction set. */
#pragma once

#include "cantor.h"
#include "gf2.h"

/* A leaf transforms one group of 2^8 points in each lane. */
#define GROUP_LOG 8
#define GROUP_POINTS (1 << GROUP_LOG)

#define MAX_VECTOR_BYTES 64
#define MAX_RADIX_LOG 3
#define SCHOOLBOOK_REGISTER_WORDS 8
#define KARATSUBA_BASE_WORDS 4

/* The most stack on which each method leaves secrets, and so how much to wipe after it. */
#define SCHOOLBOOK_STACK_BYTES (1 << 10)
#define KARATSUBA_STACK_BYTES (8 << 10)
#define TRANSFORM_STACK_BYTES (48 << 10)

typedef enum { FORWARD, INVERSE } direction;

/* One block of the long operand, and where its product with the key goes. */
typedef struct {
    const uint8_t *x;
    size_t x_len;
    uint8_t *product;    /* aligned, with room to overrun; see plan.c */
    uint8_t *scratch;    /* aligned */
    uintptr_t copied_to; /* where the caller will copy the product; it is prefetched */
    bool first, last;    /* of a run of blocks. Within one, Karatsuba carries a product's top into the next. */
} block;

/* The key is cut into `pieces` of `words` each. In a round, each lane takes `words` of a block. */
typedef struct {
    size_t words, pieces;
    size_t terms; /* word products for each piece */
} karatsuba_shape;

/* Nanoseconds, for the planner. Only their ratios matter. */
typedef struct {
    float carryless; /* one vector of carry-less products */
    float move;      /* load, XOR and store one vector */
    float butterfly; /* for each point and layer */
    float encode;    /* for each point */
} unit_costs;

struct ese_backend {
    const char *name;
    unsigned lanes_log; /* a vector holds 2^lanes_log words */
    unit_costs cost;

    void (*copy_bytes)(uint8_t *out, const uint8_t *in, size_t len);
    void (*xor_bytes)(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t len);
    void (*xor_bits)(uint8_t *to, size_t to_bit, const uint8_t *from, size_t from_bit, size_t bits);

    void (*schoolbook)(const block *block, const uint64_t *terms, size_t key_words);
    void (*karatsuba)(const block *block, const uint64_t *terms, const karatsuba_shape *shape);

    void (*convert_page)(uint8_t *page, direction way);
    /* Between `width` bytes of each of 8·octets rows, and 8·width points. Decoding overwrites the points. */
    void (*encode)(uint64_t *points, const uint8_t *rows, size_t row_bytes, unsigned octets, size_t width,
                   const bit_matrix *matrix);
    void (*decode)(uint64_t *points, uint8_t *rows, size_t row_bytes, unsigned octets, size_t width,
                   const bit_matrix *matrix);
    /* The top radix_log layers of a block, on `count` of its columns. `twiddle` is the top layer's,
     * in Cantor coordinates. */
    void (*layers)(uint64_t *points, size_t stride, size_t count, unsigned radix_log, uint64_t twiddle,
                   direction way);
    /* The last layers. With a factor, it then multiplies pointwise and inverts them. With `values` too, those
     * replace the forward half. `origin` is the first point, in Cantor coordinates. */
    void (*leaf)(uint64_t *points, const uint64_t *values, const uint64_t *factor, uint64_t origin);

    /* `space` starts with one field element in each lane. Each step writes them to the pad, and multiplies
     * them by the element whose Karatsuba terms are given. The rest of `space` starts as zeros. */
    void (*lane_powers)(uint8_t *pad, size_t steps, uint64_t *space, const uint64_t *terms, size_t words,
                        ese_modulus f);
};

INLINE unsigned leaf_log(const ese_backend *backend) { return GROUP_LOG + backend->lanes_log; }
