#include "rans.h"

enum { COUNT_WEIGHT = 256, FLAT_WEIGHT = 32, PRIOR_WEIGHT = 24 * COUNT_WEIGHT };
enum { HALVE_ABOVE = 8192, LONGEST_WAIT = 512 };

bool rans_start_writing(rans *coder, uint8_t *out, size_t room) {
    *coder = (rans){.at = out, .end = out + room, .pending = malloc(2 * RANS_BATCH * sizeof(uint32_t))};
    return coder->pending;
}

void rans_start_reading(rans *coder, const uint8_t *in, size_t size) {
    *coder = (rans){.at = (uint8_t *)in, .end = (uint8_t *)in + size, .count = RANS_BATCH, .reading = true};
}

static void write_word(rans *coder, uint32_t word) {
    if (coder->end - coder->at < 4) {
        coder->failed = true;
        return;
    }
    memcpy(coder->at, (uint8_t[]){word, word >> 8, word >> 16, word >> 24}, 4);
    coder->at += 4;
}

static void write_batch(rans *coder) {
    uint64_t states[RANS_STATES] = {RANS_FLOOR, RANS_FLOOR, RANS_FLOOR, RANS_FLOOR};
    uint32_t *pending = coder->pending, *end = pending + 2 * RANS_BATCH, *words = end;
    for (size_t i = coder->count; i--;) {
        uint64_t state = states[3], size = pending[i] >> 16, start = pending[i] & 0xffff;
        if (__builtin_expect(state >= size << (63 - RANS_BITS), 0)) {
            *--words = state;
            state >>= 32;
        }
        state += state / size * (RANS_TOTAL - size) + start;
        states[3] = states[2], states[2] = states[1], states[1] = states[0], states[0] = state;
    }
    for (int i = 0; i < RANS_STATES; i++) {
        write_word(coder, states[i]);
        write_word(coder, states[i] >> 32);
    }
    while (words < end) write_word(coder, *words++);
}

INLINE void read_states(rans *coder) {
    for (int i = 0; i < RANS_STATES; i++) {
        uint64_t low = rans_read_word(coder);
        coder->states[i] = (uint64_t)rans_read_word(coder) << 32 | low;
    }
}

/* Whether a reader finds each pending interval in what was written from `start`, and then stands at its end.
 * It has the writer's model so long as it has had the writer's symbols, so by induction it gets them all. */
static bool reads_back(const rans *writer, uint8_t *start) {
    rans reader = {.at = start, .end = writer->at};
    read_states(&reader);
#pragma GCC unroll 4
    for (size_t i = 0; i < writer->count; i++) {
        unsigned size = writer->pending[i] >> 16, first = writer->pending[i] & 0xffff;
        if (rans_slot(&reader) - first >= size) return false;
        rans_consume(&reader, first, size);
    }
    return !reader.failed && reader.at == reader.end;
}

rans rans_next_batch(rans coder) {
    if (coder.reading) {
        read_states(&coder);
    } else {
        uint8_t *start = coder.at;
        write_batch(&coder);
        coder.failed |= !reads_back(&coder, start);
    }
    coder.count = 0;
    return coder;
}

void rans_refresh(rans_context *context, unsigned symbols, const uint32_t *prior) {
    unsigned width = rans_width(symbols), seen = 0;
    int16_t *last = context->cells + 1, *counts = last + width;
    uint64_t prior_scale = 0, sums[MAX_SYMBOLS], sum = 0;
    if (prior) {
        uint64_t total = 1;
        for (unsigned s = 0; s < symbols; s++) total += prior[s];
        prior_scale = ((uint64_t)PRIOR_WEIGHT << 32) / total;
    }
    for (unsigned s = 0; s < symbols; s++) {
        seen += counts[s];
        sums[s] = sum += counts[s] * COUNT_WEIGHT + (prior ? 1 + (prior[s] * prior_scale >> 32) : FLAT_WEIGHT);
    }
    uint64_t scale = ((uint64_t)(RANS_TOTAL - symbols) << 32) / sum;
    context->cells[0] = -1;
    for (unsigned s = 0; s + 1 < symbols; s++) last[s] = s + (sums[s] * scale >> 32);
    for (unsigned s = symbols - 1; s < width; s++) last[s] = RANS_TOTAL - 1;
    if (seen > HALVE_ABOVE)
        for (unsigned s = 0; s < symbols; s++) counts[s] /= 2;
    context->until_refresh = LEAST((prior ? 4 : 1) + seen / 4, LONGEST_WAIT);
}

inline unsigned rans_nibble(rans *coder, rans_model model, size_t context, unsigned value) {
    rans_context *found = rans_context_at((rans_model){model.contexts, 16}, context);
    value = rans_symbol(coder, found, 16, NULL, value);
    rans_count(found, 16, value);
    return value;
}

uint8_t rans_byte(rans *coder, rans_model model, size_t context, uint8_t value) {
    unsigned high = rans_nibble(coder, model, context, value >> 4);
    return high << 4 | rans_nibble(coder, model, context + 1 + high, value & 15);
}

uint32_t rans_number(rans *coder, rans_model model, size_t context, uint32_t value) {
    unsigned digits = rans_nibble(coder, model, context, value ? (35 - __builtin_clz(value)) / 4 : 0);
    if (digits > 8) {
        coder->failed = true;
        return 0;
    }
    uint32_t number = 0;
    for (unsigned i = 0; i < digits; i++) {
        size_t place = context + 1 + 18 * (digits - 1) + (i == 0 ? 16 : i == 1 ? number : 17);
        number = number << 4 | rans_nibble(coder, model, place, value >> 4 * (digits - 1 - i) & 15);
    }
    return number;
}
