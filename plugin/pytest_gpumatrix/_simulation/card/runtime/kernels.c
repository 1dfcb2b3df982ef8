/* The code that nvcc's output registers, and its launches. An image goes to the driver at its first use. */
#include "runtime.h"
#include <search.h>

struct image {
    const void *fatbin;
    word library;
};
/* A kernel or a variable, by the address that stands for it in the host's code. */
struct symbol {
    const void *on_host;
    struct image *image;
    const char *name;
    size_t size;
    word on_card;
};

static void *symbols;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(lock, unlock, unlock); }

static int by_address(const void *one, const void *other) {
    const void *first = *(const void *const *)one, *second = *(const void *const *)other;
    return (first > second) - (first < second);
}

/* Templates give many images the same kernel. A later library may also take an unloaded one's addresses. */
static void add(struct symbol symbol) {
    struct symbol *added = memcpy(zeroed(sizeof symbol), &symbol, sizeof symbol);
    lock();
    struct symbol **place = tsearch(added, &symbols, by_address);
    if (!place) abort();
    if (*place != added && !(*place)->image->fatbin) **place = symbol;
    if (*place != added) free(added);
    unlock();
}

static struct symbol *find(const void *on_host) {
    lock();
    struct symbol **place = tfind(&on_host, &symbols, by_address), *found = place ? *place : NULL;
    unlock();
    return found && found->image->fatbin ? found : NULL;
}

API struct image *__cudaRegisterFatBinary(const void *fatbin) {
    struct image *image = zeroed(sizeof *image);
    image->fatbin = fatbin;
    return image;
}

API void __cudaUnregisterFatBinary(struct image *image) { image->fatbin = NULL; }
API char __cudaInitModule(void) { return true; }
NO_EFFECT(__cudaRegisterFatBinaryEnd)

API void __cudaRegisterFunction(struct image *image, const void *on_host, char *unused, const char *name) {
    add((struct symbol){on_host, image, name});
}

/* ---- Variables, which start as zeros whatever their code says ---- */

API void __cudaRegisterVar(struct image *image, const void *on_host, char *unused, const char *name,
                           int is_external, size_t size) {
    add((struct symbol){on_host, image, name, size});
}

static int place_of(word *address, const void *on_host, size_t bytes, size_t offset) {
    struct symbol *variable = find(on_host);
    if (!variable || !variable->size) return INVALID_SYMBOL;
    if (offset > variable->size || bytes > variable->size - offset) return INVALID_VALUE;
    int status =
        variable->on_card ? SUCCESS : DRIVER(cuMemAlloc_v2, (word)&variable->on_card, variable->size);
    *address = variable->on_card + offset;
    return status;
}

API int cudaGetSymbolAddress(word *address, const void *on_host) {
    return IN_CONTEXT(place_of(address, on_host, 0, 0));
}

API int cudaMemcpyToSymbol(const void *on_host, word from, size_t bytes, size_t offset) {
    word to;
    return IN_CONTEXT(place_of(&to, on_host, bytes, offset) ?: DRIVER(cuMemcpy, to, from, bytes));
}
ALIAS(cudaMemcpyToSymbolAsync, cudaMemcpyToSymbol)

API int cudaMemcpyFromSymbol(word to, const void *on_host, size_t bytes, size_t offset) {
    word from;
    gpumatrix_hand_to_host("a variable of a kernel's");
    return IN_CONTEXT(place_of(&from, on_host, bytes, offset) ?: DRIVER(cuMemcpy, to, from, bytes));
}
ALIAS(cudaMemcpyFromSymbolAsync, cudaMemcpyFromSymbol)

/* ---- Kernels. Threads that meet here may each load an image, which does no harm. ---- */

/* What was not registered is already a handle of the driver's. */
static int kernel_for(word *kernel, const void *on_host) {
    struct symbol *symbol = find(on_host);
    int status = start_context();
    if (!status && symbol && !symbol->on_card) {
        struct image *image = symbol->image;
        if (!image->library) status = DRIVER(cuLibraryLoadData, (word)&image->library, (word)image->fatbin);
        if (!status)
            status = DRIVER(cuLibraryGetKernel, (word)&symbol->on_card, image->library, (word)symbol->name);
    }
    *kernel = symbol ? symbol->on_card : (word)on_host;
    return status;
}

/* nvcc's code asks once and checks nothing, so any error must wait for the launch. */
API int __cudaGetKernel(const void **kernel, const void *on_host) {
    *kernel = on_host;
    return SUCCESS;
}

