/* What a context-mixing compressor would make of quality scores. Only code lengths are summed, so there is
 * no format to keep. A score is a path of binary choices; each context predicts them, and a mixer weighs that. */
#include <math.h>
#include <stdlib.h>

#include "estimate.h"

enum { INPUTS = 8, CELL_BITS = 18, STRETCHES = 4096, SLOWEST = 255 };

typedef struct {
    uint16_t one, seen; /* the chance of a 1, in 16 bits */
} cell;

typedef struct {
    cell cells[INPUTS][(1 << CELL_BITS) + 256];
    float weights[256][INPUTS], stretch[STRETCHES], trust[SLOWEST + 1];
    int rate[SLOWEST + 1];
    uint8_t rank[256], root, split[256], below[256][2];
    unsigned nodes;
} mixer;

/* Halves the ranks by weight, so that a common score takes few choices. Node 0 is a leaf. */
static uint8_t grow_tree(mixer *m, const size_t *cumulative, unsigned low, unsigned high) {
    if (high - low < 2) return 0;
    unsigned node = ++m->nodes, split = low + 1;
    while (split + 1 < high && cumulative[split] + cumulative[split + 1] < cumulative[low] + cumulative[high])
        split++;
    m->split[node] = split;
    m->below[node][0] = grow_tree(m, cumulative, low, split);
    m->below[node][1] = grow_tree(m, cumulative, split, high);
    return node;
}

static void prepare(mixer *m, const uint8_t *scores, size_t size) {
    size_t counts[256] = {0}, cumulative[257] = {0};
    unsigned ranks = 0;
    for (size_t i = 0; i < size; i++) counts[scores[i]]++;
    for (int byte = 0; byte < 256; byte++) {
        if (!counts[byte] || byte == '\n') continue;
        cumulative[ranks + 1] = cumulative[ranks] + counts[byte];
        m->rank[byte] = ranks++;
    }
    m->root = grow_tree(m, cumulative, 0, ranks);
    for (int i = 0; i < STRETCHES; i++) m->stretch[i] = logf((i + 0.5f) / (STRETCHES - i - 0.5f));
    for (int seen = 0; seen <= SLOWEST; seen++) {
        m->rate[seen] = 32768 / (seen + 1.5f);
        m->trust[seen] = seen / (seen + 3.0f);
    }
    for (int node = 0; node < 256; node++)
        for (int i = 0; i < INPUTS; i++) m->weights[node][i] = 0.2f;
}

/* Returns the probability that the model gave this rank, and updates it. Cells hold a probability minus
 * one half, so that a zeroed cell is a fresh one. */
static double learn(mixer *m, cell *const *rows, unsigned rank, float speed) {
    double chance = 1;
    for (unsigned node = m->root; node;) {
        int bit = rank >= m->split[node];
        float inputs[INPUTS], *weights = m->weights[node], sum = 0;
        for (int i = 0; i < INPUTS; i++) {
            cell *c = rows[i] + node;
            int one = c->one ^ 0x8000;
            inputs[i] = m->stretch[one >> 4] * m->trust[c->seen];
            sum += inputs[i] * weights[i];
            c->one += (65535 * bit - one) * m->rate[c->seen] / 32768;
            c->seen += c->seen < SLOWEST;
        }
        float one = 1 / (1 + expf(sum > 15 ? -15 : sum < -15 ? 15 : -sum)), error = (bit - one) * speed;
        for (int i = 0; i < INPUTS; i++) weights[i] += error * inputs[i];
        chance *= bit ? one : 1 - one;
        node = m->below[node][bit];
    }
    return chance;
}

double ese_quality_bits(const uint8_t *scores, size_t size) {
    mixer *m = calloc(1, sizeof *m);
    if (!m) return -1;
    prepare(m, scores, size);
    double bits = 0, chance = 1;
    uint64_t past = 0, far_past = 0, place = 0, sum = 0, fast = 0, change = 0, best = 0;
    for (size_t at = 0; at < size; at++) {
        if (scores[at] == '\n') {
            past = far_past = place = sum = fast = change = best = 0;
            continue;
        }
        uint64_t first = past & 255, second = past >> 8 & 255, third = past >> 16 & 255, cycle = LEAST(place, 511);
        uint64_t mean = place ? (m->nodes < 8 ? 32 : 2) * sum / place : 0;
        const uint64_t contexts[INPUTS] = {
            past & 0xffff,
            first | (second > third ? second : third) << 8 | LEAST(change / 32, 7) << 16 | (second == third) << 20,
            first | cycle << 8,
            first | fast / 16 << 8,
            mean | LEAST(cycle / 8, 24) << 16,
            best | LEAST(cycle, 160) << 8,
            m->nodes < 8 ? past : past & 0xffffff,
            m->nodes < 8 ? far_past : first | mean << 8,
        };
        cell *rows[INPUTS];
        for (int i = 0; i < INPUTS; i++)
            rows[i] = m->cells[i] + ((contexts[i] + 1) * 0x9e3779b97f4a7c15u >> (64 - CELL_BITS));
        unsigned rank = m->rank[scores[at]];
        chance *= learn(m, rows, rank, 0.002f + 300.0f / (at + 15000));
        if (chance < 1e-100) bits -= log2(chance), chance = 1;

        past = past << 8 | rank;
        far_past = (far_past << 3 | (rank & 7)) & ((1ull << 60) - 1);
        fast = place ? (3 * fast + 16 * rank) / 4 : 16 * rank;
        change = change - change / 16 + (place ? 4 * (rank > first ? rank - first : first - rank) : 0);
        best = rank > best ? rank : best;
        sum += rank;
        place++;
    }
    free(m);
    return bits - log2(chance);
}
