/* Fills cudaDeviceProp from the driver's answers. */
#include "runtime.h"

enum {
    UUID_AT = 256,
    MEMORY_AT = 288,
    SIZE_IN_CUDA_11 = 728,
    SIZE_IN_CUDA_12 = 1032,
    SIZE_IN_CUDA_13 = 1008
};

/* An attribute, and its byte offset before and since CUDA 13 (driver_types.h). Every other field is zero. */
static const struct {
    short attribute, before_13, since_13;
} fields[] = {
    {8, 296, 296},   /* sharedMemPerBlock */
    {12, 304, 304},  /* regsPerBlock */
    {10, 308, 308},  /* warpSize */
    {11, 312, 312},  /* memPitch */
    {1, 320, 320},   /* maxThreadsPerBlock */
    {2, 324, 324},   /* maxThreadsDim[0] */
    {3, 328, 328},   /* maxThreadsDim[1] */
    {4, 332, 332},   /* maxThreadsDim[2] */
    {5, 336, 336},   /* maxGridSize[0] */
    {6, 340, 340},   /* maxGridSize[1] */
    {7, 344, 344},   /* maxGridSize[2] */
    {13, 348, 0},    /* clockRate */
    {9, 352, 352},   /* totalConstMem */
    {75, 360, 360},  /* major */
    {76, 364, 364},  /* minor */
    {14, 368, 368},  /* textureAlignment */
    {51, 376, 376},  /* texturePitchAlignment */
    {15, 384, 0},    /* deviceOverlap */
    {16, 388, 384},  /* multiProcessorCount */
    {19, 400, 392},  /* canMapHostMemory */
    {31, 576, 560},  /* concurrentKernels */
    {40, 600, 584},  /* asyncEngineCount */
    {41, 604, 588},  /* unifiedAddressing */
    {36, 608, 0},    /* memoryClockRate */
    {37, 612, 592},  /* memoryBusWidth */
    {38, 616, 596},  /* l2CacheSize */
    {39, 624, 604},  /* maxThreadsPerMultiProcessor */
    {78, 628, 608},  /* streamPrioritiesSupported */
    {79, 632, 612},  /* globalL1CacheSupported */
    {80, 636, 616},  /* localL1CacheSupported */
    {81, 640, 624},  /* sharedMemPerMultiprocessor */
    {82, 648, 632},  /* regsPerMultiprocessor */
    {83, 652, 636},  /* managedMemory */
    {89, 676, 656},  /* concurrentManagedAccess */
    {90, 680, 660},  /* computePreemptionSupported */
    {91, 684, 664},  /* canUseHostPointerForRegisteredMem */
    {95, 688, 668},  /* cooperativeLaunch */
    {97, 696, 672},  /* sharedMemPerBlockOptin */
    {106, 712, 688}, /* maxBlocksPerMultiProcessor */
    {111, 720, 696}, /* reservedSharedMemPerBlock */
    {99, 728, 704},  /* hostRegisterSupported */
    {115, 744, 720}, /* memoryPoolsSupported */
    {120, 772, 748}, /* clusterLaunch */
};

static int fill(char *properties, int device, size_t size) {
    memset(properties, 0, size);
    int status = start_driver() ?: DRIVER(cuDeviceGetName, (word)properties, UUID_AT, device);
    if (status) return remembered(status);
    DRIVER(cuDeviceGetUuid, (word)properties + UUID_AT, device);
    DRIVER(cuDeviceTotalMem_v2, (word)properties + MEMORY_AT, device);
    for (size_t i = 0; i < COUNT(fields); i++) { /* the upper half of a size_t stays zero */
        size_t at = size == SIZE_IN_CUDA_13 ? fields[i].since_13 : fields[i].before_13;
        if (at && at < size) DRIVER(cuDeviceGetAttribute, (word)properties + at, fields[i].attribute, device);
    }
    return SUCCESS;
}

API int cudaGetDeviceProperties_v2(char *properties, int device) {
    return fill(properties, device, SIZE_IN_CUDA_12);
}

API int cudaGetDeviceProperties(char *properties, int device) {
    return fill(properties, device, runtime_version(CALLER) >= 13000 ? SIZE_IN_CUDA_13 : SIZE_IN_CUDA_11);
}
