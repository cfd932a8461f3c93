#define _GNU_SOURCE
#include "workspace.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "bulk.h"

/* AddressSanitizer knows nothing of mappings, so it is told which bytes of one are in use. */
#ifdef ESE_SANITIZED
#include <sanitizer/asan_interface.h>
#define GUARD_BYTES 4096
#else
#define ASAN_POISON_MEMORY_REGION(start, len) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, len) ((void)0)
#define GUARD_BYTES 0
#endif

/* Fresh pages cost about as much as a stage of the transform, so a few mappings are kept, wiped. */
#define KEPT_MAPPINGS 4
#define MOST_KEPT_BYTES ((size_t)64 << 20)

/* Stored in the cache line before the space. */
typedef struct {
    void *start;
    size_t mapped, capacity;
} mapping;

static _Atomic(uint8_t *) kept[KEPT_MAPPINGS];

static mapping *mapping_of(uint8_t *space) { return (mapping *)(space - CACHE_LINE); }

static void unmap(uint8_t *space)
{
    ASAN_UNPOISON_MEMORY_REGION(mapping_of(space)->start, mapping_of(space)->mapped);
    munmap(mapping_of(space)->start, mapping_of(space)->mapped);
}

static uint8_t *map(size_t bytes)
{
    size_t unit = bytes < HUGE_PAGE_BYTES / 4 ? 4096 : HUGE_PAGE_BYTES;
    size_t capacity = round_up(bytes, unit), mapped = capacity + unit + GUARD_BYTES;
    void *start = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    uint8_t *space = (uint8_t *)round_up((uintptr_t)start + CACHE_LINE, unit);
    ese_advise_huge_pages(space, capacity);
    *mapping_of(space) = (mapping){start, mapped, capacity};
    ASAN_POISON_MEMORY_REGION(space, capacity + GUARD_BYTES);
    return space;
}

static void keep_or_unmap(uint8_t *space)
{
    size_t capacity = mapping_of(space)->capacity;
    if (capacity <= MOST_KEPT_BYTES) {
        /* One slot for each eightfold range of sizes. */
        size_t slot = smaller(floor_log2(MOST_KEPT_BYTES / capacity) / 3, KEPT_MAPPINGS - 1);
        space = atomic_exchange(&kept[slot], space);
    }
    if (space)
        unmap(space);
}

static uint8_t *reuse_or_map(size_t bytes)
{
    for (size_t slot = KEPT_MAPPINGS; slot-- > 0;) {
        uint8_t *space = atomic_exchange(&kept[slot], NULL);
        if (space && mapping_of(space)->capacity >= bytes)
            return space;
        if (space)
            keep_or_unmap(space);
    }
    return map(larger(bytes, 1));
}

uint8_t *workspace_take(size_t bytes)
{
    uint8_t *space = reuse_or_map(bytes);
    if (space) {
        ASAN_POISON_MEMORY_REGION(mapping_of(space), CACHE_LINE);
        ASAN_UNPOISON_MEMORY_REGION(space, bytes);
    }
    return space;
}

void workspace_return(thread_team *team, uint8_t *space, size_t bytes)
{
    if (!space)
        return;
    bulk_zero(team, space, bytes);
    ASAN_POISON_MEMORY_REGION(space, bytes);
    ASAN_UNPOISON_MEMORY_REGION(mapping_of(space), CACHE_LINE);
    keep_or_unmap(space);
}
