/* The `small-bias` pad: y, y·x, y·x², … in a field, of which each block gives its whole bytes. */
#include <stdatomic.h>

#include "fft.h"
#include "field.h"
#include "key_terms.h"
#include "workspace.h"

#define LEAST_SPAN_BLOCKS 256
#define LEAST_SPAN_BYTES (256 << 10)
/* So much pad is made at once, and stays in the first-level cache until it is used. */
#define BATCH_BYTES 8192

typedef struct {
    ese_options options;
    ese_modulus f;
    size_t element_len, block_len, blocks;
    const uint8_t *x, *y; /* reduced */
    uint8_t *out;
    const uint8_t *data;
    size_t len;
    atomic_bool failed; /* memory ran out */
} pad_job;

INLINE size_t span_first_block(const pad_job *job, size_t span, unsigned spans) { return job->blocks * span / spans; }

/* Threads take spans of the pad. Reaching a span's start costs as much as some dozens of blocks. */
static unsigned span_count(const pad_job *job)
{
    size_t worthwhile = smaller(job->blocks / LEAST_SPAN_BLOCKS, job->len / LEAST_SPAN_BYTES);
    return worthwhile < 2 ? 1 : (unsigned)smaller(worthwhile, allowed_threads(&job->options));
}

/* a = a·b. `product` is work space. */
static bool multiply_elements(const pad_job *job, uint8_t *a, const uint8_t *b, uint8_t *product)
{
    ese_options one_thread = {job->options.backend, 1, ESE_AUTO};
    if (ese_multiply(&one_thread, product, a, job->element_len, b, job->element_len))
        return false;
    reduce_in_place(one_thread.backend, NULL, job->f, product, 2 * job->element_len);
    memcpy(a, product, job->element_len);
    return true;
}

/* element = element·x^exponent. The exponent is public. */
static void advance(pad_job *job, uint8_t *element, size_t exponent)
{
    size_t len = job->element_len;
    uint8_t *square = exponent ? workspace_take(3 * len) : NULL;
    bool ok = square || !exponent;
    if (square)
        memcpy(square, job->x, len);
    for (; ok && exponent; exponent /= 2)
        ok = (exponent % 2 == 0 || multiply_elements(job, element, square, square + len)) &&
                (exponent == 1 || multiply_elements(job, square, square, square + len));
    workspace_return(NULL, square, 3 * len);
    if (!ok)
        job->failed = true;
}

/* Adds blocks of the pad to the data, as far as the data goes. */
static void apply_blocks(const pad_job *job, thread_team *team, const uint8_t *pad, size_t first, size_t count)
{
    size_t at = first * job->block_len, len = smaller(count * job->block_len, job->len - at);
    bulk_xor(job->options.backend, team, job->out + at, job->data + at, pad, len);
}

/* In a small field, each vector lane holds one block, and a step multiplies them all by x^lanes. */

typedef struct {
    pad_job *job;
    size_t lanes, words, batch_steps;
    unsigned spans;
    uint64_t *terms; /* of x^lanes */
    uint8_t *spaces;
    size_t kernel_space, span_space;
} lane_job;

static void power_span_in_lanes(void *context, size_t span)
{
    const lane_job *all = context;
    pad_job *job = all->job;
    size_t first = span_first_block(job, span, all->spans), end = span_first_block(job, span + 1, all->spans);
    uint64_t *state = (uint64_t *)(all->spaces + span * all->span_space);
    uint8_t *pad = (uint8_t *)state + all->kernel_space;

    memcpy(pad, job->y, job->element_len);
    for (size_t lane = 0; lane < all->lanes; lane++) {
        advance(job, pad, lane ? 1 : first);
        for (size_t i = 0; i < all->words; i++)
            state[i * all->lanes + lane] = load_word(pad + 8 * i);
    }
    for (size_t count; first < end && !job->failed; first += count) {
        count = smaller(end - first, all->batch_steps * all->lanes);
        job->options.backend->lane_powers(pad, ceil_div(count, all->lanes), state, all->terms, all->words, job->f);
        apply_blocks(job, NULL, pad, first, count);
    }
}

