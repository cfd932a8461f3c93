/* An adaptive rANS coder, as docs/format.md specifies it.
 *
 * One call both writes and reads a symbol, so each model is written once and the two directions
 * cannot drift apart. Any input decodes to some symbols; running out of it only sets `failed`.
 */
#pragma once

#include <stdlib.h>

#include "../common.h"

enum { RANS_BITS = 15, RANS_TOTAL = 1 << RANS_BITS, RANS_STATES = 4, RANS_BATCH = 1 << 18 };
enum { MAX_SYMBOLS = 96, NUMBER_CONTEXTS = 1 + 8 * 18, BYTE_CONTEXTS = 17 };
#define RANS_FLOOR (1ull << 31)

typedef struct {
    uint8_t *at, *end;
    uint32_t *pending; /* a batch of intervals, since rANS writes backwards */
    size_t count;      /* symbols so far in this batch */
    uint64_t states[RANS_STATES]; /* the next symbol's first */
    bool reading, failed;
} rans;

/* All zeros is a context that has not been used. */
typedef struct {
    int16_t until_refresh;
    int16_t cells[]; /* -1, then each symbol's last slot, then each symbol's count */
} rans_context;

typedef struct {
    char *contexts;
    unsigned symbols;
} rans_model;

bool rans_start_writing(rans *coder, uint8_t *out, size_t room);
void rans_start_reading(rans *coder, const uint8_t *in, size_t size);
/* Writes the pending batch and fails unless it reads back, or starts to read the next one. */
rans rans_next_batch(rans coder);
void rans_refresh(rans_context *context, unsigned symbols, const uint32_t *prior);

/* These take a model of 16 symbols, and use NUMBER_CONTEXTS, BYTE_CONTEXTS and one context. */
uint32_t rans_number(rans *coder, rans_model model, size_t context, uint32_t value);
uint8_t rans_byte(rans *coder, rans_model model, size_t context, uint8_t value);
unsigned rans_nibble(rans *coder, rans_model model, size_t context, unsigned value);

/* A copy for a hot loop: no store can alias it, and its direction is known when compiling. */
INLINE rans rans_in_registers(const rans *coder, bool reading) {
    rans copy = *coder;
    copy.reading = reading;
    return copy;
}

INLINE unsigned rans_width(unsigned symbols) { return (symbols + 7) & ~7u; }
INLINE size_t rans_stride(unsigned symbols) { return 4 + 4 * rans_width(symbols); }

INLINE rans_model rans_new_model(size_t contexts, unsigned symbols) {
    return (rans_model){calloc(contexts, rans_stride(symbols)), symbols};
}

INLINE uint32_t rans_read_word(rans *coder) {
    const uint8_t *at = coder->at;
    if (coder->end - at < 4) {
        coder->failed = true;
        return 0;
    }
    coder->at += 4;
    return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

INLINE unsigned rans_slot(const rans *coder) { return coder->states[0] % RANS_TOTAL; }

INLINE void rans_consume(rans *coder, unsigned start, unsigned size) {
    uint64_t *states = coder->states, state = size * (states[0] >> RANS_BITS) + (rans_slot(coder) - start);
    if (state < RANS_FLOOR) state = state << 32 | rans_read_word(coder);
    states[0] = states[1], states[1] = states[2], states[2] = states[3], states[3] = state;
}

/* Counts the symbols that end before the slot, eight at a time and with no branch to mispredict. */
INLINE unsigned rans_find(const int16_t *last, unsigned symbols, int16_t slot) {
    typedef int16_t eight __attribute__((vector_size(16)));
    if (symbols == 4) return (last[0] < slot) + (last[1] < slot) + (last[2] < slot);
    eight before = {0}, some;
    for (unsigned i = 0; i < symbols; i += 8) {
        memcpy(&some, last + i, sizeof some);
        before -= some < slot;
    }
    uint64_t halves[2];
    memcpy(halves, &before, sizeof halves);
    return (halves[0] + halves[1]) * 0x0001000100010001u >> 48;
}

INLINE rans_context *rans_context_at(rans_model model, size_t index) {
    return (rans_context *)(model.contexts + index * rans_stride(model.symbols));
}

INLINE void rans_count(rans_context *context, unsigned symbols, unsigned symbol) {
    context->cells[1 + rans_width(symbols) + symbol]++;
}

INLINE void rans_make_room(rans *coder) {
    if (__builtin_expect(coder->count == RANS_BATCH, 0)) {
        rans next = rans_next_batch(*coder);
        *coder = rans_in_registers(&next, coder->reading);
    }
}

INLINE void rans_interval(rans *coder, unsigned start, unsigned size) {
    if (coder->reading)
        rans_consume(coder, start, size);
    else
        coder->pending[coder->count] = size << 16 | start;
    coder->count++;
}

/* Writes `symbol`, or ignores it and reads one. `prior` is NULL, or counts that a new context starts from. */
INLINE unsigned rans_symbol(rans *coder, rans_context *context, unsigned symbols, const uint32_t *prior,
                            unsigned symbol) {
    if (__builtin_expect(!context->until_refresh, 0)) rans_refresh(context, symbols, prior);
    rans_make_room(coder);
    int16_t *last = context->cells + 1;
    if (coder->reading) symbol = rans_find(last, symbols, rans_slot(coder));
    rans_interval(coder, context->cells[symbol] + 1, last[symbol] - context->cells[symbol]);
    context->until_refresh--;
    return symbol;
}

/* The same for a value whose bits are all equally likely. */
INLINE unsigned rans_plain(rans *coder, unsigned bits, unsigned value) {
    rans_make_room(coder);
    if (coder->reading) value = rans_slot(coder) >> (RANS_BITS - bits);
    rans_interval(coder, value << (RANS_BITS - bits), RANS_TOTAL >> bits);
    return value;
}
