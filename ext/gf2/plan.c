#include "plan.h"

#include "fft.h"
#include "key_terms.h"

/* With its product, a block of schoolbook or Karatsuba stays in the first-level cache. */
#define CACHED_BLOCK_BYTES 8192
/* The kernels read and write whole vectors, so past both ends of a block. */
#define OVERRUN_BYTES (4 * MAX_VECTOR_BYTES)

#define LEAST_NANOSECONDS_PER_THREAD 150e3
#define SHARED_TRANSFORM_EFFICIENCY 0.8
/* Spans may take this much work space, or as much as x: memory must not grow with the threads. */
#define SPAN_SPACE_ALLOWANCE ((size_t)64 << 20)

typedef struct {
    const ese_options *options;
    size_t x_len, key_len;
    plan best;
} search;

static plan schoolbook_plan(const ese_backend *backend, size_t x_len, size_t key_len)
{
    size_t words = ceil_div(key_len, 8), terms = words + ceil_div(words, 2);
    plan made = {.method = ESE_SCHOOLBOOK, .block_len = smaller(x_len, larger(CACHED_BLOCK_BYTES, 16 * key_len))};
    made.blocks = ceil_div(x_len, made.block_len);
    made.key_space = whole_lines(8 * (terms + 1));
    made.product_space = whole_lines(made.block_len + key_len + MAX_VECTOR_BYTES);
    made.scratch_space = whole_lines(made.block_len + 2 * key_len + OVERRUN_BYTES);
    double vectors = (double)((x_len + made.blocks * key_len) >> (3 + backend->lanes_log)) + 1;
    double term = backend->cost.carryless * (words > SCHOOLBOOK_REGISTER_WORDS ? 1.25 : 1);
    made.nanoseconds = vectors * ((double)terms * term + 4 * backend->cost.move);
    return made;
}

static plan karatsuba_plan(const ese_backend *backend, size_t x_len, size_t key_len, size_t words)
{
    size_t lanes = two_to(backend->lanes_log), vector = 8 * lanes;
    size_t pieces = ceil_div(key_len, 8 * words), wide = round_up(words, lanes);
    karatsuba_counts counts = karatsuba_cost(words);
    karatsuba_shape shape = {.words = words, .pieces = pieces, .terms = counts.terms};
    size_t round_len = vector * shape.words, all_rounds = ceil_div(x_len, round_len);
    size_t rounds = smaller(all_rounds, larger(pieces, CACHED_BLOCK_BYTES / round_len));

    plan made = {.method = ESE_KARATSUBA, .shape = shape, .block_len = rounds * round_len};
    made.blocks = ceil_div(x_len, made.block_len);
    made.key_space = karatsuba_key_space(&shape);
    made.product_space = whole_lines(made.block_len + round_len + OVERRUN_BYTES);
    made.scratch_space = whole_lines(((pieces + 7) * wide + 128) * vector);

    double round = 2.0 * (double)shape.terms * backend->cost.carryless +
                   0.68 * (double)counts.moves * backend->cost.move;
    double transposed = (double)(wide * (2 * all_rounds + pieces));
    made.nanoseconds = (double)(all_rounds * pieces) * round + 4 * transposed * backend->cost.move +
                       0.8 * (double)(pieces * shape.terms) + 400;
    return made;
}

/* One transform, of a polynomial of len bytes. */
static double transform_nanoseconds(const ese_backend *backend, unsigned points_log, size_t len)
{
    double points = (double)two_to(points_log), filled = (double)len / 8;
    double passes = 1.6 * points_log - 2 + (points_log > 16 ? 1.2 * (points_log - 16) : 0) +
                    (points_log > 20 ? 3.0 * (points_log - 20) : 0);
    double per_pass = backend->cost.move / (double)two_to(backend->lanes_log);
    return points * (points_log * backend->cost.butterfly + backend->cost.encode / 2 + 8 * per_pass) +
           filled * (backend->cost.encode / 2 + passes * per_pass);
}

/* With `overflow`, what is left after the whole blocks joins the last one and outgrows its transform. */
static plan fft_plan(const ese_backend *backend, size_t x_len, size_t key_len, unsigned points_log, bool overflow)
{
    size_t bytes = fft_bytes(points_log);
    plan made = {.method = ESE_FFT, .points_log = points_log, .block_len = bytes - key_len};
    made.blocks = overflow ? x_len / made.block_len : ceil_div(x_len, made.block_len);
    made.excess_len = overflow ? x_len % made.block_len : 0;
    made.key_space = made.scratch_space = bytes;
    made.product_space = whole_lines(bytes + made.excess_len);

    size_t mean_len = x_len / made.blocks;
    made.nanoseconds = 2000 + transform_nanoseconds(backend, points_log, key_len) +
                       (double)made.blocks * (transform_nanoseconds(backend, points_log, mean_len) +
                                              transform_nanoseconds(backend, points_log, mean_len + key_len));
    ese_options one_thread = {backend, 1, ESE_AUTO};
    if (overflow)
        made.nanoseconds += (double)two_to(points_log) * backend->cost.encode + (double)made.excess_len / 2 +
                            plan_product(&one_thread, made.excess_len, made.excess_len).nanoseconds;
    return made;
}

