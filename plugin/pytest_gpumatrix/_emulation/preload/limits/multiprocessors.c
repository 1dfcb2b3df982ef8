/* How many blocks the card holds at once, which limits a cooperative launch. */
#include "limits.h"

enum { STATIC_SHARED_BYTES = 1 };

/* Never more than the real chip has: a kernel that waits for blocks that have no place would hang it. */
int card_multiprocessors(void) {
    int real = real_attribute(MULTIPROCESSORS), cards = profile()->multiprocessors;
    return cards && cards < real ? cards : real;
}

/* The driver keeps this much for each block, from Ampere on. */
int reserved_shared_memory(void) { return profile()->capability >= 80 ? 1024 : 0; }

static uint64_t least(uint64_t one, uint64_t other) { return one < other ? one : other; }

static int limited(int blocks, word handle, unsigned threads, uint64_t dynamic_shared) {
    int fixed = kernel_attribute(kernel_of(handle), handle, STATIC_SHARED_BYTES);
    uint64_t shared = dynamic_shared + (fixed > 0 ? fixed : 0) + reserved_shared_memory();
    uint64_t by_threads = threads ? profile()->threads / threads : INT32_MAX;
    uint64_t by_shared = shared ? profile()->shared_multiprocessor / shared : INT32_MAX;
    return least(least(blocks, profile()->blocks), least(by_threads, by_shared));
}

static int occupancy(struct call *call) { /* (int *blocks, function, threads, dynamic shared bytes) */
    int status = forward(call), *blocks = (int *)call->argument[0];
    if (status == SUCCESS && profile()->threads && sees_profile(call))
        *blocks = limited(*blocks, call->argument[1], call->argument[2], call->argument[3]) ?: *blocks > 0;
    return status;
}
REPLACE(cuOccupancyMaxActiveBlocksPerMultiprocessor, occupancy)
REPLACE(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, occupancy)

int check_cooperative(struct call *call, word handle, const struct shape *shape) {
    if (!profile()->threads || !sees_profile(call)) return SUCCESS;
    unsigned threads = shape->block[0] * shape->block[1] * shape->block[2];
    uint64_t blocks = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
    int each = INT32_MAX;
    DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, (word)&each, handle, threads, shape->shared);
    each = limited(each, handle, threads, shape->shared);
    uint64_t room = (uint64_t)each * (profile()->multiprocessors ?: card_multiprocessors());
    if (blocks > room) {
        NOTE(REFUSED, calling_library(call)->name,
             "a cooperative launch has %lu blocks, and the card holds %lu at once", blocks, room);
        return COOPERATIVE_LAUNCH_TOO_LARGE;
    }
    if (blocks <= (uint64_t)each * card_multiprocessors()) return SUCCESS;
    NOTE(DOUBT, "", "a cooperative launch fits on the card, but the real GPU has fewer multiprocessors");
    return NOT_SUPPORTED;
}
