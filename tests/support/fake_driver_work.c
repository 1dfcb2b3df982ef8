/* The fake driver's memory, code and launches. Nothing is computed, and any image loads.
 *
 * FAKE_DRIVER_FULL        the bytes from which an allocation fails, as on a GPU that others have filled
 * FAKE_DRIVER_LOAD        an error number for every load
 * FAKE_DRIVER_REGISTERS   what every kernel is said to use (default 32)
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t word;

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

static int give_handle(word *handle) {
    static _Atomic word next = 1ul << 44;
    *handle = next += 1ul << 40;
    return 0;
}

#define SUCCEEDS(name) int name(void) { return 0; }
#define GIVES_HANDLE(name) int name(word *handle) { return give_handle(handle); }
#define ALLOCATES(name) \
    int name(word *address, long bytes) { return bytes >= setting("FAKE_DRIVER_FULL", INT64_MAX) ? 2 : give_handle(address); }

ALLOCATES(cuMemAlloc_v2) ALLOCATES(cuMemAllocAsync) ALLOCATES(cuMemAllocAsync_ptsz) ALLOCATES(cuMemCreate)
GIVES_HANDLE(cuMemAllocPitch_v2) GIVES_HANDLE(cuArrayCreate_v2) GIVES_HANDLE(cuArray3DCreate_v2)
GIVES_HANDLE(cuMemAllocFromPoolAsync)
SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemFreeAsync) SUCCEEDS(cuArrayDestroy) SUCCEEDS(cuDevicePrimaryCtxReset_v2)
SUCCEEDS(cuMemRelease) SUCCEEDS(cuMemMap) SUCCEEDS(cuMemUnmap) SUCCEEDS(cuGraphAddMemAllocNode)
SUCCEEDS(cuCtxSetLimit)

int cuMemGetInfo_v2(size_t *free, size_t *total) { *free = *total = 80ul << 30; return 0; }
int cuMemHostAlloc(void **memory, size_t size, unsigned flags) { return (*memory = malloc(size)) ? 0 : 2; }
int cuMemFreeHost(void *memory) { free(memory); return 0; }

/* Where managed memory is diverted, these must never be reached. */
enum { MANAGED = 2 };
int cuMemAllocManaged(void) { abort(); }
int cuMemPrefetchAsync(void) { abort(); }
int cuMemPrefetchAsync_v2(void) { abort(); }
int cuMemPrefetchBatchAsync(void) { abort(); }
int cuMemAdvise_v2(void) { abort(); }
int cuMemPoolCreate(word *pool, const int *type) { if (*type == MANAGED) abort(); return give_handle(pool); }
int cuMemGetDefaultMemPool(word *pool, void *place, int type) { return cuMemPoolCreate(pool, &type); }

/* For a test to look at: what the last load was given. */
const void *last_loaded_image;

#define LOADS(name) \
    int name(word *handle, const void *image) { \
        last_loaded_image = image; \
        return setting("FAKE_DRIVER_LOAD", 0) ?: give_handle(handle); \
    }
LOADS(cuModuleLoad) LOADS(cuModuleLoadData) LOADS(cuLibraryLoadData)
GIVES_HANDLE(cuModuleGetFunction) GIVES_HANDLE(cuLibraryGetKernel) GIVES_HANDLE(cuKernelGetFunction)
GIVES_HANDLE(cuLibraryGetModule)
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuLibraryUnload) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuKernelSetAttribute)
SUCCEEDS(cuLaunchKernel) SUCCEEDS(cuLaunchKernel_ptsz) SUCCEEDS(cuLaunchKernelEx) SUCCEEDS(cuLaunchCooperativeKernel)
SUCCEEDS(cuGraphLaunch) SUCCEEDS(cuGraphAddKernelNode_v2) SUCCEEDS(cuGraphAddNode_v3)
SUCCEEDS(cuGraphKernelNodeSetAttribute) GIVES_HANDLE(cuDeviceGetDefaultMemPool)

/* A node's handle is the address of its parameters. */
int cuGraphKernelNodeGetParams_v2(const void *node, void *parameters) { memcpy(parameters, node, 40); return 0; }

int cuFuncGetAttribute(int *value, int attribute) { *value = attribute == 4 ? setting("FAKE_DRIVER_REGISTERS", 32) : 0; return 0; }
int cuKernelGetAttribute(int *value, int attribute) { return cuFuncGetAttribute(value, attribute); }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, word function, int threads) { *blocks = 2048 / threads; return 0; }

int cuGetProcAddress(const char *name, void **function, int version, unsigned long flags) {
    const char *const suffixes[] = {flags & 2 ? "_ptsz" : "_v2", "_v2", "_v3", ""};
    void *self = dlopen("libcuda.so.1", RTLD_LAZY);
    char symbol[200];
    *function = NULL;
    for (int i = 0; i < 4 && !*function; i++) {
        snprintf(symbol, sizeof symbol, "%s%s", name, suffixes[i]);
        *function = dlsym(self, symbol);
    }
    return *function ? 0 : 500;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags, int *found) {
    return cuGetProcAddress(name, function, version, flags);
}
