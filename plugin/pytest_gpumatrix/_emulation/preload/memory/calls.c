/* Counts device memory on every route that allocates it or frees it. */
#include "memory.h"

/* ---- Allocating. Each of these functions takes the place for its result first. ---- */

static int allocate(struct call *call, uint64_t bytes) {
    return allocate_counted(call, (word *)call->argument[0], bytes);
}

static int plain(struct call *call) { return allocate(call, call->argument[1]); }
REPLACE(cuMemAlloc_v2, plain)

static int in_stream(struct call *call) { return check_pools(call) ?: plain(call); }
REPLACE_WITH_STREAM(cuMemAllocAsync, in_stream)

static int from_pool(struct call *call) { /* (address, bytes, pool, stream) */
    if (!is_diverted_pool(call->argument[2])) return in_stream(call);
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
    release_allocation(take_allocation(heap));
    return allocate_counted(call, &heap, call->argument[1]);
}
REPLACE(cuCtxSetLimit, set_limit)

/* ---- Freeing ---- */

/* The record goes first: once the driver has the address back, another thread may be given it. */
static int free_one(struct call *call) { /* (address, perhaps a stream) */
    word address = call->argument[0];
    struct allocation *allocation = take_allocation(address);
    int status = allocation && allocation->diverted ? free_diverted(address) : forward(call);
    if (status == SUCCESS) release_allocation(allocation);
    else if (allocation) put_back_allocation(allocation);
    return status;
}
REPLACE(cuMemFree_v2, free_one)
REPLACE_WITH_STREAM(cuMemFreeAsync, free_one)
REPLACE(cuArrayDestroy, free_one)
REPLACE(cuMipmappedArrayDestroy, free_one)

static int destroy_context(struct call *call) {
    int status = forward(call);
    if (status == SUCCESS) release_context(call->argument[0]);
    return status;
}
REPLACE(cuCtxDestroy_v2, destroy_context)

static struct table primary_contexts; /* by device */

static int retain_primary_context(struct call *call) { /* (context *, device) */
    count_question();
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
    if (!active) release_context((word)table_get(&primary_contexts, device));
    return status;
}
REPLACE(cuDevicePrimaryCtxRelease, end_primary_context)
REPLACE(cuDevicePrimaryCtxRelease_v2, end_primary_context)
REPLACE(cuDevicePrimaryCtxReset, end_primary_context)
REPLACE(cuDevicePrimaryCtxReset_v2, end_primary_context)
