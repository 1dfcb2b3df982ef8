/* Puts our functions on each route to the real ones: linking, dlsym and cuGetProcAddress. */
#include "preload.h"

extern struct hook *__start_hooks[] __attribute__((visibility("hidden")));
extern struct hook *__stop_hooks[] __attribute__((visibility("hidden")));

typedef void *(*dlsym_function)(void *, const char *);

static dlsym_function next_dlsym(void) {
    static dlsym_function found;
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    for (size_t i = 0; !found && i < COUNT(versions); i++) found = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

void *real_dlsym(void *library, const char *name) {
    /* Not a jump: RTLD_NEXT must count from this library. */
    void *volatile found = next_dlsym()(library, name);
    return found;
}

static struct hook *hook_named(const char *name) {
    if (name[0] != 'c' && name[0] != 'n') return NULL;
    for (struct hook **hook = __start_hooks; hook < __stop_hooks; hook++)
        if (!strcmp(name, (*hook)->name)) return *hook;
    return NULL;
}

/* ---- Finding and calling the real function ---- */

static bool is_of_driver(const char *name) {
    return starts_with(name, "cu") && name[2] >= 'A' && name[2] <= 'Z';
}

function driver_function(const char *name) {
    static void *driver;
    if (!driver) driver = dlopen("libcuda.so.1", RTLD_LAZY);
    return driver ? real_dlsym(driver, name) : NULL;
}

static const char *home_of(const char *name) {
    static const char *const homes[][2] = {
        {"cublasLt", "libcublasLt"}, {"cublas", "libcublas."},        {"cudnn", "libcudnn."},
        {"nccl", "libnccl"},         {"cusparseLt", "libcusparseLt"}, {"nvml", "libnvidia-ml"},
        {"nvrtc", "libnvrtc."},      {"cuda", "libcudart"},
    };
    for (size_t i = 0; i < COUNT(homes); i++)
        if (starts_with(name, homes[i][0])) return homes[i][1];
    return "libcuda.";
}

/* What each library asked dlsym for. It may export a function of the same name, which only hands on. */
static struct table looked_up;

static word pair(const void *one, const struct hook *hook) { return (word)one << 16 ^ (word)hook; }

/* A process may hold two versions of a library, so the caller's own comes first. */
static function linked_function(struct call *call) {
    static struct table found;
    const char *name = call->hook->name;
    word key = pair(call->caller, call->hook);
    function real = table_get(&looked_up, pair(calling_library(call), call->hook)) ?: table_get(&found, key);
    if (real) return real;
    real = symbol_in(calling_library(call), name);
    if (!real && call->hook->real) return call->hook->real;
    if (!real) real = real_dlsym(RTLD_NEXT, name);
    if (!real) real = symbol_in(library_named(home_of(name)), name);
    if (real) table_put(&found, key, real);
    return real;
}

static function real_function(struct call *call) {
    struct hook *hook = call->hook;
    if (!is_of_driver(hook->name)) return linked_function(call);
    if (!hook->real) hook->real = driver_function(hook->name);
    return hook->real;
}

function sibling_function(struct call *call, const char *name) {
    return symbol_in(library_at(real_function(call)), name);
}

int invoke(function real, const word *a) {
#define SIX_FROM(n) a[n], a[n + 1], a[n + 2], a[n + 3], a[n + 4], a[n + 5]
    return real ? real(SIX_FROM(0), SIX_FROM(6), SIX_FROM(12), SIX_FROM(18)) : NOT_INITIALISED;
}

int forward(struct call *call) { return invoke(real_function(call), call->argument); }

/* ---- Callers that look functions up ---- */

static void *look_up(void *library, struct hook *hook, struct library *caller) {
    function real = real_dlsym(library, hook->name);
    if (!real || real == hook->ours) return real;
    hook->real = real;
    if (caller) table_put(&looked_up, pair(caller, hook), real);
    return hook->ours;
}

/* NVIDIA's libraries are watched at the driver, and left alone among themselves. */
static bool is_replaced_for(const struct library *caller, const char *name) {
    return !caller || !caller->nvidia || (is_of_driver(name) && !starts_with(caller->name, "libcuda."));
}

/* Every library comes after this one, so its next would be the driver's own. One that has a function of that
 * name itself only hands on what came through here. */
static __attribute__((noinline)) void *next_for(const void *address, const char *name) {
    struct hook *hook = is_of_driver(name) ? hook_named(name) : NULL;
    struct library *caller = hook ? library_at(address) : NULL;
    if (!caller || caller->nvidia || library_at(symbol_in(caller, name)) == caller) return NULL;
    return library_named("libcuda.") && driver_function(name) ? hook->ours : NULL;
}

EXPORTED void *dlsym(void *library, const char *name) {
    void *next = library == RTLD_NEXT ? next_for(CALLER, name) : NULL;
    if (next) return next;
    struct hook *hook = library != RTLD_DEFAULT && library != RTLD_NEXT ? hook_named(name) : NULL;
    struct library *caller = hook ? library_at(CALLER) : NULL;
    if (hook && is_replaced_for(caller, name)) return look_up(library, hook, caller);
    /* Must compile to a jump (-O2): glibc finds RTLD_NEXT and RTLD_DEFAULT from the return address. */
    return next_dlsym()(library, name);
}

/* cuGetProcAddress takes a base name, and gives the `_v2` of these from a CUDA version on (cudaTypedefs.h).
 */
static const struct {
    const char *name;
    int since;
} second_versions[] = {
    {"cuArray3DCreate", 3020},
    {"cuArrayCreate", 3020},
    {"cuCtxDestroy", 4000},
    {"cuDevicePrimaryCtxRelease", 11000},
    {"cuDevicePrimaryCtxReset", 11000},
    {"cuDeviceTotalMem", 3020},
    {"cuGetProcAddress", 12000},
    {"cuGraphAddKernelNode", 12000},
    {"cuGraphAddNode", 12030},
    {"cuLinkAddData", 6050},
    {"cuLinkAddFile", 6050},
    {"cuMemAdvise", 12020},
    {"cuMemAlloc", 3020},
    {"cuMemAllocPitch", 3020},
    {"cuMemFree", 3020},
    {"cuMemGetInfo", 3020},
    {"cuMemPrefetchAsync", 12020},
};

static struct hook *hook_for(const char *base, int version, bool stream_per_thread) {
    const char *suffix = "";
    for (size_t i = 0; i < COUNT(second_versions); i++)
        if (!strcmp(base, second_versions[i].name) && version >= second_versions[i].since) suffix = "_v2";
    char name[128];
    snprintf(name, sizeof name, "%s%s_ptsz", base, suffix);
    struct hook *hook = stream_per_thread ? hook_named(name) : NULL;
    snprintf(name, sizeof name, "%s%s", base, suffix);
    return hook ?: hook_named(name);
}

static int entry_point(struct call *call) { /* (base name, void **function, CUDA version, flags, status) */
    enum { PER_THREAD_DEFAULT_STREAM = 2 };
    int status = forward(call);
    word *argument = call->argument;
    function *found = (function *)argument[1];
    if (status != SUCCESS || !*found) return status;
    struct hook *hook =
        hook_for((char *)argument[0], (int)argument[2], argument[3] & PER_THREAD_DEFAULT_STREAM);
    if (!hook) return status;
    if (!hook->real) hook->real = driver_function(hook->name) ?: *found;
    *found = hook->ours;
    return status;
}
REPLACE(cuGetProcAddress, entry_point)
REPLACE(cuGetProcAddress_v2, entry_point)

/* The profile in force: "" where the process is only watched, NULL where a library stands in front. */
EXPORTED const char *gpumatrix_profile(void) {
    for (struct hook **hook = __start_hooks; hook < __stop_hooks; hook++)
        if (real_dlsym(RTLD_DEFAULT, (*hook)->name) != (*hook)->ours) return NULL;
    return real_dlsym(RTLD_DEFAULT, "dlsym") == dlsym ? profile()->text : NULL;
}
