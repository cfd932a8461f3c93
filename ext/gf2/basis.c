#include "basis.h"

/* Divides each block of 2^block_log bits by x^(half of that) + x^(2^shift_log), leaving the quotient
 * above the remainder. A step on blocks of one page stands for the page's whole conversion. */
typedef struct {
    uint8_t block_log, shift_log;
} step;

typedef struct {
    const ese_backend *backend;
    uint8_t *bits;
    size_t used;
    unsigned points_log;
    direction way;
    step steps[96];
    size_t step_count;
} conversion;

static void list_steps(conversion *job, unsigned low, unsigned high)
{
    if (high == PAGE_LOG) {
        job->steps[job->step_count++] = (step){PAGE_LOG, 0};
    } else if (high - low > 1 && !encoding_converts(job->points_log, low)) {
        unsigned split = conversion_split(low, high);
        for (unsigned half_log = high; half_log-- > split;)
            job->steps[job->step_count++] = (step){(uint8_t)(half_log + 1), (uint8_t)(half_log - split + low)};
        list_steps(job, low, split);
        list_steps(job, split, high);
    }
}

static step step_at(const conversion *job, size_t index)
{
    return job->steps[job->way == FORWARD ? index : job->step_count - 1 - index];
}

static void divide(const conversion *job, thread_team *team, step by, size_t offset, size_t blocks)
{
    size_t half = two_to(by.block_log - 1u), shift = two_to(by.shift_log), end = 8 * (job->used - offset);
    uint8_t *bits = job->bits + offset;
    bit_run runs[2] = {
        {bits, half, bits, 2 * half - shift, shift, half / 4, blocks, end},
        {bits, shift, bits, half, half - shift, half / 4, blocks, end},
    };
    bulk_xor_bits(job->backend, team, runs[job->way == INVERSE]);
    bulk_xor_bits(job->backend, team, runs[job->way == FORWARD]);
}

/* The steps [first, end) on each block of 2^block_log bits from `offset` on. */
typedef struct {
    const conversion *job;
    size_t first, end, offset;
    unsigned block_log;
} step_range;

static void convert_block(void *context, size_t index);

/* Steps on blocks above 2^part_log bits run here. Each run of smaller ones finishes one part before
 * it starts the next, so it works in the cache, or on a thread of its own. */
static void convert_by_parts(step_range whole, thread_team *team, unsigned part_log)
{
    const conversion *job = whole.job;
    size_t used = smaller(job->used - whole.offset, two_to(whole.block_log - 3));
    for (size_t first = whole.first, end; first < whole.end; first = end) {
        step next = step_at(job, first);
        end = first + 1;
        if (next.block_log > part_log) {
            divide(job, team, next, whole.offset, ceil_div(used, two_to(next.block_log - 3u)));
            continue;
        }
        while (end < whole.end && step_at(job, end).block_log <= part_log)
            end++;
        step_range parts = {job, first, end, whole.offset, part_log};
        team_run(team, ceil_div(used, two_to(part_log - 3)), convert_block, &parts);
    }
}

static void convert_block(void *context, size_t index)
{
    step_range part = *(const step_range *)context;
    part.offset += index << (part.block_log - 3);
    if (part.block_log == PAGE_LOG)
        part.job->backend->convert_page(part.job->bits + part.offset, part.job->way);
    else
        convert_by_parts(part, NULL, part.block_log - 1);
}

void convert_basis(const ese_backend *backend, thread_team *team, uint8_t *bits, size_t used, unsigned points_log,
                   direction way)
{
    conversion job = {.backend = backend, .bits = bits, .used = used, .points_log = points_log, .way = way};
    list_steps(&job, 0, points_log + ROWS_LOG);
    step_range whole = {&job, 0, job.step_count, 0, points_log + ROWS_LOG};
    convert_by_parts(whole, team, floor_log2(8 * used / team_tasks(team, used)));
}
