/* What every one of NVIDIA's libraries does here: it hands out handles, and skips the work that it is given.
 */
#include "runtime.h"

enum { LIBRARY_NOT_INITIALIZED = 1 };

int create_handle(struct handle **handle) {
    if (start_context()) return LIBRARY_NOT_INITIALIZED;
    *handle = zeroed(sizeof **handle);
    return SUCCESS;
}

int skip_work(const char *library, word stream, const word *arguments, size_t count) {
    if (start_context()) return LIBRARY_NOT_INITIALIZED;
    gpumatrix_count_library_launch(library);
    gpumatrix_add_work(stream);
    for (size_t i = 0; i < count; i++) gpumatrix_touch(arguments[i]);
    return SUCCESS;
}

void report_success(word statuses, size_t count) {
    if (statuses) memset((void *)statuses, 0, count * sizeof(int));
}
