/* The ways in which programs find the driver and its calls. None leads to the machine's own. */
#include "driver.h"
#include <dlfcn.h>

static const char *own_path(void) {
    Dl_info own;
    dladdr(card_uuid, &own);
    return own.dli_fname;
}

static int newer_call(void) { return gpumatrix_unanswered("a call of a newer driver", NOT_SUPPORTED); }

/* A name stands for its newest version, except where the arguments of these differ (cudaTypedefs.h). */
static int version_of(const char *name, int cuda_version) {
    if (!strcmp(name, "cuStreamGetCaptureInfo")) return 1 + (cuda_version >= 11030) + (cuda_version >= 12030);
    if (!strcmp(name, "cuGetProcAddress")) return 1 + (cuda_version >= 12000);
    if (!strcmp(name, "cuCtxGetDevice")) return 1 + (cuda_version >= 13000);
    return strcmp(name, "cuStreamGetCtx") || cuda_version >= 12050 ? 2 : 1;
}

API int cuGetProcAddress_v2(const char *name, void **found, int cuda_version, uint64_t flags, int *outcome) {
    char versioned[128];
    snprintf(versioned, sizeof versioned, "%s_v%d", name, version_of(name, cuda_version));
    *found = gpumatrix_driver_function(versioned) ?: gpumatrix_driver_function(name) ?: newer_call;
    if (outcome) *outcome = SUCCESS;
    return SUCCESS;
}

API int cuGetProcAddress(const char *name, void **found, int cuda_version, uint64_t flags) {
    return cuGetProcAddress_v2(name, found, cuda_version, flags, NULL);
}

/* By name the loader finds this library anyway. A program may also give the real driver's path. */
static __attribute__((noinline)) const char *in_place_of(const char *path) {
    static const char *const drivers[] = {"libcuda.so", "libnvidia-ml.so"};
    const char *name = path ? basename(path) : "";
    for (size_t i = 0; i < COUNT(drivers); i++)
        if (starts_with(name, drivers[i])) return own_path();
    return path;
}

/* Both must end in a jump (-O2): glibc finds the caller's search path from the return address. */
API void *dlopen(const char *path, int flags) {
    static void *(*real)(const char *, int);
    if (!real) real = dlsym(RTLD_NEXT, "dlopen");
    return real(in_place_of(path), flags);
}

API void *dlmopen(Lmid_t namespace, const char *path, int flags) {
    static void *(*real)(Lmid_t, const char *, int);
    if (!real) real = dlsym(RTLD_NEXT, "dlmopen");
    return real(namespace, in_place_of(path), flags);
}
