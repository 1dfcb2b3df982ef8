/* Finds the real function behind each of ours, and calls it. */
#include "driver.h"

struct library *calling_library(const struct call *call) {
    static struct table callers;
    static struct library generated = {.path = "", .name = "generated code"};
    struct library *library = table_get(&callers, (word)call->caller);
    if (!library) {
        library = library_at(call->caller) ?: &generated;
        table_put(&callers, (word)call->caller, library);
    }
    return library;
}

bool sees_profile(const struct call *call) { return !calling_library(call)->nvidia; }

bool is_of_driver(const char *name) {
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

function driver_function(const char *name) {
    static void *driver;
    if (!driver) driver = dlopen("libcuda.so.1", RTLD_LAZY);
    return driver ? real_dlsym(driver, name) : NULL;
}

function simulated_function(const char *name) {
    bool may_be_nvidias = starts_with(name, "cu") || starts_with(name, "nccl");
    function found = may_be_nvidias ? symbol_in(simulated_runtime(), name) : NULL;
    return found && library_at(found) == simulated_runtime() ? found : NULL;
}

static struct library *runtime_looked_in;

void remember_runtime(struct library *looked_in) {
    if (looked_in && starts_with(looked_in->name, "libcudart")) runtime_looked_in = looked_in;
}

/* A caller that is linked with none, such as ctypes, has looked its function up in one just before. */
struct library *runtime_of(const void *caller) {
    static struct table linked;
    static struct library none;
    struct library *runtime = table_get(&linked, (word)caller);
    if (!runtime) {
        void *left_to_nvidia = symbol_in(library_at(caller), "cudaCreateChannelDesc");
        table_put(&linked, (word)caller, runtime = left_to_nvidia ? library_at(left_to_nvidia) : &none);
    }
    return runtime != &none ? runtime : runtime_looked_in ?: library_named("libcudart");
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

void remember_lookup(const struct library *caller, const struct hook *hook, function real) {
    table_put(&looked_up, pair(caller, hook), real);
}

/* A process may hold two versions of a library, so the caller's own comes first. */
static function linked_function(struct call *call) {
    static struct table found;
    const char *name = call->hook->name;
    word key = pair(call->caller, call->hook);
    function real = table_get(&looked_up, pair(calling_library(call), call->hook)) ?: table_get(&found, key);
    if (real) return real;
    real = simulated_function(name) ?: symbol_in(calling_library(call), name);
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
    struct library *library = library_at(real_function(call));
    function found = symbol_in(library, name);
    return found || library != simulated_runtime() ? found : symbol_in(library_named(home_of(name)), name);
}

int invoke(function real, const word *a) {
#define SIX_FROM(n) a[n], a[n + 1], a[n + 2], a[n + 3], a[n + 4], a[n + 5]
    return real ? real(SIX_FROM(0), SIX_FROM(6), SIX_FROM(12), SIX_FROM(18)) : NOT_INITIALISED;
}

int forward(struct call *call) { return invoke(real_function(call), call->argument); }
