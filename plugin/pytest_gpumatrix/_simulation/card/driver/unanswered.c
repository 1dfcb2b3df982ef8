/* What the simulated card cannot do. Each such call fails, and makes the run untested. */
#include "driver.h"
#include <execinfo.h>

int gpumatrix_unanswered(const char *what, int status) {
    char text[256];
    snprintf(text, sizeof text, "the simulated card does not answer %s", what);
    gpumatrix_note_doubt(text);
    return status;
}

static bool is_one_of(const char *library, const char *const starts[3]) {
    return starts_with(library, starts[0]) || starts_with(library, starts[1]) ||
           starts_with(library, starts[2]);
}

/* NVIDIA's runtime starts by asking for tables of private calls, so a library that has it built in stops
 * here. */
API int cuGetExportTable(const void **table) {
    static const char *const on_the_way[] = {"libcudart", "libc.", "libpthread"};
    /* The compilers only look for the driver's cache, and runtime/ only asks the real runtime for its
     * version. */
    static const char *const unharmed[] = {"libnvrtc", "libnvJitLink", "libsimulated-"};
    void *frames[32];
    const char *library = gpumatrix_library_name(CALLER);
    int depth = backtrace(frames, COUNT(frames));
    for (int i = 2; i < depth && is_one_of(library, on_the_way); i++)
        library = gpumatrix_library_name(frames[i]);
    if (!is_one_of(library, unharmed)) gpumatrix_note_unstarted(*library ? library : "generated code");
    *table = NULL;
    return NOT_SUPPORTED;
}
