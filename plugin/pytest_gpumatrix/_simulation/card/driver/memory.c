/* Allocates the card's memory, and the host's that it can reach. */
#include "driver.h"

static _Atomic size_t allocated, pooled, most_pooled;

/* Where the card has a size, the preloaded library holds programs to it. */
static int take(size_t bytes) {
    if (!gpumatrix_simulated_card().memory && bytes > card().memory - allocated) return OUT_OF_MEMORY;
    allocated += bytes;
    return SUCCESS;
}

static int allocate(word *address, size_t bytes, enum kind kind) {
    WHEN_READY();
    if (!address || !bytes) return INVALID_VALUE;
    size_t counted = kind == DEVICE || kind == POOLED ? bytes : 0;
    if (take(counted)) return OUT_OF_MEMORY;
    if (!(*address = map_block(bytes, kind))) allocated -= counted;
    return *address ? SUCCESS : OUT_OF_MEMORY;
}

static int release(word address, enum kind first, enum kind last) {
    WHEN_READY();
    struct block block = block_at(address);
    if (!address) return SUCCESS;
    if (block.start != address || block.kind < first || block.kind > last) return INVALID_VALUE;
    if (block.kind == DEVICE || block.kind == POOLED) allocated -= block.size;
    if (block.kind == POOLED) pooled -= block.size;
    remove_block(address);
    return SUCCESS;
}

API int cuMemAlloc_v2(word *address, size_t bytes) { return allocate(address, bytes, DEVICE); }
API int cuMemAllocManaged(word *address, size_t bytes) { return allocate(address, bytes, MANAGED); }
API int cuMemHostAlloc(word *address, size_t bytes) { return allocate(address, bytes, PINNED); }
API int cuMemFree_v2(word address) { return release(address, DEVICE, MANAGED); }
API int cuMemFreeHost(word address) { return release(address, PINNED, PINNED); }
ALIAS(cuMemAllocHost_v2, cuMemHostAlloc)
ALIAS(cuMemFreeAsync, cuMemFree_v2)