API int cudaGetKernel(word *kernel, const void *on_host) { return remembered(kernel_for(kernel, on_host)); }
ALIAS(cudaGetFuncBySymbol, cudaGetKernel)

#define WITH_KERNEL(on_host, call) \
    ({ \
        word kernel; \
        remembered(kernel_for(&kernel, on_host) ?: (call)); \
    })

struct function_attributes {
    size_t sizes[3];
    int numbers[7];
};

static int describe(struct function_attributes *found, word kernel) {
    static const int size_attributes[] = {1, 2, 3}, number_attributes[] = {0, 4, 5, 6, 7, 8, 9};
    int status = SUCCESS;
    for (size_t i = 0; !status && i < COUNT(found->sizes); i++) {
        found->sizes[i] = 0;
        status = DRIVER(cuKernelGetAttribute, (word)&found->sizes[i], size_attributes[i], kernel, 0);
    }
    for (size_t i = 0; !status && i < COUNT(found->numbers); i++)
        status = DRIVER(cuKernelGetAttribute, (word)&found->numbers[i], number_attributes[i], kernel, 0);
    return status;
}

API int cudaFuncGetAttributes(struct function_attributes *found, const void *on_host) {
    enum { SIZE_SINCE_CUDA_12 = 144 };
    if (runtime_version(CALLER) >= 12000) memset(found, 0, SIZE_SINCE_CUDA_12);
    return WITH_KERNEL(on_host, describe(found, kernel));
}

API int cudaFuncSetAttribute(const void *on_host, int attribute, int value) {
    return WITH_KERNEL(on_host, DRIVER(cuKernelSetAttribute, attribute, value, kernel, 0));
}
ALIAS(cudaKernelSetAttributeForDevice, cudaFuncSetAttribute)

API int cudaOccupancyMaxActiveBlocksPerMultiprocessor(word blocks, const void *on_host, int threads,
                                                      size_t shared) {
    return WITH_KERNEL(on_host,
                       DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, kernel, threads, shared));
}
ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cudaOccupancyMaxActiveBlocksPerMultiprocessor)

NO_EFFECT(cudaFuncSetCacheConfig)
NO_EFFECT(cudaFuncSetSharedMemConfig)
SAME_AS(cudaLibraryGetKernel, cuLibraryGetKernel)
SAME_AS(cudaLibraryLoadData, cuLibraryLoadData)
SAME_AS(cudaLibraryUnload, cuLibraryUnload)

/* ---- Launches ---- */

struct launch_config {
    struct shape shape;
    size_t shared;
    word stream, attributes;
    unsigned attribute_count;
};

/* The driver's configuration differs only in that its shared memory is the lower half of this size_t. */
API int cudaLaunchKernelExC(const struct launch_config *config, const void *on_host, word parameters) {
    if (!fits_any_card(config->shape)) return remembered(INVALID_CONFIGURATION);
    return WITH_KERNEL(on_host, DRIVER(cuLaunchKernelEx, (word)config, kernel, parameters, 0));
}

API int cudaLaunchKernel(const void *on_host, struct dimensions grid, struct dimensions block,
                         word parameters, size_t shared, word stream) {
    return cudaLaunchKernelExC(&(struct launch_config){{grid, block}, shared, stream}, on_host, parameters);
}
ALIAS(__cudaLaunchKernel, cudaLaunchKernel)

API int cudaLaunchCooperativeKernel(const void *on_host, struct dimensions grid, struct dimensions block,
                                    word parameters, size_t shared, word stream) {
    return WITH_KERNEL(on_host, DRIVER(cuLaunchCooperativeKernel, kernel, grid.x, grid.y, grid.z, block.x,
                                       block.y, block.z, shared, stream, parameters));
}

/* `<<<...>>>` pushes its configuration before its arguments are worked out, which may launch too. */
static __thread struct launch_config pushed[8];
static __thread unsigned depth;

API unsigned __cudaPushCallConfiguration(struct dimensions grid, struct dimensions block, size_t shared,
                                         word stream) {
    pushed[depth++ % COUNT(pushed)] = (struct launch_config){{grid, block}, shared, stream};
    return SUCCESS;
}

API int __cudaPopCallConfiguration(struct dimensions *grid, struct dimensions *block, size_t *shared,
                                   word *stream) {
    const struct launch_config *config = &pushed[--depth % COUNT(pushed)];
    *grid = config->shape.grid;
    *block = config->shape.block;
    *shared = config->shared;
    *stream = config->stream;
    return SUCCESS;
}
