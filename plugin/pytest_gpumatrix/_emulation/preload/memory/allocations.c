/* Keeps each allocation with its size, and refuses what the card could not hold. */
#include "memory.h"

static struct table allocations;

int reserve(int card, uint64_t bytes) {
    if (charge(card, bytes)) return SUCCESS;
    count_no_memory(bytes);
    return OUT_OF_MEMORY;
}

/* Follows `reserve`, with the driver's answer. */
int settle(int status, int card, uint64_t bytes) {
    if (status == SUCCESS) raise_peak(card);
    else refund(card, bytes);
    if (status == OUT_OF_MEMORY && profile()->memory)
        NOTE(DOUBT, "", "the real GPU ran out of memory where the card would have had room");
    else if (status == OUT_OF_MEMORY) count_no_memory(bytes);
    return status;
}

void release_allocation(struct allocation *allocation) {
    if (allocation) refund(allocation->card, allocation->bytes);
    free(allocation);
}

struct allocation *take_allocation(word address) { return table_take(&allocations, address); }
void put_back_allocation(struct allocation *allocation) {
    table_put(&allocations, allocation->address, allocation);
}

struct allocation *remember_allocation(word address, int card, uint64_t bytes) {
    struct allocation *allocation = zeroed(sizeof *allocation);
    *allocation = (struct allocation){.address = address, .card = card, .bytes = bytes};
    DRIVER(cuCtxGetCurrent, (word)&allocation->context);
    release_allocation(take_allocation(address)); /* the driver freed it by a route that is not seen */
    table_put(&allocations, address, allocation);
    return allocation;
}

int allocate_counted(struct call *call, const word *address, uint64_t bytes) {
    int card = current_card(), status = reserve(card, bytes);
    if (status == SUCCESS) status = settle(forward(call), card, bytes);
    if (status == SUCCESS) remember_allocation(*address, card, bytes);
    return status;
}

static bool release_if_of(void *value, word context) {
    struct allocation *allocation = value;
    if (allocation->context != context) return false;
    release_allocation(allocation);
    return true;
}

void release_context(word context) { table_drop_if(&allocations, release_if_of, context); }
