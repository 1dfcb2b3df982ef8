/* Which release of the runtime a caller was linked with. Some calls and structures differ between releases.
 */
#include "runtime.h"
#include <limits.h>

/* Wheels, toolkits and conda's packages keep the header beside the library's folder. */
static int version_in_header(const char *library) {
    char path[PATH_MAX + 64], line[256];
    int version = 0;
    snprintf(path, sizeof path, "%.*s../include/cuda_runtime_api.h", (int)(basename(library) - library),
             library);
    FILE *header = fopen(path, "re");
    while (header && !version && fgets(line, sizeof line, header))
        sscanf(line, "#define CUDART_VERSION %d", &version);
    if (header) fclose(header);
    return version;
}

/* Only later releases can say it themselves without a real driver. */
static int version_of(const char *library, int (*ask)(int *)) {
    char path[PATH_MAX];
    int major = DRIVER_CUDA_VERSION / 1000, minor = 0;
    if (!library || !realpath(library, path)) return DRIVER_CUDA_VERSION;
    sscanf(strstr(basename(path), ".so.") ?: "", ".so.%d.%d", &major, &minor);
    int stated = version_in_header(path);
    if (!stated && ask) ask(&stated);
    return stated / 1000 == major ? stated : major * 1000 + minor * 10;
}

int runtime_version(const void *caller) {
    static __thread const char *known;
    static __thread int version;
    const char *library = gpumatrix_runtime_path(caller);
    if (!version || library != known)
        version = version_of(known = library, gpumatrix_runtime_function(caller, "cudaRuntimeGetVersion"));
    return version;
}

API int cudaRuntimeGetVersion(int *version) {
    *version = runtime_version(CALLER);
    return SUCCESS;
}
