#define _GNU_SOURCE
#include "common.h"

#include <sys/mman.h>

void ese_wipe(void *secret, size_t len)
{
    memset(secret, 0, len);
    __asm__ volatile("" : : "r"(secret) : "memory");
}

NOINLINE void wipe_stack(size_t bytes)
{
    uint8_t frames[bytes];
    ese_wipe(frames, sizeof frames);
}

void ese_advise_huge_pages(void *start, size_t len)
{
#ifdef MADV_HUGEPAGE
    uintptr_t first = round_up((uintptr_t)start, HUGE_PAGE_BYTES);
    uintptr_t end = ((uintptr_t)start + len) & -HUGE_PAGE_BYTES;
    if (first < end)
        madvise((void *)first, end - first, MADV_HUGEPAGE);
#else
    (void)start, (void)len;
#endif
}
