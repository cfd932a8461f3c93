#include "fft.h"

#include "basis.h"

/* Bytes of each row that are encoded at once. */
#define STRIP_BYTES 512

/* Rows are encoded eight at a time. */
static unsigned octets_in(const fft *transform, size_t len)
{
    return (unsigned)ceil_div(len, fft_bytes(transform->points_log) / 8);
}

static void load_and_convert(const fft *transform, const uint8_t *polynomial, size_t len)
{
    size_t used = round_up(len, PAGE_BYTES), encoded = round_up(len, fft_bytes(transform->points_log) / 8);
    if (polynomial != transform->bits)
        bulk_xor(transform->backend, transform->team, transform->bits, polynomial, NULL, len);
    bulk_zero(transform->team, transform->bits + len, larger(used, encoded) - len);
    convert_basis(transform->backend, transform->team, transform->bits, used, transform->points_log, FORWARD);
}

typedef struct {
    const fft *transform;
    uint64_t *points;
    direction way;
    unsigned octets, excess_octets;
    size_t tasks;
} encoding_job;

static void encode_or_decode_strips(void *context, size_t index)
{
    const encoding_job *job = context;
    const ese_backend *backend = job->transform->backend;
    const encoding *matrices = job->transform->matrices;
    size_t row_bytes = two_to(job->transform->points_log - 3);
    size_t width = smaller(row_bytes, STRIP_BYTES), strips = row_bytes / width;

    for (size_t strip = strips * index / job->tasks; strip < strips * (index + 1) / job->tasks; strip++) {
        uint64_t *points = job->points + 8 * width * strip;
        uint8_t *rows = job->transform->bits + width * strip;
        if (job->way == FORWARD) {
            backend->encode(points, rows, row_bytes, job->octets, width, &matrices->encode);
            continue;
        }
        if (job->excess_octets) {
            _Alignas(CACHE_LINE) uint64_t excess[8 * STRIP_BYTES];
            backend->encode(excess, rows, row_bytes, job->excess_octets, width, &matrices->encode_excess);
            backend->xor_bytes((uint8_t *)points, (uint8_t *)points, (uint8_t *)excess, 64 * width);
        }
        backend->decode(points, rows, row_bytes, job->octets, width, &matrices->decode);
    }
}

static void encode_or_decode(const fft *transform, uint64_t *points, direction way, size_t len, size_t excess_len)
{
    encoding_job job = {transform, points, way, octets_in(transform, len), octets_in(transform, excess_len),
                        team_tasks(transform->team, fft_bytes(transform->points_log))};
    team_run(transform->team, job.tasks, encode_or_decode_strips, &job);
}

/* The blocks of 2^block_log points from `offset` on. */
typedef struct {
    const ese_backend *backend;
    uint64_t *points;
    const uint64_t *values, *factor; /* as for a leaf */
    uint64_t coset;
    size_t offset;
    unsigned block_log;
    /* For a pass over their top layers: */
    unsigned radix_log, slices_log;
    direction way;
} level;

static void layers_slice(void *context, size_t index)
{
    const level *at = context;
    size_t stride = two_to(at->block_log - at->radix_log), count = stride >> at->slices_log;
    size_t offset = at->offset + (index >> at->slices_log << at->block_log);
    at->backend->layers(at->points + offset + count * (index & (two_to(at->slices_log) - 1)), stride, count,
                        at->radix_log, (at->coset + offset) >> (at->block_log - 1), at->way);
}

static void transform_blocks(level at, thread_team *team, size_t blocks);

static void transform_block(void *context, size_t index)
{
    level at = *(const level *)context;
    at.offset += index << at.block_log;
    if (at.block_log == leaf_log(at.backend))
        at.backend->leaf(at.points + at.offset, at.values ? at.values + at.offset : NULL,
                         at.factor ? at.factor + at.offset : NULL, at.coset + at.offset);
    else
        transform_blocks(at, NULL, 1);
}