API int cuMemAllocPitch_v2(word *address, size_t *pitch, size_t width, size_t height) {
    enum { ROW_ALIGNMENT = 512 };
    *pitch = (width + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
    return allocate(address, *pitch * height, DEVICE);
}

API int cuMemGetInfo_v2(size_t *available, size_t *total) {
    WHEN_READY();
    if (available) *available = allocated < card().memory ? card().memory - allocated : 0;
    if (total) *total = card().memory;
    return SUCCESS;
}

/* The preloaded library refuses these where the card cannot page. */
NO_EFFECT(cuMemAdvise)
NO_EFFECT(cuMemAdvise_v2)
NO_EFFECT(cuMemPrefetchAsync)
NO_EFFECT(cuMemPrefetchAsync_v2)
NO_EFFECT(cuStreamAttachMemAsync)

/* ---- The host's own memory ---- */

API int cuMemHostRegister_v2(word address, size_t bytes) {
    WHEN_READY();
    if (!address || !bytes) return INVALID_VALUE;
    if (block_at(address).kind) return HOST_MEMORY_ALREADY_REGISTERED;
    add_block((struct block){address, bytes, REGISTERED});
    return SUCCESS;
}

API int cuMemHostUnregister(word address) {
    return readiness() ?: release(address, REGISTERED, REGISTERED) ? HOST_MEMORY_NOT_REGISTERED : SUCCESS;
}

API int cuMemHostGetDevicePointer_v2(word *on_card, word address) {
    *on_card = address;
    return readiness() ?: block_at(address).kind >= MANAGED ? SUCCESS : INVALID_VALUE;
}

/* ---- The default pool, which keeps nothing in reserve ---- */

API int cuDeviceGetDefaultMemPool(void **pool) {
    *pool = (void *)&pooled;
    return readiness();
}
ALIAS(cuDeviceGetMemPool, cuDeviceGetDefaultMemPool)

API int cuMemAllocAsync(word *address, size_t bytes) {
    int status = allocate(address, bytes, POOLED);
    if (status == SUCCESS && (pooled += bytes) > most_pooled) most_pooled = pooled;
    return status;
}
ALIAS(cuMemAllocFromPoolAsync, cuMemAllocAsync)

enum { RESERVED_NOW = 5, MOST_RESERVED, USED_NOW, MOST_USED };

API int cuMemPoolGetAttribute(void *pool, int attribute, uint64_t *value) {
    if (attribute < RESERVED_NOW || attribute > MOST_USED)
        return gpumatrix_unanswered("this attribute of a memory pool", NOT_SUPPORTED);
    *value = attribute == RESERVED_NOW || attribute == USED_NOW ? pooled : most_pooled;
    return SUCCESS;
}

API int cuMemPoolSetAttribute(void *pool, int attribute) {
    if (attribute == MOST_RESERVED || attribute == MOST_USED) most_pooled = pooled;
    return SUCCESS;
}

NO_EFFECT(cuMemPoolTrimTo)

/* ---- Memory that a program maps itself. A reserved range is usable as a whole. ---- */

struct physical {
    size_t bytes;
    bool was_mapped;
};

API int cuMemGetAllocationGranularity(size_t *bytes) {
    *bytes = 2 << 20;
    return readiness();
}

API int cuMemAddressReserve(word *address, size_t bytes) { return allocate(address, bytes, RESERVED); }
API int cuMemAddressFree(word address) { return release(address, RESERVED, RESERVED); }

API int cuMemCreate(struct physical **handle, size_t bytes, const int *properties) {
    enum { FABRIC_HANDLE = 8 };
    WHEN_READY();
    if (properties[1] & FABRIC_HANDLE) return NOT_SUPPORTED;
    if (take(bytes)) return OUT_OF_MEMORY;
    *handle = zeroed(sizeof **handle);
    (*handle)->bytes = bytes;
    return SUCCESS;
}

API int cuMemRelease(struct physical *handle) {
    allocated -= handle->bytes;
    free(handle);
    return SUCCESS;
}

API int cuMemMap(word address, size_t bytes, size_t offset, struct physical *handle) {
    if (block_at(address).kind != RESERVED || bytes > handle->bytes) return INVALID_VALUE;
    if (handle->was_mapped)
        return gpumatrix_unanswered("a second cuMemMap of the same memory", NOT_SUPPORTED);
    handle->was_mapped = true;
    return SUCCESS;
}

API int cuMemUnmap(word address, size_t bytes) {
    struct block block = block_at(address);
    if (block.kind != RESERVED || bytes > block.start + block.size - address) return INVALID_VALUE;
    clear_pages(address, bytes);
    return SUCCESS;
}

NO_EFFECT(cuMemSetAccess)

/* ---- What an address is ---- */

API int cuMemGetAddressRange_v2(word *start, size_t *size, word address) {
    struct block block = block_at(address);
    if (start) *start = block.start;
    if (size) *size = block.size;
    return readiness() ?: block.kind ? SUCCESS : NOT_FOUND;
}

static int describe_address(void *value, int attribute, word address) {
    enum { CONTEXT = 1, MEMORY_TYPE, ON_DEVICE, ON_HOST, IS_MANAGED = 8, ORDINAL, START = 11, SIZE };
    enum { HOST_TYPE = 1, DEVICE_TYPE = 2 };
    struct block block = block_at(address);
    switch (attribute) {
    case CONTEXT: *(void **)value = block.kind ? primary_context() : NULL; break;
    case MEMORY_TYPE: *(int *)value = block.kind >= PINNED ? HOST_TYPE : block.kind ? DEVICE_TYPE : 0; break;
    case ON_DEVICE: *(word *)value = block.kind ? address : 0; break;
    case ON_HOST: *(word *)value = block.kind >= MANAGED || !block.kind ? address : 0; break;
    case IS_MANAGED: *(int *)value = block.kind == MANAGED; break;
    case ORDINAL: *(int *)value = block.kind ? 0 : -2; break;
    case START: *(word *)value = block.start; break;
    case SIZE: *(size_t *)value = block.size; break;
    default: return gpumatrix_unanswered("this attribute of a pointer", NOT_SUPPORTED);
    }
    return SUCCESS;
}

API int cuPointerGetAttribute(void *value, int attribute, word address) {
    WHEN_READY();
    return block_at(address).kind ? describe_address(value, attribute, address) : INVALID_VALUE;
}

API int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, word address) {
    int status = readiness();
    for (unsigned i = 0; !status && i < count; i++)
        status = describe_address(values[i], attributes[i], address);
    return status;
}
