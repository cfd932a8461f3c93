/* Calls of the kernels, for the programs in this folder. */
#pragma once

#include <stdio.h>

#include "gf2/gf2.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef enum { MULTIPLY, REDUCE, PUBLIC_STRING, SMALL_BIAS, ONE_TIME_PAD } operation;

typedef struct {
    const char *name;
    operation operation;
    ese_method method;
    size_t data_len, key_len, degree;
} kernel_case;

/* Each method on one thread, and each way in which threads share work. A NULL name ends a list. */
extern const kernel_case serial_cases[], threaded_cases[];

typedef struct {
    const kernel_case *of;
    uint8_t *secrets; /* the data, then the key */
    uint8_t *public_string, *out;
    size_t secrets_len, out_len;
} call;

/* The operands are the same each time. */
call prepare_call(const kernel_case *of);
int run_call(const call *prepared, const ese_backend *backend, unsigned threads);
void free_call(call *prepared);

void fill_with_noise(uint8_t *bytes, size_t len, uint64_t *state);
uint64_t digest(const uint8_t *bytes, size_t len);
void require(bool holds, const char *name, const char *complaint);