/* Sets the threads, and shortens the estimate by what they gain. */
static void divide_among_threads(plan *made, const search *in)
{
    size_t threads = (size_t)(made->nanoseconds / LEAST_NANOSECONDS_PER_THREAD);
    made->threads = made->spans = 1;
    if (threads < 2)
        return;
    threads = smaller(threads, allowed_threads(in->options));

    /* A span's last product may reach into the next span, but no further. */
    size_t spans = made->block_len < in->key_len ? 1 : smaller(threads, made->blocks);
    size_t affordable = larger(in->x_len, SPAN_SPACE_ALLOWANCE) / (made->product_space + made->scratch_space);
    made->threads = made->spans = (unsigned)larger(1, smaller(spans, affordable));
    double gain = (double)made->blocks / (double)ceil_div(made->blocks, made->spans);

    size_t sharing = smaller(threads, made->product_space / LEAST_TRANSFORM_BYTES_PER_THREAD);
    if (made->method == ESE_FFT && SHARED_TRANSFORM_EFFICIENCY * (double)sharing > gain) {
        gain = SHARED_TRANSFORM_EFFICIENCY * (double)sharing;
        made->threads = (unsigned)sharing;
        made->spans = 1;
    }
    made->nanoseconds /= gain;
}

static void consider(search *in, plan other)
{
    divide_among_threads(&other, in);
    if (in->best.method == ESE_AUTO || other.nanoseconds < in->best.nanoseconds)
        in->best = other;
}

/* Unless x is many times longer, pieces that fill the lanes beat the whole key. With no more pieces than
 * lanes, a product ends within one round of its block. */
static void try_karatsuba_plans(search *in)
{
    const ese_backend *backend = in->options->backend;
    size_t x_len = in->x_len, key_len = in->key_len;
    size_t lanes = two_to(backend->lanes_log), key_words = ceil_div(key_len, 8);
    size_t lane_words = ceil_div(x_len, 8 * lanes);
    for (size_t pieces = 1; pieces <= lanes; pieces++) {
        size_t words = larger(2, ceil_div(key_words, pieces)), rounds = lane_words / words;
        consider(in, karatsuba_plan(backend, x_len, key_len, words));
        if (rounds >= 8)
            break;
        if (rounds && lane_words % words)
            consider(in, karatsuba_plan(backend, x_len, key_len, ceil_div(lane_words, rounds)));
    }
}

static void try_fft_plans(search *in)
{
    const ese_backend *backend = in->options->backend;
    size_t x_len = in->x_len, key_len = in->key_len;
    unsigned least_log = fft_least_points_log(backend, key_len + key_len / 4 + 1);
    for (unsigned points_log = least_log; points_log <= smaller(least_log + 6, MAX_POINTS_LOG); points_log++) {
        size_t block_len = fft_bytes(points_log) - key_len, left_over = x_len % block_len;
        consider(in, fft_plan(backend, x_len, key_len, points_log, false));
        if (x_len <= block_len)
            break;
        if (left_over && left_over <= key_len / 8 * 7 && left_over <= fft_bytes(points_log) / 3 &&
            x_len / block_len < 16)
            consider(in, fft_plan(backend, x_len, key_len, points_log, true));
    }
}

plan plan_product(const ese_options *options, size_t x_len, size_t key_len)
{
    search in = {options, x_len, key_len, {.method = ESE_AUTO}};
    bool automatic = options->method == ESE_AUTO;
    if (automatic || options->method == ESE_SCHOOLBOOK)
        consider(&in, schoolbook_plan(options->backend, x_len, key_len));
    /* Small products must not pay for planning. */
    if (automatic ? in.best.nanoseconds > 500 : options->method == ESE_KARATSUBA)
        try_karatsuba_plans(&in);
    if (automatic ? in.best.nanoseconds > 5000 : options->method == ESE_FFT)
        try_fft_plans(&in);
    return in.best;
}

ese_method ese_method_for(const ese_backend *backend, size_t a_len, size_t b_len)
{
    ese_options one_thread = {backend, 1, ESE_AUTO};
    return a_len && b_len ? plan_product(&one_thread, larger(a_len, b_len), smaller(a_len, b_len)).method
                          : ESE_SCHOOLBOOK;
}
