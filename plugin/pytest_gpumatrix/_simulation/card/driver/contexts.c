/* Contexts, which here only tell programs whether the card is in use. */
#include "driver.h"

enum { DEEPEST_STACK = 32 };

static _Atomic int primary_users;
static __thread void *stack[DEEPEST_STACK + 1]; /* the first is always NULL */
static __thread int depth;
/* By CUlimit: a thread's stack, the buffer of printf, the heap, and three of dynamic parallelism and caches.
 */
static size_t limits[] = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};

void *primary_context(void) {
    static word primary;
    return &primary;
}

API int cuDevicePrimaryCtxRetain(void **context, int device) {
    WHEN_READY();
    if (device) return INVALID_DEVICE;
    primary_users++;
    *context = primary_context();
    return SUCCESS;
}

API int cuDevicePrimaryCtxRelease(void) {
    WHEN_READY();
    if (!primary_users) return INVALID_CONTEXT;
    primary_users--;
    return SUCCESS;
}
ALIAS(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease)

API int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    WHEN_READY();
    *flags = 0;
    *active = primary_users > 0;
    return device ? INVALID_DEVICE : SUCCESS;
}

API int cuCtxPushCurrent_v2(void *context) {
    WHEN_READY();
    if (!context) return INVALID_VALUE;
    if (depth == DEEPEST_STACK) return gpumatrix_unanswered("so deep a stack of contexts", NOT_SUPPORTED);
    stack[++depth] = context;
    return SUCCESS;
}

API int cuCtxPopCurrent_v2(void **context) {
    WHEN_READY();
    if (context) *context = stack[depth];
    if (!depth) return INVALID_CONTEXT;
    depth--;
    return SUCCESS;
}

API int cuCtxSetCurrent(void *context) {
    WHEN_READY();
    if (depth) depth--;
    return context ? cuCtxPushCurrent_v2(context) : SUCCESS;
}

API int cuCtxGetCurrent(void **context) {
    WHEN_READY();
    *context = stack[depth];
    return SUCCESS;
}

API int cuCtxCreate_v2(void **context) {
    WHEN_READY();
    return cuCtxPushCurrent_v2(*context = zeroed(sizeof(word)));
}
ALIAS(cuCtxCreate_v3, cuCtxCreate_v2)
ALIAS(cuCtxCreate_v4, cuCtxCreate_v2)

API int cuCtxDestroy_v2(void *context) {
    WHEN_READY();
    if (depth && stack[depth] == context) depth--;
    return SUCCESS;
}

API int cuCtxGetDevice(int *device) {
    WHEN_READY();
    *device = 0;
    return depth ? SUCCESS : INVALID_CONTEXT;
}

API int cuCtxGetDevice_v2(int *device, void *context) {
    int status = cuCtxGetDevice(device);
    return context ? readiness() : status;
}

API int cuCtxGetLimit(size_t *value, unsigned limit) {
    if (limit >= COUNT(limits)) return gpumatrix_unanswered("this limit of a context", NOT_SUPPORTED);
    *value = limits[limit];
    return readiness();
}

API int cuCtxSetLimit(unsigned limit, size_t value) {
    if (limit >= COUNT(limits)) return gpumatrix_unanswered("this limit of a context", NOT_SUPPORTED);
    limits[limit] = value;
    return readiness();
}

API int cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return readiness();
}

API int cuCtxSynchronize(void) { return readiness() ?: wait_for_all_streams(); }
ALIAS(cuCtxSynchronize_v2, cuCtxSynchronize)

NO_EFFECT(cuCtxSetCacheConfig)
NO_EFFECT(cuDevicePrimaryCtxSetFlags_v2)
