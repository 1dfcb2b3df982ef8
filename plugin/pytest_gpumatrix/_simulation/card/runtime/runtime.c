/* The CUDA runtime's calls about errors, the device, streams, events and graphs. */
#include "runtime.h"

static __thread int last_error;

int remembered(int status) {
    if (status) last_error = status;
    return status;
}

API int cudaPeekAtLastError(void) { return last_error; }

API int cudaGetLastError(void) {
    int error = last_error;
    last_error = SUCCESS;
    return error;
}

API const char *cudaGetErrorString(int error) {
#define AS_TEXT(name, number, runtime_name, words) error == number ? words:
    return ERRORS(AS_TEXT) "unrecognized error code";
}

API const char *cudaGetErrorName(int error) {
#define AS_NAME(name, number, runtime_name, words) error == number ? "cuda" runtime_name:
    return ERRORS(AS_NAME) "unrecognized error code";
}

/* ---- The device ---- */

int start_driver(void) { return DRIVER(cuInit, 0); }

int start_context(void) {
    static word primary;
    word current = 0;
    if (DRIVER(cuCtxGetCurrent, (word)&current) == SUCCESS && current) return SUCCESS;
    int status = start_driver() ?: primary ? SUCCESS : DRIVER(cuDevicePrimaryCtxRetain, (word)&primary, 0);
    return status ?: DRIVER(cuCtxSetCurrent, primary);
}

/* These need no context, and a program may look whether one has been made. */
#define ASKS_DRIVER(name, driver_name) \
    API int name(SIX(word, a)) { return remembered(start_driver() ?: DRIVER(driver_name, SIX(, a))); }
ASKS_DRIVER(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer)
ASKS_DRIVER(cudaDeviceGetAttribute, cuDeviceGetAttribute)
ASKS_DRIVER(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId)

API int cudaDriverGetVersion(int *version) { return DRIVER(cuDriverGetVersion, (word)version); }

API int cudaGetDeviceCount(int *count) {
    *count = 0;
    return remembered(start_driver() ?: DRIVER(cuDeviceGetCount, (word)count));
}

API int cudaGetDevice(int *device) {
    return remembered(start_driver() ?: DRIVER(cuDeviceGet, (word)device, 0));
}
API int cudaSetDevice(int device) {
    return remembered(start_driver() ?: device ? INVALID_DEVICE : start_context());
}

API int cudaGetDriverEntryPointByVersion(const char *name, void **found, unsigned version, uint64_t flags,
                                         int *outcome) {
    return remembered(
        start_driver()
            ?: DRIVER(cuGetProcAddress_v2, (word)name, (word)found, version, flags, (word)outcome));
}

API int cudaGetDriverEntryPoint(const char *name, void **found, uint64_t flags, int *outcome) {
    int version = runtime_version(CALLER);
    return cudaGetDriverEntryPointByVersion(name, found, version, flags, version >= 12000 ? outcome : NULL);
}

SAME_AS(cudaDeviceGetLimit, cuCtxGetLimit)
SAME_AS(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange)
SAME_AS(cudaDeviceSetCacheConfig, cuCtxSetCacheConfig)
SAME_AS(cudaDeviceSetLimit, cuCtxSetLimit)
SAME_AS(cudaDeviceSynchronize, cuCtxSynchronize)
SAME_AS(cudaProfilerStart, cuProfilerStart)
SAME_AS(cudaProfilerStop, cuProfilerStop)
NO_EFFECT(cudaSetDeviceFlags)

/* ---- Streams and events ---- */

API int cudaStreamCreate(word stream) { return IN_CONTEXT(DRIVER(cuStreamCreate, stream, 0)); }
API int cudaEventCreate(word event) { return IN_CONTEXT(DRIVER(cuEventCreate, event, 0)); }

SAME_AS(cudaEventCreateWithFlags, cuEventCreate)
SAME_AS(cudaEventDestroy, cuEventDestroy_v2)
SAME_AS(cudaEventElapsedTime, cuEventElapsedTime)
SAME_AS(cudaEventElapsedTime_v2, cuEventElapsedTime)
SAME_AS(cudaEventQuery, cuEventQuery)
SAME_AS(cudaEventRecord, cuEventRecord)
SAME_AS(cudaEventRecordWithFlags, cuEventRecordWithFlags)
SAME_AS(cudaEventSynchronize, cuEventSynchronize)
SAME_AS(cudaLaunchHostFunc, cuLaunchHostFunc)
SAME_AS(cudaStreamAddCallback, cuStreamAddCallback)
SAME_AS(cudaStreamCreateWithFlags, cuStreamCreate)
SAME_AS(cudaStreamCreateWithPriority, cuStreamCreateWithPriority)
SAME_AS(cudaStreamDestroy, cuStreamDestroy_v2)
SAME_AS(cudaStreamGetFlags, cuStreamGetFlags)
SAME_AS(cudaStreamGetId, cuStreamGetId)
SAME_AS(cudaStreamGetPriority, cuStreamGetPriority)
SAME_AS(cudaStreamQuery, cuStreamQuery)
SAME_AS(cudaStreamSynchronize, cuStreamSynchronize)
SAME_AS(cudaStreamWaitEvent, cuStreamWaitEvent)

/* ---- Graphs ---- */

SAME_AS(cudaGraphDestroy, cuGraphDestroy)
SAME_AS(cudaGraphExecDestroy, cuGraphExecDestroy)
SAME_AS(cudaGraphGetNodes, cuGraphGetNodes)
SAME_AS(cudaGraphInstantiate, cuGraphInstantiateWithFlags)
SAME_AS(cudaGraphInstantiateWithFlags, cuGraphInstantiateWithFlags)
SAME_AS(cudaGraphLaunch, cuGraphLaunch)
SAME_AS(cudaGraphUpload, cuGraphUpload)
SAME_AS(cudaStreamBeginCapture, cuStreamBeginCapture_v2)
SAME_AS(cudaStreamEndCapture, cuStreamEndCapture)
SAME_AS(cudaStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2)
SAME_AS(cudaStreamIsCapturing, cuStreamIsCapturing)
SAME_AS(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode)

API int cudaStreamGetCaptureInfo_v3(SIX(word, a), word count) {
    return IN_CONTEXT(DRIVER(cuStreamGetCaptureInfo_v3, SIX(, a), count));
}

API int cudaStreamGetCaptureInfo(SIX(word, a), word count) {
    if (runtime_version(CALLER) >= 13000) return cudaStreamGetCaptureInfo_v3(SIX(, a), count);
    return IN_CONTEXT(DRIVER(cuStreamGetCaptureInfo, a0, a1, a2));
}
