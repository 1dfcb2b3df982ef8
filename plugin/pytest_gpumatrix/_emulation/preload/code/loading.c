/* The routes by which device code reaches the driver. */
#include "code.h"

static bool is_forbidden(const void *code, const struct image *image, struct library *caller) {
    if (!forbids_managed_memory() || !code) return false;
    /* torch and NVIDIA's libraries declare none, and hold thousands of images that are never used. */
    struct library *owner = library_at(code) ?: caller;
    if (owner->nvidia || starts_with(owner->name, "libtorch_")) return false;
    return declares_managed_variable(image->replacement ?: code);
}

static int refuse_missing(const void *code, struct image *image) {
    NOTE(MISSING_CODE, image->library, "%s", "");
    return is_fatbin(code) || is_cubin(code) ? NO_KERNEL_IMAGE : INVALID_PTX;
}

/* A library is loaded at its first use, so one without code for the card fails there and not here. */
static bool is_lazy(const struct call *call) { return starts_with(call->hook->name, "cuLibrary"); }

/* `loader` takes an image in the place of this call's image or path. */
static int load(struct call *call, const void *code, function loader) {
    struct library *caller = calling_library(call);
    struct image *image = judge(code, caller);
    int status;
    if (image->fate == LACKS_CODE && !(is_lazy(call) && is_fatbin(code))) {
        status = refuse_missing(code, image);
    } else if (is_forbidden(code, image, caller)) {
        status = refuse_managed_memory("a __managed__ variable (without liblz4 and libzstd, any compressed "
                                       "code may hold one)");
    } else {
        if (image->replacement) call->argument[1] = (word)image->replacement;
        status = image->replacement && loader ? invoke(loader, call->argument) : forward(call);
        explain_failure(status, image, "");
        if (image->fate == RUNS_LACKING && !is_lazy(call)) NOTE(MISSING_CODE, image->library, "%s", "");
    }
    if (status == SUCCESS && profile()->capability) remember_image(*(word *)call->argument[0], image);
    else discard(image);
    return status;
}

static int load_data(struct call *call) { return load(call, (void *)call->argument[1], NULL); }
REPLACE(cuLibraryLoadData, load_data)
REPLACE(cuModuleLoadData, load_data)
REPLACE(cuModuleLoadDataEx, load_data)

static int load_fatbin(struct call *call) {
    return load(call, (void *)call->argument[1], driver_function("cuModuleLoadData"));
}
REPLACE(cuModuleLoadFatBinary, load_fatbin)

/* Such an image is left for the driver to refuse. */
static bool is_cut(struct bytes image) {
    if (!image.size) return true;
    if (is_cubin(image.data)) return !is_whole_cubin(image);
    return is_fatbin(image.data) && (image.size < 16 || fatbin_size(image.data) > image.size);
}

char *image_in_file(const char *path) {
    struct bytes file = read_file(path);
    if (file.size >= 64 && !is_cut(file)) return file.data;
    free(file.data);
    return NULL;
}

static int load_file(struct call *call) {
    if (!profile()->capability && !forbids_managed_memory()) return forward(call);
    char *code = image_in_file((char *)call->argument[1]);
    int status = load(call, code, driver_function(is_lazy(call) ? "cuLibraryLoadData" : "cuModuleLoadData"));
    free(code);
    return status;
}
REPLACE(cuLibraryLoadFromFile, load_file)
REPLACE(cuModuleLoad, load_file)

static int unload(struct call *call) {
    struct image *image = forget_image(call->argument[0]);
    int status = forward(call);
    if (image && status == SUCCESS) discard(image);
    return status;
}
REPLACE(cuLibraryUnload, unload)
REPLACE(cuModuleUnload, unload)

/* ---- The driver's linker. What it returns is loaded, and checked for managed variables, like any cubin.
 * ---- */

static int link_input(struct call *call, const void *code, word name, const word *options) {
    enum { PTX_INPUT = 1, FATBIN_INPUT = 2 };
    int type = (int)call->argument[1];
    if (type > FATBIN_INPUT) return forward(call); /* a host object or archive, such as the device runtime */
    struct image *image = judge(code, calling_library(call));
    const char *replacement = image->replacement;
    int status;
    if (image->fate == LACKS_CODE) {
        status = refuse_missing(code, image);
    } else if (replacement) {
        bool is_text = !is_fatbin(replacement);
        status = DRIVER(cuLinkAddData_v2, call->argument[0], is_text ? PTX_INPUT : FATBIN_INPUT,
                        (word)replacement, is_text ? strlen(replacement) + 1 : fatbin_size(replacement), name,
                        options[0], options[1], options[2]);
    } else {
        status = forward(call);
    }
    if (image->fate == RUNS_LACKING) NOTE(MISSING_CODE, image->library, "%s", "");
    if (image->fate == RUNS_SUBSTITUTED) NOTE(SUBSTITUTED, image->library, "substituted");
    if (image->fate != LACKS_CODE) explain_failure(status, image, "");
    discard(image);
    return status;
}

static int link_data(struct call *call) { /* (state, type, data, size, name, three for options) */
    word *argument = call->argument;
    if (!profile()->capability || !argument[2]) return forward(call);
    char *code =
        memcpy(zeroed(argument[3] + 1), (void *)argument[2], argument[3]); /* PTX may lack its zero */
    int status =
        link_input(call, is_cut((struct bytes){code, argument[3]}) ? NULL : code, argument[4], argument + 5);
    free(code);
    return status;
}
REPLACE(cuLinkAddData_v2, link_data)

static int link_file(struct call *call) { /* (state, type, path, three for options) */
    if (!profile()->capability) return forward(call);
    char *code = image_in_file((char *)call->argument[2]);
    int status = link_input(call, code, call->argument[2], call->argument + 3);
    free(code);
    return status;
}
REPLACE(cuLinkAddFile_v2, link_file)

static int link_complete(struct call *call) { /* (state, void **cubin, size_t *size) */
    int status = forward(call);
    void **cubin = (void **)call->argument[1];
    if (status == SUCCESS && profile()->capability && cubin && is_cubin(*cubin)) remember_linked(*cubin);
    return status;
}
REPLACE(cuLinkComplete, link_complete)
