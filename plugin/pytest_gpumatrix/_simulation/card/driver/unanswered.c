/* What the simulated card cannot do. Each such call fails, and makes the run untested. */
#include "driver.h"
#include <execinfo.h>

int gpumatrix_unanswered(const char *what, int status) {
    char text[256];
    snprintf(text, sizeof text, "the simulated card does not answer %s", what);
    gpumatrix_note_doubt(text);
    return status;
}

/* NVIDIA's runtime starts by asking for tables of private calls, so a library that has it built in stops
 * here. NVIDIA's compilers ask too, for the driver's cache, and do their whole job without it. */
API int cuGetExportTable(const void **table) {
    void *frames[32];
    const char *library = gpumatrix_library_name(CALLER);
    int depth = backtrace(frames, COUNT(frames));
    for (int i = 2; i < depth && starts_with(library, "libcudart"); i++)
        library = gpumatrix_library_name(frames[i]);
    if (!starts_with(library, "libnvrtc") && !starts_with(library, "libnvJitLink"))
        gpumatrix_note_unstarted(*library ? library : "generated code");
    *table = NULL;
    return NOT_SUPPORTED;
}
