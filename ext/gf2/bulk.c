#include "bulk.h"

typedef struct {
    const ese_backend *backend;
    uint8_t *out;
    const uint8_t *a, *b;
    size_t len, slice;
} xor_job;

static void xor_slice(void *context, size_t index)
{
    const xor_job *job = context;
    size_t at = index * job->slice, len = smaller(job->slice, job->len - at);
    if (job->b)
        job->backend->xor_bytes(job->out + at, job->a + at, job->b + at, len);
    else if (job->a)
        job->backend->copy_bytes(job->out + at, job->a + at, len);
    else
        ese_wipe(job->out + at, len);
}

void bulk_xor(const ese_backend *backend, thread_team *team, uint8_t *out, const uint8_t *a, const uint8_t *b,
              size_t len)
{
    if (!len)
        return;
    xor_job job = {backend, out, a, b, len, round_up(ceil_div(len, team_tasks(team, len)), CACHE_LINE)};
    team_run(team, ceil_div(len, job.slice), xor_slice, &job);
}

void bulk_zero(thread_team *team, uint8_t *out, size_t len) { bulk_xor(NULL, team, out, NULL, NULL, len); }

void ese_xor(const ese_backend *backend, uint8_t *out, const uint8_t *a, const uint8_t *b, size_t len)
{
    backend->xor_bytes(out, a, b, len);
}

typedef struct {
    const ese_backend *backend;
    bit_run run;
    size_t slices; /* of each repeat */
} bits_job;

/* Slices meet on byte borders of the target, so no two threads write one byte. */
static size_t slice_start(const bits_job *job, size_t slice)
{
    if (slice == 0 || slice == job->slices)
        return slice ? job->run.bits : 0;
    return round_up(job->run.to_bit + job->run.bits / job->slices * slice, 8 * CACHE_LINE) - job->run.to_bit;
}

static void bits_slice(void *context, size_t index)
{
    const bits_job *job = context;
    const bit_run *run = &job->run;
    size_t slice = index % job->slices, first = slice_start(job, slice);
    size_t offset = 8 * run->period * (index / job->slices) + first, from_bit = run->from_bit + offset;
    if (from_bit < run->end_bit)
        job->backend->xor_bits(run->to, run->to_bit + offset, run->from, from_bit,
                               smaller(slice_start(job, slice + 1) - first, run->end_bit - from_bit));
}

void bulk_xor_bits(const ese_backend *backend, thread_team *team, bit_run run)
{
    if (run.from_bit >= run.end_bit)
        return;
    run.bits = smaller(run.bits, run.end_bit - run.from_bit);
    size_t tasks = team_tasks(team, run.bits / 8 * run.repeats);
    bits_job job = {backend, run, tasks > 1 ? ceil_div(tasks, run.repeats) : 1};
    team_run(tasks > 1 ? team : NULL, job.slices * run.repeats, bits_slice, &job);
}