static void power_in_lanes(pad_job *job)
{
    size_t lanes = two_to(job->options.backend->lanes_log), words = larger(2, ceil_div(job->element_len, 8));
    karatsuba_shape shape = {.words = words, .pieces = 1, .terms = karatsuba_cost(words).terms};
    lane_job all = {job, lanes, words, ceil_div(BATCH_BYTES, lanes * job->block_len), .spans = span_count(job)};
    all.kernel_space = whole_lines(8 * lanes * (9 * words + lanes + 128)); /* see kernels/powers.h */
    all.span_space = all.kernel_space + whole_lines(all.batch_steps * lanes * job->block_len + MAX_VECTOR_BYTES);
    size_t terms_space = karatsuba_key_space(&shape), stride_space = whole_lines(job->element_len);
    size_t bytes = terms_space + stride_space + all.spans * all.span_space;

    uint8_t *space = workspace_take(bytes);
    if (!space) {
        job->failed = true;
        return;
    }
    uint8_t *stride = space + terms_space;
    stride[0] = 1;
    advance(job, stride, lanes);
    karatsuba_terms(all.terms = (uint64_t *)space, stride, job->element_len, &shape);
    all.spaces = stride + stride_space;

    thread_team *team = team_start(all.spans);
    team_run(team, all.spans, power_span_in_lanes, &all);
    team_stop(team);
    workspace_return(NULL, space, bytes);
}

/* In a large field, the FFT values of x, x², …, x^r are kept, so a run of r blocks
 * costs one forward transform, of the block before it, and an inverse transform for each. */

#define MOST_KEPT_POWERS 12
/* The kept powers may take this much, or as much as the data. So may the spans. */
#define SPACE_ALLOWANCE ((size_t)16 << 20)

typedef struct {
    pad_job *job;
    fft transform; /* the team's, on the first span's space */
    size_t excess_len, kept;
    unsigned spans;
    uint8_t *space;
    size_t factor_space, bits_space, span_space;
} transform_job;

/* A factor is an element's values, then its top bytes, which give the part of a product beyond the transform. */
static uint8_t *kept_power(const transform_job *all, size_t exponent)
{
    return all->space + (exponent - 1) * all->factor_space;
}

/* A span has the transform's bits, its points, a factor, and a product of two factors' top bytes. */
static uint8_t *span_space(const transform_job *all, size_t span)
{
    return all->space + all->kept * all->factor_space + span * all->span_space;
}

/* From the element in transform->bits, which this overwrites. */
static void make_factor(const transform_job *all, const fft *transform, uint8_t *factor)
{
    size_t len = all->job->element_len;
    memcpy(factor + fft_bytes(transform->points_log), transform->bits + len - all->excess_len, all->excess_len);
    fft_evaluate(transform, (uint64_t *)factor, transform->bits, len);
}

/* Leaves a·b mod f in transform->bits. */
static void multiply_factors(const transform_job *all, const fft *transform, const uint8_t *a, const uint8_t *b)
{
    pad_job *job = all->job;
    size_t bytes = fft_bytes(transform->points_log), excess_len = all->excess_len;
    uint8_t *points = transform->bits + all->bits_space, *top = points + bytes + all->factor_space;
    ese_options options = {transform->backend, team_size(transform->team), ESE_AUTO};
    if (ese_multiply(&options, top, a + bytes, excess_len, b + bytes, excess_len))
        job->failed = true;
    fft_multiply_values(transform, (uint64_t *)points, (const uint64_t *)a, (const uint64_t *)b,
                        2 * job->element_len, top + excess_len);
    reduce_in_place(transform->backend, transform->team, job->f, transform->bits, 2 * job->element_len);
}

static void keep_powers(const transform_job *all)
{
    const fft *transform = &all->transform;
    bulk_xor(transform->backend, transform->team, transform->bits, all->job->x, NULL, all->job->element_len);
    for (size_t exponent = 1; exponent <= all->kept; exponent++) {
        if (exponent > 1)
            multiply_factors(all, transform, kept_power(all, exponent - 1), kept_power(all, 1));
        make_factor(all, transform, kept_power(all, exponent));
    }
}

