/* The CUDA runtime's calls about memory. */
#include "runtime.h"

/* Unlike the driver, the runtime takes a request for no bytes. */
#define ALLOCATES(name, driver_name) \
    API int name(word *address, size_t bytes, word third, word fourth) { \
        if (address) *address = 0; \
        return IN_CONTEXT(bytes ? DRIVER(driver_name, (word)address, bytes, third, fourth) : SUCCESS); \
    }
ALLOCATES(cudaHostAlloc, cuMemHostAlloc)
ALLOCATES(cudaMalloc, cuMemAlloc_v2)
ALLOCATES(cudaMallocAsync, cuMemAllocAsync)
ALLOCATES(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync)
ALLOCATES(cudaMallocHost, cuMemAllocHost_v2)
ALLOCATES(cudaMallocManaged, cuMemAllocManaged)

SAME_AS(cudaDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool)
SAME_AS(cudaDeviceGetMemPool, cuDeviceGetMemPool)
SAME_AS(cudaFree, cuMemFree_v2)
SAME_AS(cudaFreeAsync, cuMemFreeAsync)
SAME_AS(cudaFreeHost, cuMemFreeHost)
SAME_AS(cudaHostGetDevicePointer, cuMemHostGetDevicePointer_v2)
SAME_AS(cudaHostRegister, cuMemHostRegister_v2)
SAME_AS(cudaHostUnregister, cuMemHostUnregister)
SAME_AS(cudaMallocPitch, cuMemAllocPitch_v2)
SAME_AS(cudaMemAdvise_v2, cuMemAdvise_v2)
SAME_AS(cudaMemGetInfo, cuMemGetInfo_v2)
SAME_AS(cudaMemPoolGetAttribute, cuMemPoolGetAttribute)
SAME_AS(cudaMemPoolSetAttribute, cuMemPoolSetAttribute)
SAME_AS(cudaMemPoolTrimTo, cuMemPoolTrimTo)
SAME_AS(cudaMemPrefetchAsync_v2, cuMemPrefetchAsync_v2)
SAME_AS(cudaMemcpy, cuMemcpy)
SAME_AS(cudaMemset, cuMemsetD8_v2)
SAME_AS(cudaMemsetAsync, cuMemsetD8Async)
SAME_AS(cudaStreamAttachMemAsync, cuStreamAttachMemAsync)

/* CUDA 13 gave the names of these two to their second versions. */
API int cudaMemAdvise(SIX(word, a)) {
    if (runtime_version(CALLER) >= 13000) return cudaMemAdvise_v2(SIX(, a));
    return IN_CONTEXT(DRIVER(cuMemAdvise, SIX(, a)));
}

API int cudaMemPrefetchAsync(SIX(word, a)) {
    if (runtime_version(CALLER) >= 13000) return cudaMemPrefetchAsync_v2(SIX(, a));
    return IN_CONTEXT(DRIVER(cuMemPrefetchAsync, SIX(, a)));
}

/* The driver tells each copy's direction from its addresses. */
API int cudaMemcpyAsync(word to, word from, size_t bytes, int direction, word stream) {
    return IN_CONTEXT(DRIVER(cuMemcpyAsync, to, from, bytes, stream));
}

API int cudaMemcpy2D(word to, size_t to_pitch, word from, size_t from_pitch, size_t width, size_t height) {
    if (width > to_pitch || width > from_pitch) return remembered(INVALID_VALUE);
    int status = start_context();
    for (size_t row = 0; !status && row < height; row++)
        status = DRIVER(cuMemcpy, to + row * to_pitch, from + row * from_pitch, width);
    return remembered(status);
}
ALIAS(cudaMemcpy2DAsync, cudaMemcpy2D)

struct pointer_attributes {
    int type, device;
    word on_device, on_host;
};

API int cudaPointerGetAttributes(struct pointer_attributes *found, word address) {
    enum { MANAGED_TYPE = 3 };
    static const int asked[] = {2, 9, 3, 4, 8}; /* those fields, and whether it is managed */
    int is_managed = 0;
    void *answers[] = {&found->type, &found->device, &found->on_device, &found->on_host, &is_managed};
    int status =
        start_driver() ?: DRIVER(cuPointerGetAttributes, COUNT(asked), (word)asked, (word)answers, address);
    if (is_managed) found->type = MANAGED_TYPE;
    return remembered(status);
}
