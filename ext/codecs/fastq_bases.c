/* Bases. The context of each is what followed the same eleven bases the last few times.
 * That finds overlapping reads and tolerates sequencing errors. Where little repeats, a base is just two bits. */
#include "fastq_internal.h"

enum { MOST_TABLE_BITS = 22, STATES = 128, PLAIN_GROUP = 7 };

INLINE void code_lanes(rans *shared, bool reading, char *contexts, uint8_t *table, size_t cells,
                       uint8_t *bases, size_t count) {
    /* A state is a leading 1, then the last three bases or fewer; 0 if there are none. */
    uint8_t shifted[STATES];
    for (unsigned state = 0; state < STATES; state++)
        shifted[state] = state < 32 ? (state | !state) << 2 : 64 | (state << 2 & 63);

    rans_model model = {contexts, 4};
    rans coder = rans_in_registers(shared, reading);
    size_t steps = ceil_div(count, LANES);
    uint32_t lanes[LANES] = {0};
    for (size_t step = 0; step < steps && !coder.failed; step++) {
        uint32_t *lane = lanes;
        for (size_t at = step; at < count; at += steps, lane++) {
            uint32_t history = *lane, state = table[history];
            rans_context *context = rans_context_at(model, state);
            unsigned base = rans_symbol(&coder, context, 4, NULL, bases[at]);
            *lane = (history << 2 | base) & (cells - 1);
            __builtin_prefetch(table + *lane, 1);
            table[history] = shifted[state] | base;
            rans_count(context, 4, base);
            if (reading) bases[at] = base;
        }
    }
    *shared = coder;
}

/* Whether enough runs of sixteen bases come twice for the model to be worth its time. */
static bool repeats(const uint8_t *bases, size_t count) {
    uint32_t seen[1 << 14] = {0}, run = 0;
    size_t tried = 0, found = 0;
    for (size_t at = 0; at < count; at++) {
        run = run << 2 | bases[at];
        uint32_t hash = run * 0x9e3779b1u;
        if (__builtin_expect(hash >> 24, 1)) continue;
        tried++;
        found += seen[hash >> 10] == run;
        seen[hash >> 10] = run;
    }
    return 25 * found >= tried;
}

static void code_plainly(rans *shared, uint8_t *bases, size_t count) {
    rans coder = *shared;
    for (size_t at = 0; at < count && !coder.failed; at += PLAIN_GROUP) {
        unsigned size = LEAST(count - at, PLAIN_GROUP), group = 0;
        for (unsigned i = 0; i < size && !coder.reading; i++) group |= bases[at + i] << 2 * i;
        group = rans_plain(&coder, 2 * size, group);
        for (unsigned i = 0; i < size && coder.reading; i++) bases[at + i] = group >> 2 * i & 3;
    }
    *shared = coder;
}

bool fastq_code_bases(rans *coder, uint8_t *bases, size_t count) {
    if (!rans_plain(coder, 1, !coder->reading && repeats(bases, count))) {
        code_plainly(coder, bases, count);
        return true;
    }
    size_t cells = 256;
    while (cells < 1 << MOST_TABLE_BITS && cells < 8 * count) cells *= 4;
    uint8_t *table = aligned_alloc(LEAST(cells, HUGE_PAGE_BYTES), cells);
    rans_model model = rans_new_model(STATES, 4);
    bool enough = table && model.contexts;
    if (enough) {
        ese_advise_huge_pages(table, cells);
        memset(table, 0, cells);
        if (coder->reading)
            code_lanes(coder, true, model.contexts, table, cells, bases, count);
        else
            code_lanes(coder, false, model.contexts, table, cells, bases, count);
    }
    free(table);
    free(model.contexts);
    return enough;
}
