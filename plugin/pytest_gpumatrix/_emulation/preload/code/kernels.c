/* Follows handles from a load to a launch, so that each kernel is known by its name and its image. */
#include "code.h"

static struct table images, kernels; /* by the handle of a library or module; of a kernel or function */
static struct image unseen = {.fate = UNSEEN, .library = RUN_TIME_MODULE};

static const char *lacking_library; /* the last that was loaded without code for the card */

void remember_image(word handle, struct image *image) {
    if (image->fate == LACKS_CODE || image->fate == RUNS_LACKING) lacking_library = image->library;
    table_put(&images, handle, image);
}

static bool is_image(void *value, word image) { return (word)value == image; }

static bool free_if_of(void *value, word image) {
    struct kernel *kernel = value;
    if ((word)kernel->image != image) return false;
    free(kernel->name);
    free(kernel);
    return true;
}

struct image *forget_image(word handle) {
    struct image *image = table_take(&images, handle);
    if (!image || image == &unseen) return NULL;
    if (image->has_module) table_drop_if(&images, is_image, (word)image);
    if (image->has_kernels) table_drop_if(&kernels, free_if_of, (word)image);
    return image;
}

static struct image *image_of(word handle) { return table_get(&images, handle) ?: &unseen; }

static struct kernel *remember_kernel(word handle, struct image *image, const char *name, bool context_free) {
    lock();
    struct kernel *kernel = table_get(&kernels, handle);
    if (!kernel || kernel->image != image || strcmp(kernel->name, name)) {
        kernel = zeroed(sizeof *kernel);
        *kernel = (struct kernel){.image = image, .name = strdup(name), .context_free = context_free};
        image->has_kernels = true;
        table_put(&kernels, handle, kernel);
    }
    unlock();
    return kernel;
}

/* A handle that came by another route, such as an enumeration. Drivers since CUDA 12.5 can tell its origin.
 */
static struct kernel *ask_driver_about(word handle) {
    word origin = 0;
    const char *name = "";
    if (DRIVER(cuFuncGetModule, (word)&origin, handle) == SUCCESS) {
        DRIVER(cuFuncGetName, (word)&name, handle);
        return remember_kernel(handle, image_of(origin), name, false);
    }
    if (DRIVER(cuKernelGetLibrary, (word)&origin, handle) != SUCCESS) return NULL;
    DRIVER(cuKernelGetName, (word)&name, handle);
    return remember_kernel(handle, image_of(origin), name, true);
}

struct kernel *kernel_of(word handle) {
    if (!handle || !profile()->capability) return NULL;
    return table_get(&kernels, handle) ?: ask_driver_about(handle);
}

void doubt_if_it_may_lack_code(void) {
    if (lacking_library && !driver_function("cuKernelGetLibrary"))
        NOTE(DOUBT, lacking_library,
             "%s lacks code for the card, and this driver is too old to tell whose kernel is launched",
             lacking_library);
}

/* Says whose doing it is when the driver cannot load code: the card's, or the emulation's. */
int explain_failure(int status, struct image *image, const char *kernel) {
    bool is_about_code = status == NO_KERNEL_IMAGE || status == INVALID_IMAGE || status == INVALID_SOURCE ||
                         status == INVALID_PTX || (status >= NO_JIT_COMPILER && status <= JIT_DISABLED);
    if (!is_about_code || image->fate == UNJUDGED) return status;
    if (image->fate == LACKS_CODE) {
        NOTE(MISSING_CODE, image->library, "%s", kernel);
        return NO_KERNEL_IMAGE;
    }
    if (image->fate != RUNS_OWN || image->may_not_fit)
        NOTE(DOUBT, image->library, "the real GPU cannot run the card's code in %s (error %d)",
             image->library, status);
    return status;
}

static bool is_followed(const struct call *call) { return profile()->capability && sees_profile(call); }

static int get_by_name(struct call *call) { /* (handle *, library or module, name) */
    int status = forward(call);
    const char *name = (const char *)call->argument[2];
    if (!is_followed(call) || !name) return status;
    struct image *image = image_of(call->argument[1]);
    bool context_free = starts_with(call->hook->name, "cuLibrary");
    if (status == SUCCESS) remember_kernel(*(word *)call->argument[0], image, name, context_free);
    if (status == NOT_FOUND && image->fate == RUNS_SUBSTITUTED && card_has_kernel(image, name))
        NOTE(DOUBT, image->library,
             "only the card itself can run a kernel of %s, which the real chip lacks: %s", image->library,
             name);
    return explain_failure(status, image, name);
}
REPLACE(cuLibraryGetKernel, get_by_name)
REPLACE(cuModuleGetFunction, get_by_name)

static int get_function(struct call *call) { /* (function *, kernel) */
    int status = forward(call);
    struct kernel *kernel = is_followed(call) ? kernel_of(call->argument[1]) : NULL;
    if (!kernel) return status;
    if (status == SUCCESS) remember_kernel(*(word *)call->argument[0], kernel->image, kernel->name, false);
    return explain_failure(status, kernel->image, kernel->name);
}
REPLACE(cuKernelGetFunction, get_function)

static int get_module(struct call *call) { /* (module *, library) */
    int status = forward(call);
    struct image *image = is_followed(call) ? table_get(&images, call->argument[1]) : NULL;
    if (!image) return status;
    if (status == SUCCESS) {
        image->has_module = true;
        remember_image(*(word *)call->argument[0], image);
    }
    return explain_failure(status, image, "");
}
REPLACE(cuLibraryGetModule, get_module)

/* Libraries ask for an attribute to learn whether they have code for the card. */
static int get_attribute(struct call *call) { /* (int *value, attribute, function or kernel) */
    struct kernel *kernel = is_followed(call) ? kernel_of(call->argument[2]) : NULL;
    if (!kernel) return forward(call);
    int status = kernel->image->fate == LACKS_CODE ? NO_KERNEL_IMAGE : forward(call);
    return explain_failure(status, kernel->image, kernel->name);
}
REPLACE(cuFuncGetAttribute, get_attribute)
REPLACE(cuKernelGetAttribute, get_attribute)
