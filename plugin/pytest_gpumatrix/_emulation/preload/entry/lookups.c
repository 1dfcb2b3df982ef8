/* Puts our functions on each route to the real ones: linking, dlsym and cuGetProcAddress. */
#include "../driver/driver.h"
#include "../ledger/ledger.h"

extern struct hook *__start_hooks[] __attribute__((visibility("hidden")));
extern struct hook *__stop_hooks[] __attribute__((visibility("hidden")));

static struct hook *hook_named(const char *name) {
    if (name[0] != 'c' && name[0] != 'n') return NULL;
    for (struct hook **hook = __start_hooks; hook < __stop_hooks; hook++)
        if (!strcmp(name, (*hook)->name)) return *hook;
    return NULL;
}

static __attribute__((noinline)) void *simulated_in(void *library, const char *name) {
    function simulated = simulated_function(name);
    void *nvidias = simulated ? real_dlsym(library, name) : NULL;
    if (nvidias && starts_with(name, "cuda")) remember_runtime(library_at(nvidias));
    return nvidias ? simulated : NULL;
}

static void *look_up(void *library, struct hook *hook, struct library *caller) {
    function real = simulated_in(library, hook->name) ?: real_dlsym(library, hook->name);
    if (!real || real == hook->ours) return real;
    hook->real = real;
    if (caller) remember_lookup(caller, hook, real);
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
    bool is_named = library != RTLD_DEFAULT && library != RTLD_NEXT;
    struct hook *hook = is_named ? hook_named(name) : NULL;
    struct library *caller = hook ? library_at(CALLER) : NULL;
    if (hook && is_replaced_for(caller, name)) return look_up(library, hook, caller);
    void *simulated = is_named ? simulated_in(library, name) : NULL;
    if (simulated) return simulated;
    /* Must compile to a jump (-O2): glibc finds RTLD_NEXT and RTLD_DEFAULT from the return address. */
    return next_dlsym()(library, name);
}

/* cuGetProcAddress takes a base name, and gives a later version from some CUDA release on (cudaTypedefs.h
 * of 13.5). */
static const struct {
    const char *name;
    int second_since, third_since;
} versions[] = {
    {"cuArray3DCreate", 3020, 0},
    {"cuArrayCreate", 3020, 0},
    {"cuCtxDestroy", 4000, 0},
    {"cuDevicePrimaryCtxRelease", 11000, 0},
    {"cuDevicePrimaryCtxReset", 11000, 0},
    {"cuDeviceTotalMem", 3020, 0},
    {"cuGetProcAddress", 12000, 0},
    {"cuGraphAddKernelNode", 12000, 0},
    {"cuGraphAddNode", 12030, 13040},
    {"cuLinkAddData", 6050, 0},
    {"cuLinkAddFile", 6050, 0},
    {"cuMemAdvise", 12020, 0},
    {"cuMemAlloc", 3020, 0},
    {"cuMemAllocPitch", 3020, 0},
    {"cuMemFree", 3020, 0},
    {"cuMemGetInfo", 3020, 0},
    {"cuMemPrefetchAsync", 12020, 0},
};

static struct hook *hook_for(const char *base, int version, bool stream_per_thread) {
    const char *suffix = "";
    for (size_t i = 0; i < COUNT(versions); i++) {
        if (strcmp(base, versions[i].name) || version < versions[i].second_since) continue;
        suffix = versions[i].third_since && version >= versions[i].third_since ? "_v3" : "_v2";
    }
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