/* Depth first, so that a block goes forward, is multiplied and comes back while it is in the cache.
 * A team goes breadth first until each thread has blocks of its own. */
static void transform_blocks(level at, thread_team *team, size_t blocks)
{
    size_t tasks = team_tasks(team, blocks * fft_bytes(at.block_log));
    unsigned layers_left = at.block_log - leaf_log(at.backend);
    if (!layers_left || (blocks > 1 && blocks >= tasks)) {
        team_run(team, blocks, transform_block, &at);
        return;
    }
    at.radix_log = (unsigned)smaller(layers_left, layers_left == MAX_RADIX_LOG + 1 ? 2 : MAX_RADIX_LOG);
    at.slices_log = floor_log2(2 * ceil_div(tasks, blocks) - 1);
    at.way = FORWARD;
    if (!at.values)
        team_run(team, blocks << at.slices_log, layers_slice, &at);

    level below = at;
    below.block_log -= at.radix_log;
    transform_blocks(below, team, blocks << at.radix_log);

    at.way = INVERSE;
    if (at.factor)
        team_run(team, blocks << at.slices_log, layers_slice, &at);
}

static void transform_points(const fft *transform, uint64_t *points, const uint64_t *values, const uint64_t *factor)
{
    level top = {.backend = transform->backend, .points = points, .values = values, .factor = factor,
                 .coset = two_to(transform->points_log + COSET_LOG), .block_log = transform->points_log};
    transform_blocks(top, transform->team, 1);
}

static void transform_polynomial(const fft *transform, uint64_t *points, const uint8_t *polynomial, size_t len,
                                 const uint64_t *factor)
{
    load_and_convert(transform, polynomial, len);
    encode_or_decode(transform, points, FORWARD, len, 0);
    transform_points(transform, points, NULL, factor);
}

void fft_evaluate(const fft *transform, uint64_t *points, const uint8_t *polynomial, size_t len)
{
    transform_polynomial(transform, points, polynomial, len, NULL);
}

/* s(L), for a transform of 2^L bits, is the sum of x^(2^t) over the t whose bits are all set in L. */
static void add_excess_times_s(const fft *transform, const uint8_t *excess, size_t len)
{
    unsigned bits_log = transform->points_log + ROWS_LOG;
    for (unsigned t = 0; t < bits_log; t++)
        if ((t & bits_log) == t)
            bulk_xor_bits(transform->backend, transform->team,
                          single_run(transform->bits, two_to(t), excess, 0, 8 * len));
    bulk_xor(transform->backend, transform->team, transform->bits + two_to(bits_log - 3), excess, NULL, len);
}

/* A product that is too long is g + excess·s(L), where g fits. s(L) is constant on the points, so
 * the excess comes out of the values for the price of its encoding alone. */
static void recover_product(const fft *transform, uint64_t *points, size_t product_len, const uint8_t *excess)
{
    size_t used = smaller(round_up(product_len, PAGE_BYTES), fft_bytes(transform->points_log));
    size_t excess_len = product_len - smaller(product_len, used);

    if (excess_len)
        load_and_convert(transform, excess, excess_len);
    encode_or_decode(transform, points, INVERSE, used, excess_len);
    convert_basis(transform->backend, transform->team, transform->bits, used, transform->points_log, INVERSE);
    if (excess_len)
        add_excess_times_s(transform, excess, excess_len);
}

void fft_multiply(const fft *transform, uint64_t *points, const uint8_t *x, size_t x_len,
                  const uint64_t *factor, size_t product_len, const uint8_t *excess)
{
    transform_polynomial(transform, points, x, x_len, factor);
    recover_product(transform, points, product_len, excess);
}

void fft_multiply_values(const fft *transform, uint64_t *points, const uint64_t *values, const uint64_t *factor,
                         size_t product_len, const uint8_t *excess)
{
    transform_points(transform, points, values, factor);
    recover_product(transform, points, product_len, excess);
}
