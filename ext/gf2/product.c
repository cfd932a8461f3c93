#include "product.h"

#include "fft.h"
#include "key_terms.h"
#include "workspace.h"

#define SMALL_SPACE_BYTES 4096

typedef struct {
    const ese_backend *backend;
    plan plan;
    destination to;
    const uint8_t *x;
    size_t x_len, key_len;
    uint8_t *space;
    thread_team *team; /* for one block, so NULL when there are several spans */
    const encoding *matrices;
    const uint8_t *excess;
} product;

/* Writes `source` to the bytes [from, end) of the result. With `again`, it is XORed into what an earlier
 * block wrote there. */
static void put(const product *job, const uint8_t *source, size_t from, size_t end, bool again)
{
    const destination *to = &job->to;
    size_t border = larger(from, smaller(end, to->low_len));
    if (from < border) {
        const uint8_t *addend = again ? to->low : to->addend;
        bulk_xor(job->backend, job->team, to->low + from, source, addend ? addend + from : NULL, border - from);
    }
    if (border < end) {
        uint8_t *high = to->high + (border - to->low_len);
        bulk_xor(job->backend, job->team, high, source + (border - from), again ? high : NULL, end - border);
    }
}

static uint8_t *span_space(const product *job, size_t span)
{
    return job->space + job->plan.key_space + span * (job->plan.product_space + job->plan.scratch_space);
}

static size_t span_start(const product *job, size_t span)
{
    return span == job->plan.spans ? job->x_len : job->plan.blocks * span / job->plan.spans * job->plan.block_len;
}

static void prepare_key(const product *job, thread_team *team, const uint8_t *key)
{
    uint64_t *prepared = (uint64_t *)job->space;
    if (job->plan.method == ESE_SCHOOLBOOK) {
        schoolbook_terms(prepared, key, job->key_len);
    } else if (job->plan.method == ESE_KARATSUBA) {
        karatsuba_terms(prepared, key, job->key_len, &job->plan.shape);
    } else {
        fft transform = {job->backend, team, job->plan.points_log, job->matrices, span_space(job, 0)};
        fft_evaluate(&transform, prepared, key, job->key_len);
    }
}

static void multiply_block(const product *job, const block *part)
{
    const uint64_t *prepared = (const uint64_t *)job->space;
    if (job->plan.method == ESE_SCHOOLBOOK) {
        job->backend->schoolbook(part, prepared, ceil_div(job->key_len, 8));
    } else if (job->plan.method == ESE_KARATSUBA) {
        job->backend->karatsuba(part, prepared, &job->plan.shape);
    } else {
        fft transform = {job->backend, job->team, job->plan.points_log, job->matrices, part->product};
        fft_multiply(&transform, (uint64_t *)part->scratch, part->x, part->x_len, prepared,
                     part->x_len + job->key_len, job->excess);
    }
}

static void multiply_span(void *context, size_t span)
{
    const product *job = context;
    size_t start = span_start(job, span), end = span_start(job, span + 1), filled = start;
    size_t owned_end = end == job->x_len ? SIZE_MAX : end;
    block part = {.product = span_space(job, span)};
    part.scratch = part.product + job->plan.product_space;

    for (size_t at = start; at < end; at += part.x_len) {
        part.x = job->x + at;
        part.x_len = job->x_len - at <= job->plan.block_len + job->plan.excess_len ? job->x_len - at
                                                                                  : job->plan.block_len;
        part.copied_to = (uintptr_t)job->to.low + at;
        part.first = at == start, part.last = at + part.x_len == end;
        multiply_block(job, &part);

        bool carried = job->plan.method == ESE_KARATSUBA && !part.last;
        size_t reach = smaller(at + part.x_len + (carried ? 0 : job->key_len), owned_end);
        put(job, part.product, at, filled, true);
        put(job, part.product + (filled - at), filled, reach, false);
        filled = reach;
    }
}

/* The top of a span's last product lies in the next span, so it waited in the work space. */
static void join_spans(const product *job)
{
    for (size_t span = 1; span < job->plan.spans; span++) {
        size_t seam = span_start(job, span);
        put(job, span_space(job, span - 1) + job->plan.block_len, seam, seam + job->key_len, true);
    }
}

static void run(product *job, thread_team *team, const uint8_t *key)
{
    prepare_key(job, team, key);
    job->team = job->plan.spans == 1 ? team : NULL;
    team_run(team, job->plan.spans, multiply_span, job);
    job->team = team;
    join_spans(job);
}

static int run_in_work_space(product *job, const uint8_t *key)
{
    size_t bytes = job->plan.key_space + job->plan.spans * (job->plan.product_space + job->plan.scratch_space);
    if (bytes <= SMALL_SPACE_BYTES && job->plan.method == ESE_SCHOOLBOOK) {
        _Alignas(CACHE_LINE) uint8_t space[SMALL_SPACE_BYTES];
        job->space = space;
        run(job, NULL, key);
        ese_wipe(space, bytes);
        wipe_stack(SCHOOLBOOK_STACK_BYTES);
        return 0;
    }
    if (job->plan.method == ESE_FFT && !(job->matrices = cantor_encoding(job->plan.points_log)))
        return -1;
    if (!(job->space = workspace_take(bytes)))
        return -1;
    thread_team *team = team_start(job->plan.threads);
    run(job, team, key);
    workspace_return(team, job->space, bytes);
    team_stop(team);
    wipe_stack(job->plan.method == ESE_FFT ? TRANSFORM_STACK_BYTES : KARATSUBA_STACK_BYTES);
    return 0;
}

int multiply_into(const ese_options *options, destination to, const uint8_t *x, size_t x_len, const uint8_t *key,
                  size_t key_len)
{
    if (x_len < key_len)
        return multiply_into(options, to, key, key_len, x, x_len);
    product job = {.backend = options->backend, .to = to, .x = x, .x_len = x_len, .key_len = key_len};
    job.plan = plan_product(options, x_len, key_len);

    size_t excess_len = job.plan.excess_len;
    if (!excess_len)
        return run_in_work_space(&job, key);

    /* The top bytes of a product depend on as many top bytes of each operand, and no others. */
    ese_options any_method = {options->backend, options->threads, ESE_AUTO};
    uint8_t *top = workspace_take(2 * excess_len);
    if (!top)
        return -1;
    job.excess = top + excess_len;
    bool failed = ese_multiply(&any_method, top, x + x_len - excess_len, excess_len, key + key_len - excess_len,
                               excess_len) ||
                  run_in_work_space(&job, key);
    workspace_return(NULL, top, 2 * excess_len);
    return -failed;
}

int ese_multiply(const ese_options *options, uint8_t *out, const uint8_t *a, size_t a_len, const uint8_t *b,
                 size_t b_len)
{
    if (!a_len || !b_len) {
        bulk_zero(NULL, out, a_len + b_len);
        return 0;
    }
    return multiply_into(options, (destination){out, NULL, a_len + b_len, NULL}, a, a_len, b, b_len);
}
