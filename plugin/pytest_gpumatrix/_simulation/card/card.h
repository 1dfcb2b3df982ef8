/* What both halves of the simulated card share. docs/reference/simulation.md says what it does.
 *
 * driver/ becomes libcuda.so.1, beneath the preloaded library. runtime/ answers for NVIDIA's runtime and
 * libraries, which cannot start on that driver. It calls the driver through the preloaded library, as they
 * would, so that the card's limits are applied in one place. No CUDA header is needed.
 */
#pragma once
#define _GNU_SOURCE
#include "simulation.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define API __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CALLER __builtin_return_address(0)

typedef uintptr_t word;

/* Integers and pointers travel alike, so one signature can hand any call's arguments on. */
#define SIX(type, n) type n##0, type n##1, type n##2, type n##3, type n##4, type n##5
#define PARAMETERS SIX(word, a), SIX(word, b), SIX(word, c), SIX(word, d)
#define ARGUMENTS SIX(, a), SIX(, b), SIX(, c), SIX(, d)
typedef int (*function)(PARAMETERS);

/* Another name for a function of the same file. */
#define ALIAS(name, original) API extern __typeof__(original) name __attribute__((alias(#original)));
/* A call that changes nothing that a program could see without running a kernel. */
#define NO_EFFECT(name) \
    API int name(void) { return SUCCESS; }

/* For the calls of calls.txt, which calls.py writes out. There are thousands, so each is kept small. */
#define UNANSWERED(name, status) \
    API __attribute__((weak)) int name() { return gpumatrix_unanswered(#name, status); }
#define VARIANT(name, original) \
    API __attribute__((weak)) int name(PARAMETERS) { return original(ARGUMENTS); }
int remembered(int status); /* keeps an error of the runtime's for cudaGetLastError */

/* The driver and the runtime number their errors alike. */
#define ERRORS(X) \
    X(SUCCESS, 0, "Success", "no error") \
    X(INVALID_VALUE, 1, "ErrorInvalidValue", "invalid argument") \
    X(OUT_OF_MEMORY, 2, "ErrorMemoryAllocation", "out of memory") \
    X(NOT_INITIALIZED, 3, "ErrorInitializationError", "initialization error") \
    X(INVALID_CONFIGURATION, 9, "ErrorInvalidConfiguration", "invalid configuration argument") \
    X(INVALID_SYMBOL, 13, "ErrorInvalidSymbol", "invalid device symbol") \
    X(NO_DEVICE, 100, "ErrorNoDevice", "no CUDA-capable device is detected") \
    X(INVALID_DEVICE, 101, "ErrorInvalidDevice", "invalid device ordinal") \
    X(INVALID_IMAGE, 200, "ErrorInvalidKernelImage", "device kernel image is invalid") \
    X(INVALID_CONTEXT, 201, "ErrorDeviceUninitialized", "invalid device context") \
    X(NO_BINARY_FOR_GPU, 209, "ErrorNoKernelImageForDevice", \
      "no kernel image is available for execution on the device") \
    X(INVALID_PTX, 218, "ErrorInvalidPtx", "a PTX JIT compilation failed") \
    X(FILE_NOT_FOUND, 301, "ErrorFileNotFound", "file not found") \
    X(INVALID_HANDLE, 400, "ErrorInvalidResourceHandle", "invalid resource handle") \
    X(ILLEGAL_STATE, 401, "ErrorIllegalState", "the operation cannot be performed in the present state") \
    X(NOT_FOUND, 500, "ErrorSymbolNotFound", "named symbol not found") \
    X(HOST_MEMORY_ALREADY_REGISTERED, 712, "ErrorHostMemoryAlreadyRegistered", \
      "part or all of the requested memory range is already mapped") \
    X(HOST_MEMORY_NOT_REGISTERED, 713, "ErrorHostMemoryNotRegistered", \
      "pointer does not correspond to a registered memory region") \
    X(COOPERATIVE_LAUNCH_TOO_LARGE, 720, "ErrorCooperativeLaunchTooLarge", \
      "too many blocks in cooperative launch") \
    X(NOT_SUPPORTED, 801, "ErrorNotSupported", "operation not supported") \
    X(STREAM_CAPTURE_UNSUPPORTED, 900, "ErrorStreamCaptureUnsupported", \
      "operation not permitted when stream is capturing") \
    X(STREAM_CAPTURE_INVALIDATED, 901, "ErrorStreamCaptureInvalidated", \
      "operation failed due to a previous error during capture") \
    X(INVALID_CLUSTER_SIZE, 912, "ErrorInvalidClusterSize", \
      "a kernel launch error has occurred due to cluster misconfiguration")
#define AS_NUMBER(name, number, runtime_name, text) name = number,
enum { ERRORS(AS_NUMBER) };

/* The last driver for Maxwell, Pascal and Volta, and one that runs every CUDA 13 build. */
enum { DRIVER_CUDA_VERSION = 13000 };

struct dimensions {
    unsigned x, y, z;
};
/* How the driver's and the runtime's launch configurations both begin. */
struct shape {
    struct dimensions grid, block;
};

static inline bool fits_any_card(struct shape shape) {
    struct dimensions grid = shape.grid, block = shape.block;
    bool grid_fits = grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535;
    bool sides_fit = block.x - 1 < 1024 && block.y - 1 < 1024 && block.z - 1 < 64;
    return grid_fits && sides_fit && block.x * block.y * block.z <= 1024;
}

static inline bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static inline void *zeroed(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) abort();
    return memory;
}

/* ---- driver/unanswered.c ---- */

/* Makes the run untested, and gives `status` back. */
API int gpumatrix_unanswered(const char *what, int status);

/* ---- driver/touched.c ---- */

/* Says that work which did not run was handed this word. Only addresses of the card's memory are kept. */
API void gpumatrix_touch(word address);
API void gpumatrix_touch_anything(void);
/* Says that the host was given a result which was never computed. */
API void gpumatrix_hand_to_host(const char *what);

/* ---- driver/blocks.c and streams.c ---- */

API bool gpumatrix_is_on_card(word address);
API void gpumatrix_add_work(word stream);
