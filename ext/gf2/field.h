/* Arithmetic modulo the pentanomials of Banegas, Custódio and Panario. */
#pragma once

#include "bulk.h"

/* Leaves p mod f in p's first ⌈degree/8⌉ bytes. p is no shorter than that. */
void reduce_in_place(const ese_backend *backend, thread_team *team, ese_modulus f, uint8_t *p, size_t p_len);

INLINE void clear_above_degree(ese_modulus f, uint8_t *element)
{
    element[(modulus_degree(f) - 1) / 8] &= (uint8_t)(0xff >> -modulus_degree(f) % 8);
}
