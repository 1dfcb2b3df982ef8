/* Modules, libraries and their kernels. The preloaded library has judged whether the card can load each. */
#include "driver.h"
#include <sys/stat.h>

static const word kernel_magic = 0x6c656e72656b6d67;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void read_image(struct module *module) {
    if (module->image) module->code = gpumatrix_unpack(module->image);
    module->image = NULL;
}

/* A library holds thousands of images, which are unpacked only when asked about. Others may soon be freed. */
API int cuModuleLoadData(struct module **loaded, const void *image) {
    WHEN_READY();
    int capability = image ? gpumatrix_code_capability(image) : 0;
    if (!capability) return gpumatrix_unanswered("code in a form that it cannot read", INVALID_IMAGE);
    const char *owner = gpumatrix_library_name(image);
    struct module *module = *loaded = zeroed(sizeof *module);
    *module = (struct module){.image = image, .capability = capability};
    module->of_torch = starts_with(owner, "libtorch_");
    if (!*owner) read_image(module);
    if (module->code.is_lone_ptx)
        gpumatrix_note_doubt("the program loaded PTX, which only a real driver's compiler can judge");
    return SUCCESS;
}
ALIAS(cuModuleLoadDataEx, cuModuleLoadData)
ALIAS(cuModuleLoadFatBinary, cuModuleLoadData)
ALIAS(cuLibraryLoadData, cuModuleLoadData)

API int cuModuleLoad(struct module **loaded, const char *path) {
    struct unpacked file = gpumatrix_read_image(path);
    struct stat facts;
    int status = file.data            ? cuModuleLoadData(loaded, file.data)
                 : stat(path, &facts) ? FILE_NOT_FOUND
                                      : INVALID_IMAGE;
    free(file.data);
    return status;
}
ALIAS(cuLibraryLoadFromFile, cuModuleLoad)

API int cuModuleUnload(struct module *module) {
    if (!module) return INVALID_HANDLE;
    for (struct kernel *kernel = module->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        free(kernel->description.parameters);
        free(kernel->name);
        explicit_bzero(kernel, sizeof *kernel);
        free(kernel);
    }
    free(module->code.data);
    free(module);
    return SUCCESS;
}
ALIAS(cuLibraryUnload, cuModuleUnload)

bool is_kernel(const struct kernel *kernel) { return kernel && kernel->magic == kernel_magic; }

const struct description *description_of(struct kernel *kernel) {
    struct module *module = kernel->module;
    pthread_mutex_lock(&mutex);
    read_image(module);
    if (!kernel->described && module->code.is_cubin)
        kernel->description = describe_kernel(module->code, kernel->name);
    kernel->described = true;
    pthread_mutex_unlock(&mutex);
    return &kernel->description;
}

static bool ptx_has_entry(const char *ptx, const char *name) {
    for (const char *at = ptx; (at = strstr(at, ".entry"));) {
        at += strlen(".entry");
        at += strspn(at, " \t\r\n");
        if (!strncmp(at, name, strlen(name)) && strchr("( \t\r\n", at[strlen(name)])) return true;
    }
    return false;
}

/* Unpacking all of torch's images to find this out would double the time of a short run. */
static bool is_absent(struct kernel *kernel) {
    if (kernel->module->of_torch || description_of(kernel)->found) return false;
    struct unpacked code = kernel->module->code;
    return code.data && code.is_cards && (code.is_cubin || !ptx_has_entry(code.data, kernel->name));
}

API int cuModuleGetFunction(struct kernel **found, struct module *module, const char *name) {
    WHEN_READY();
    if (!module || !name) return INVALID_VALUE;
    pthread_mutex_lock(&mutex);
    struct kernel *kernel = module->kernels;
    while (kernel && strcmp(kernel->name, name)) kernel = kernel->next;
    if (!kernel) {
        kernel = zeroed(sizeof *kernel);
        *kernel = (struct kernel){kernel_magic, module, strdup(name), .next = module->kernels};
        module->kernels = kernel;
    }
    pthread_mutex_unlock(&mutex);
    if (is_absent(kernel)) return NOT_FOUND;
    *found = kernel;
    return SUCCESS;
}
ALIAS(cuLibraryGetKernel, cuModuleGetFunction)

/* With one context, a library is its own module, and a kernel its own function. */
API int cuLibraryGetModule(void **same, void *handle) {
    *same = handle;
    return handle ? readiness() : INVALID_HANDLE;
}
ALIAS(cuKernelGetFunction, cuLibraryGetModule)

API int cuFuncGetModule(struct module **module, struct kernel *kernel) {
    if (!is_kernel(kernel)) return INVALID_HANDLE;
    *module = kernel->module;
    return SUCCESS;
}
ALIAS(cuKernelGetLibrary, cuFuncGetModule)

API int cuFuncGetName(const char **name, struct kernel *kernel) {
    if (!is_kernel(kernel)) return INVALID_HANDLE;
    *name = kernel->name;
    return SUCCESS;
}
ALIAS(cuKernelGetName, cuFuncGetName)

API int cuModuleGetLoadingMode(int *mode) {
    enum { LAZY = 2 };
    *mode = LAZY;
    return readiness();
}

/* ---- Attributes, by the numbers of CUfunction_attribute ---- */

enum { THREADS, STATIC_SHARED, REGISTERS = 4, PTX_VERSION, BINARY_VERSION, MOST_DYNAMIC_SHARED = 8 };

int most_dynamic_shared(struct kernel *kernel) {
    return kernel->most_dynamic_shared ?: SHARED_WITHOUT_OPT_IN - (int)description_of(kernel)->static_shared;
}

API int cuFuncGetAttribute(int *value, int attribute, struct kernel *kernel) {
    if (!is_kernel(kernel)) return INVALID_HANDLE;
    switch (attribute) {
    case THREADS: *value = 1024; break;
    case STATIC_SHARED: *value = description_of(kernel)->static_shared; break;
    case REGISTERS: *value = 32; break;
    case PTX_VERSION:
    case BINARY_VERSION: *value = kernel->module->capability; break;
    case MOST_DYNAMIC_SHARED: *value = most_dynamic_shared(kernel); break;
    default: *value = 0;
    }
    return SUCCESS;
}
ALIAS(cuKernelGetAttribute, cuFuncGetAttribute)

API int cuFuncSetAttribute(struct kernel *kernel, int attribute, int value) {
    if (!is_kernel(kernel)) return INVALID_HANDLE;
    if (attribute == MOST_DYNAMIC_SHARED) kernel->most_dynamic_shared = value;
    return SUCCESS;
}

API int cuKernelSetAttribute(int attribute, int value, struct kernel *kernel) {
    return cuFuncSetAttribute(kernel, attribute, value);
}

NO_EFFECT(cuFuncLoad)
NO_EFFECT(cuFuncSetCacheConfig)
NO_EFFECT(cuFuncSetSharedMemConfig)
NO_EFFECT(cuKernelSetCacheConfig)
