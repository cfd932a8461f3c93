/* Chooses among the back ends at run time. */
#include "backend.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

extern const ese_backend ese_avx512, ese_avx2, ese_pclmul, ese_neon, ese_portable;

#ifdef ESE_SIMDE
#define HAS(feature) true
#else
/* This also checks that the system saves the wide registers. */
#define HAS(feature) __builtin_cpu_supports(feature)
#endif

const ese_backend *ese_backend_at(size_t rank)
{
    const ese_backend *usable[4];
    size_t count = 0;
#if defined(__x86_64__)
    if (HAS("avx2") && HAS("pclmul")) {
        if (HAS("vpclmulqdq") && HAS("avx512f") && HAS("avx512bw") && HAS("avx512vl") && HAS("gfni"))
            usable[count++] = &ese_avx512;
        if (HAS("vpclmulqdq"))
            usable[count++] = &ese_avx2;
        usable[count++] = &ese_pclmul;
    }
#elif defined(__aarch64__) && defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_PMULL)
        usable[count++] = &ese_neon;
#elif defined(__aarch64__) && defined(__APPLE__)
    usable[count++] = &ese_neon;
#endif
    usable[count++] = &ese_portable;
    return rank < count ? usable[rank] : NULL;
}

const ese_backend *ese_backend_named(const char *name)
{
    const ese_backend *backend;
    for (size_t rank = 0; (backend = ese_backend_at(rank)); rank++)
        if (strcmp(backend->name, name) == 0)
            break;
    return backend;
}

const char *ese_backend_name(const ese_backend *backend) { return backend->name; }
