/* Arithmetic in GF(2)[x]. Bit i of byte j is the coefficient of x^(8j+i).
 *
 * No branch and no address depends on an operand's bits, only on lengths.
 * Functions that return int give 0, or -1 if memory ran out. */
#pragma once

#include "../common.h"

/* The shorter operand must fit half of the largest transform. The longer has no limit. */
#define ESE_MAX_OPERAND_BYTES ((size_t)1 << 33)
#define ESE_MAX_THREADS 1024

typedef struct ese_backend ese_backend;

typedef enum { ESE_AUTO, ESE_SCHOOLBOOK, ESE_KARATSUBA, ESE_FFT } ese_method;

typedef struct {
    const ese_backend *backend;
    unsigned threads; /* at most; 0 is ese_core_count() */
    ese_method method;
} ese_options;

/* x^(2b+c) + x^(b+c) + x^b + x^c + 1 */
typedef struct {
    uint64_t b, c;
} ese_modulus;

INLINE size_t modulus_degree(ese_modulus f) { return 2 * f.b + f.c; }

/* The back ends that this processor runs, fastest first, then NULL. */
const ese_backend *ese_backend_at(size_t rank);
const ese_backend *ese_backend_named(const char *name);
const char *ese_backend_name(const ese_backend *backend);

/* The cores that this thread may run on, but no more than the limit. Set that before any other call. */
unsigned ese_core_count(void);
void ese_limit_cores(unsigned limit);

ese_method ese_method_for(const ese_backend *backend, size_t a_len, size_t b_len);

/* out[a_len + b_len] = a·b. out overlaps neither operand. */
int ese_multiply(const ese_options *options, uint8_t *out, const uint8_t *a, size_t a_len,
                 const uint8_t *b, size_t b_len);

/* out[⌈degree/8⌉] = p mod f. */
int ese_reduce(const ese_options *options, ese_modulus f, uint8_t *out, const uint8_t *p, size_t p_len);

/* out[len] = data + the low bytes of (public_string·key mod f), where 8·len ≤ degree.
 * The first `degree` bits of public_string count. out is data itself, or overlaps nothing. */
int ese_public_string(const ese_options *options, ese_modulus f, uint8_t *out, const uint8_t *data,
                      size_t len, const uint8_t *key, size_t key_len, const uint8_t *public_string);

/* out[len] = data + y, y·x, y·x², … mod f, each cut to ⌊degree/8⌋ ≥ 1 bytes. The first `degree` bits of
 * x and y count. out is data itself, or overlaps nothing. */
int ese_small_bias(const ese_options *options, ese_modulus f, uint8_t *out, const uint8_t *data, size_t len,
                   const uint8_t *x, const uint8_t *y);

/* out[len] = a + b. out is an operand itself, or overlaps neither. */
void ese_xor(const ese_backend *backend, uint8_t *out, const uint8_t *a, const uint8_t *b, size_t len);