static void power_span(void *context, size_t span)
{
    const transform_job *all = context;
    pad_job *job = all->job;
    size_t first = span_first_block(job, span, all->spans), end = span_first_block(job, span + 1, all->spans);
    fft transform = all->transform;
    transform.team = all->spans == 1 ? transform.team : NULL;
    transform.bits = span_space(all, span);
    uint8_t *factor = transform.bits + all->bits_space + fft_bytes(transform.points_log);

    bulk_xor(transform.backend, transform.team, transform.bits, job->y, NULL, job->element_len);
    advance(job, transform.bits, first);
    apply_blocks(job, transform.team, transform.bits, first, 1);
    for (size_t block = first + 1; block < end && !job->failed; block++) {
        size_t exponent = (block - first - 1) % all->kept + 1;
        if (exponent == 1)
            make_factor(all, &transform, factor);
        multiply_factors(all, &transform, factor, kept_power(all, exponent));
        apply_blocks(job, transform.team, transform.bits, block, 1);
    }
}

/* Each kept power costs two transforms, and r of them leave one forward transform in r blocks. */
static size_t powers_worth_keeping(size_t blocks, size_t affordable)
{
    size_t kept = 1;
    while (kept < smaller(MOST_KEPT_POWERS, affordable) && 2 * kept * (kept + 1) < blocks)
        kept++;
    return kept;
}

static void power_by_transforms(pad_job *job)
{
    const ese_backend *backend = job->options.backend;
    /* Beyond a seventh of the transform, the excess costs more than a transform of twice the size. */
    size_t product_len = 2 * job->element_len, allowance = larger(job->len, SPACE_ALLOWANCE);
    unsigned points_log = fft_least_points_log(backend, product_len - product_len / 8);
    size_t bytes = fft_bytes(points_log);

    transform_job all = {job, {backend, NULL, points_log, cantor_encoding(points_log), NULL},
                         .excess_len = product_len - smaller(product_len, bytes)};
    all.factor_space = all.bits_space = whole_lines(bytes + all.excess_len);
    all.span_space = all.bits_space + bytes + all.factor_space + whole_lines(2 * all.excess_len);
    all.kept = powers_worth_keeping(job->blocks, allowance / all.factor_space);
    all.spans = (unsigned)larger(1, smaller(span_count(job), allowance / all.span_space));
    size_t sharing = smaller(allowed_threads(&job->options), bytes / LEAST_TRANSFORM_BYTES_PER_THREAD);
    if (sharing > all.spans)
        all.spans = 1;

    size_t space_bytes = all.kept * all.factor_space + all.spans * all.span_space;
    if (!all.transform.matrices || !(all.space = workspace_take(space_bytes))) {
        job->failed = true;
        return;
    }
    thread_team *team = all.transform.team = team_start((unsigned)larger(sharing, all.spans));
    all.transform.bits = span_space(&all, 0);
    keep_powers(&all);
    team_run(team, all.spans, power_span, &all);
    workspace_return(team, all.space, space_bytes);
    team_stop(team);
}

int ese_small_bias(const ese_options *options, ese_modulus f, uint8_t *out, const uint8_t *data, size_t len,
                   const uint8_t *x, const uint8_t *y)
{
    size_t degree = modulus_degree(f), element_len = ceil_div(degree, 8);
    if (len <= degree / 8) {
        bulk_xor(options->backend, NULL, out, data, y, len);
        return 0;
    }
    uint8_t *keys = workspace_take(2 * element_len);
    if (!keys)
        return -1;
    clear_above_degree(f, memcpy(keys, x, element_len));
    clear_above_degree(f, memcpy(keys + element_len, y, element_len));

    pad_job job = {*options, f, element_len, degree / 8, ceil_div(len, degree / 8), keys, keys + element_len,
                   out, data, len, false};
    ese_method method = options->method ? options->method : ese_method_for(options->backend, element_len, element_len);
    (method == ESE_FFT ? power_by_transforms : power_in_lanes)(&job);
    workspace_return(NULL, keys, 2 * element_len);
    wipe_stack(TRANSFORM_STACK_BYTES);
    return job.failed ? -1 : 0;
}
