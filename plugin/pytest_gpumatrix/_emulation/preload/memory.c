/* Counts device memory on every route that allocates it, and refuses what the card could not hold. */
#include "preload.h"

struct allocation {
    word address, context;
    int card;
    uint64_t bytes;
};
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

static void release(struct allocation *allocation) {
    if (allocation) refund(allocation->card, allocation->bytes);
    free(allocation);
}

void remember_allocation(word address, int card, uint64_t bytes) {
    struct allocation *allocation = zeroed(sizeof *allocation);
    *allocation = (struct allocation){address, 0, card, bytes};
    DRIVER(cuCtxGetCurrent, (word)&allocation->context);
    release(table_take(&allocations, address)); /* the driver freed it by a route that is not seen */
    table_put(&allocations, address, allocation);
}

int allocate_counted(struct call *call, const word *address, uint64_t bytes) {
    int card = current_card(), status = reserve(card, bytes);
    if (status == SUCCESS) status = settle(forward(call), card, bytes);
    if (status == SUCCESS) remember_allocation(*address, card, bytes);
    return status;
}

/* ---- Allocating. Each of these functions takes the place for its result first. ---- */

static int allocate(struct call *call, uint64_t bytes) {
    return allocate_counted(call, (word *)call->argument[0], bytes);
}

static int plain(struct call *call) { return allocate(call, call->argument[1]); }
REPLACE(cuMemAlloc_v2, plain)
REPLACE_WITH_STREAM(cuMemAllocAsync, plain)

static int from_pool(struct call *call) { /* (address, bytes, pool, stream) */
    if (!is_diverted_pool(call->argument[2])) return plain(call);
    return allocate_diverted((word *)call->argument[0], call->argument[1]);
}
REPLACE_WITH_STREAM(cuMemAllocFromPoolAsync, from_pool)

static int pitched(struct call *call) { /* (address, size_t *pitch, width in bytes, height, element size) */
    enum { ROW_ALIGNMENT = 512 };
    uint64_t pitch = (call->argument[2] + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
    return allocate(call, pitch * call->argument[3]);
}
REPLACE(cuMemAllocPitch_v2, pitched)

/* The descriptor is `dimensions` sizes, then a format and a number of channels. */
static uint64_t array_bytes(word descriptor, int dimensions) {
    enum { UINT16 = 0x02, UINT32 = 0x03, INT16 = 0x09, INT32 = 0x0a, HALF = 0x10, FLOAT = 0x20 };
    if (!descriptor) return 0;
    const size_t *sizes = (const size_t *)descriptor;
    const unsigned *after = (const unsigned *)(sizes + dimensions), format = after[0];
    uint64_t bytes = after[1];
    if (format == UINT32 || format == INT32 || format == FLOAT) bytes *= 4;
    if (format == UINT16 || format == INT16 || format == HALF) bytes *= 2;
    for (int i = 0; i < dimensions; i++) bytes *= sizes[i] ?: 1;
    return bytes;
}

static int flat_array(struct call *call) { return allocate(call, array_bytes(call->argument[1], 2)); }
REPLACE(cuArrayCreate_v2, flat_array)

static int deep_array(struct call *call) { return allocate(call, array_bytes(call->argument[1], 3)); }
REPLACE(cuArray3DCreate_v2, deep_array)

static int mipmapped_array(struct call *call) { /* (array, descriptor, levels) */
    uint64_t bytes = array_bytes(call->argument[1], 3);
    return allocate(call, (unsigned)call->argument[2] > 1 ? bytes + bytes / 3 : bytes);
}
REPLACE(cuMipmappedArrayCreate, mipmapped_array)

/* The heap for malloc in kernels. A context has one, kept under a number that no allocation starts at. */
static int set_limit(struct call *call) { /* (limit, bytes) */
    enum { MALLOC_HEAP_SIZE = 2 };
    if ((int)call->argument[0] != MALLOC_HEAP_SIZE) return forward(call);
    word context = 0;
    DRIVER(cuCtxGetCurrent, (word)&context);
    word heap = context | 1;
    release(table_take(&allocations, heap));
    return allocate_counted(call, &heap, call->argument[1]);
}
REPLACE(cuCtxSetLimit, set_limit)

/* ---- Freeing ---- */

/* The record goes first: once the driver has the address back, another thread may be given it. */
static int free_one(struct call *call) { /* (address, perhaps a stream) */
    word address = call->argument[0];
    struct allocation *allocation = table_take(&allocations, address);
    int status = is_diverted(address) ? free_diverted(address) : forward(call);
    if (status == SUCCESS) release(allocation);
    else if (allocation) table_put(&allocations, address, allocation);
    return status;
}
REPLACE(cuMemFree_v2, free_one)
REPLACE_WITH_STREAM(cuMemFreeAsync, free_one)
REPLACE(cuArrayDestroy, free_one)
REPLACE(cuMipmappedArrayDestroy, free_one)

static bool release_if_of(void *value, word context) {
    struct allocation *allocation = value;
    if (allocation->context != context) return false;
    forget_diverted(allocation->address);
    release(allocation);
    return true;
}

static int destroy_context(struct call *call) {
    int status = forward(call);
    if (status == SUCCESS) table_drop_if(&allocations, release_if_of, call->argument[0]);
    return status;
}
REPLACE(cuCtxDestroy_v2, destroy_context)

static struct table primary_contexts; /* by device */

static int retain_primary_context(struct call *call) { /* (context *, device) */
    int status = forward(call);
    if (status == SUCCESS) table_put(&primary_contexts, (int)call->argument[1], *(void **)call->argument[0]);
    return status;
}
REPLACE(cuDevicePrimaryCtxRetain, retain_primary_context)

static int end_primary_context(struct call *call) { /* (device) */
    int status = forward(call), device = (int)call->argument[0], flags, active = 1;
    if (status != SUCCESS) return status;
    if (strstr(call->hook->name, "Reset")) active = 0;
    else DRIVER(cuDevicePrimaryCtxGetState, device, (word)&flags, (word)&active);
    if (!active) table_drop_if(&allocations, release_if_of, (word)table_get(&primary_contexts, device));
    return status;
}
REPLACE(cuDevicePrimaryCtxRelease, end_primary_context)
REPLACE(cuDevicePrimaryCtxRelease_v2, end_primary_context)
REPLACE(cuDevicePrimaryCtxReset, end_primary_context)
REPLACE(cuDevicePrimaryCtxReset_v2, end_primary_context)
