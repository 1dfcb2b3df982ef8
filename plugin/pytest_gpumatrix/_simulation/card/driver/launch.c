/* Accepts a launch as a driver would, and runs nothing. */
#include "driver.h"

static void touch_words(const char *bytes, size_t size) {
    for (size_t at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
        word value;
        memcpy(&value, bytes + at, sizeof value);
        gpumatrix_touch(value);
    }
}

/* `extra` lists keys and values: a buffer that holds all parameters, and its size. */
static void touch_buffer(void **extra) {
    enum { BUFFER = 1, SIZE = 2 };
    const char *buffer = NULL;
    size_t size = 0;
    for (; *extra; extra += 2) {
        if ((word)*extra == BUFFER) buffer = extra[1];
        if ((word)*extra == SIZE) size = *(size_t *)extra[1];
    }
    if (buffer) touch_words(buffer, size);
}

static void touch_parameters(struct kernel *kernel, void **parameters, void **extra) {
    note_skipped_work();
    if (is_in_operator()) return;
    const struct description *description = description_of(kernel);
    if (extra) touch_buffer(extra);
    else if (!description->found) gpumatrix_touch_anything();
    for (unsigned i = 0; parameters && i < description->parameter_count; i++)
        touch_words(parameters[i], description->parameters[i].size);
}

static bool has_room(struct kernel *kernel, unsigned shared) {
    enum { SURELY_FITS = 16 << 10 }; /* spares most of torch's images the unpacking */
    return (kernel->module->of_torch && shared <= SURELY_FITS) ||
           shared <= (unsigned)most_dynamic_shared(kernel);
}

static int launch(struct kernel *kernel, struct shape shape, unsigned shared, word stream, void **parameters,
                  void **extra) {
    WHEN_READY();
    if (!is_kernel(kernel)) return INVALID_HANDLE;
    if (!fits_any_card(shape) || !has_room(kernel, shared)) return INVALID_VALUE;
    gpumatrix_add_work(stream);
    touch_parameters(kernel, parameters, extra);
    return SUCCESS;
}

API int cuLaunchKernel(struct kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                       unsigned y, unsigned z, unsigned shared, word stream, void **parameters,
                       void **extra) {
    return launch(kernel, (struct shape){{grid_x, grid_y, grid_z}, {x, y, z}}, shared, stream, parameters,
                  extra);
}

API int cuLaunchCooperativeKernel(struct kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                  unsigned x, unsigned y, unsigned z, unsigned shared, word stream,
                                  void **parameters) {
    if (card().capability < 60) return NOT_SUPPORTED;
    return cuLaunchKernel(kernel, grid_x, grid_y, grid_z, x, y, z, shared, stream, parameters, NULL);
}

struct launch_config {
    struct shape shape;
    unsigned shared;
    word stream;
};

API int cuLaunchKernelEx(const struct launch_config *config, struct kernel *kernel, void **parameters,
                         void **extra) {
    return launch(kernel, config->shape, config->shared, config->stream, parameters, extra);
}

/* By the count of blocks alone: the preloaded library applies the limits on threads and shared memory. */
API int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, struct kernel *kernel) {
    if (!is_kernel(kernel)) return INVALID_HANDLE;
    *blocks = card().blocks;
    return SUCCESS;
}
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor)

/* A kernel is handed the map, in which its tensor's address can then be found. */
API int cuTensorMapEncodeTiled(word *map, int type, unsigned rank, word address) {
    enum { MAP_BYTES = 128, MOST_DIMENSIONS = 5, ALIGNMENT = 16 };
    if (!map || rank - 1 >= MOST_DIMENSIONS || address % ALIGNMENT) return INVALID_VALUE;
    *(word *)memset(map, 0, MAP_BYTES) = address;
    return readiness();
}
ALIAS(cuTensorMapEncodeIm2col, cuTensorMapEncodeTiled)
