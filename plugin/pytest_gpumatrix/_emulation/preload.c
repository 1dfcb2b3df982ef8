/* Preloaded into every process under a profile. It answers for the GPU, as GPUMATRIX_PROFILE says.
 *
 * The compute capability changes for every caller but torch's native code and NVIDIA's own libraries:
 * those choose machine code by it, which must fit the real chip.
 *
 * Without prefetch, the device says so, a prefetch fails as it does on Maxwell or Windows, and managed
 * allocations are served from pinned host memory, so that none reaches the driver.
 *
 * No CUDA header is needed, and callers reach these functions in three ways: by linking, through dlsym
 * (ctypes), or through cuGetProcAddress (a statically linked runtime).
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLER __builtin_return_address(0)

enum { SUCCESS = 0, OUT_OF_MEMORY = 2, NOT_INITIALISED = 3, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };
enum { MAJOR = 75, MINOR = 76, CONCURRENT_MANAGED_ACCESS = 89 };
enum { PORTABLE = 1, DEVICE_MAPPED = 2 };
/* Byte offsets in cudaDeviceProp, from the headers of CUDA 11.7, 12.1, 12.9 and 13.0. */
enum { MAJOR_AT = 360, MINOR_AT = 364, MANAGED_ACCESS_AT = 676, MANAGED_ACCESS_AT_13 = 656 };

/* Every function here takes at most five arguments, each of which travels in one integer register. */
typedef uintptr_t word;
typedef int (*function)(word, word, word, word, word);

static struct { char text[512]; int major, minor, prefetch; } profile = {"", 0, 0, 1};

__attribute__((constructor)) static void read_profile(void) {
    const char *text = getenv("GPUMATRIX_PROFILE");
    if (text && sscanf(text, "%*[^;];prefetch=%d;cc=%d.%d", &profile.prefetch, &profile.major, &profile.minor))
        snprintf(profile.text, sizeof profile.text, "%s", text);
}

/* ---- Who is asking, and where the real function is ---- */

static void *(*real_dlsym(void))(void *, const char *) {
    static void *(*found)(void *, const char *);
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    for (size_t i = 0; !found && i < sizeof versions / sizeof *versions; i++)
        found = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

struct search { word address; const char *path; };

static int holds_address(struct dl_phdr_info *library, size_t size, void *data) {
    struct search *search = data;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        word start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) {
            search->path = library->dlpi_name;
            return 1;
        }
    }
    return 0;
}

/* dladdr would tell too, but searches the symbols of libtorch on each call. */
static const char *library_at(const void *address) {
    struct search search = {(word)address, ""};
    dl_iterate_phdr(holds_address, &search);
    return search.path;
}

static int sees_real_chip(const void *caller) {
    static const char *const prefixes[] = {
        "libtorch_", "libc10", "libcuda.", "libcudart", "libcublas", "libcudnn", "libcufft", "libcufile",
        "libcupti", "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl", "libnv"};
    const char *path = library_at(caller), *slash = strrchr(path, '/');
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (!strncmp(slash ? slash + 1 : path, prefixes[i], strlen(prefixes[i]))) return 1;
    return 0;
}

/* The function as the library at `path` and its dependencies have it, unless that is one of ours. */
static function look_in(const char *path, const char *name) {
    void *library = path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? real_dlsym()(library, name) : NULL;
    if (library) dlclose(library);
    return found && library_at(found) != library_at(&profile) ? (function)found : NULL;
}

static function handed_out(const char *name);

/* One process may hold two CUDA runtimes, so the caller's own comes first. */
static int call_real(const char *name, const void *caller, word a, word b, word c, word d, word e) {
    function real = look_in(library_at(caller), name);
    if (!real) real = handed_out(name);
    if (!real) real = (function)real_dlsym()(RTLD_NEXT, name);
    if (!real) real = look_in("libcuda.so.1", name);
    return real ? real(a, b, c, d, e) : NOT_INITIALISED;
}

#define ARGUMENTS word a, word b, word c, word d, word e
#define REAL call_real(name, caller, a, b, c, d, e)
#define EXPORT(symbol, handler) int symbol(ARGUMENTS) { return handler(#symbol, CALLER, a, b, c, d, e); }
#define HANDLER(handler) static int handler(const char *name, const void *caller, ARGUMENTS)

/* ---- What the device says about itself ---- */

static void change_capability(const void *caller, int *major, int *minor) {
    if (!profile.major || sees_real_chip(caller)) return;
    if (major) *major = profile.major;
    if (minor) *minor = profile.minor;
}

HANDLER(attribute) { /* (int *value, attribute, device) */
    int status = REAL, *value = (int *)a, which = (int)b;
    if (status != SUCCESS) return status;
    if (which == MAJOR) change_capability(caller, value, NULL);
    if (which == MINOR) change_capability(caller, NULL, value);
    if (which == CONCURRENT_MANAGED_ACCESS && !profile.prefetch) *value = 0;
    return status;
}

HANDLER(capability) { /* (int *major, int *minor, device) */
    int status = REAL;
    if (status == SUCCESS) change_capability(caller, (int *)a, (int *)b);
    return status;
}

HANDLER(nvml_capability) { /* (device, int *major, int *minor) */
    int status = REAL;
    if (status == SUCCESS) change_capability(caller, (int *)b, (int *)c);
    return status;
}

/* A function of the runtime that serves `name` to this caller. */
static function runtime_function(const char *wanted, const char *name, const void *caller) {
    function found = look_in(library_at(caller), wanted), sibling = handed_out(name);
    if (!found && sibling) found = look_in(library_at(sibling), wanted);
    return found ? found : (function)real_dlsym()(RTLD_NEXT, wanted);
}

HANDLER(properties) { /* (cudaDeviceProp *, device) */
    int status = REAL, version = 0;
    if (status != SUCCESS) return status;
    change_capability(caller, (int *)(a + MAJOR_AT), (int *)(a + MINOR_AT));
    function ask_version = profile.prefetch ? NULL : runtime_function("cudaRuntimeGetVersion", name, caller);
    if (ask_version && ask_version((word)&version, 0, 0, 0, 0) == SUCCESS && version < 14000)
        *(int *)(a + (version < 13000 ? MANAGED_ACCESS_AT : MANAGED_ACCESS_AT_13)) = 0;
    return status;
}

/* ---- Managed memory ---- */

struct block { word memory; struct block *next; };
static struct block *blocks;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static int call_driver(const char *name, word a, word b, word c) {
    static void *driver;
    if (!driver) driver = dlopen("libcuda.so.1", RTLD_LAZY);
    function real = driver ? (function)real_dlsym()(driver, name) : NULL;
    return real ? real(a, b, c, 0, 0) : NOT_INITIALISED;
}

HANDLER(allocate) { /* (void **memory, size, flags) */
    if (profile.prefetch) return REAL;
    int status = call_driver("cuMemHostAlloc", a, b, PORTABLE | DEVICE_MAPPED);
    if ((status == NOT_INITIALISED || status == INVALID_CONTEXT) && !strncmp(name, "cuda", 4)) {
        function start_runtime = runtime_function("cudaFree", name, caller); /* cudaFree(0) makes a context */
        if (start_runtime && start_runtime(0, 0, 0, 0, 0) == SUCCESS)
            status = call_driver("cuMemHostAlloc", a, b, PORTABLE | DEVICE_MAPPED);
    }
    if (status != SUCCESS) return status;
    struct block *block = malloc(sizeof *block);
    if (!block) return OUT_OF_MEMORY;
    pthread_mutex_lock(&blocks_lock);
    *block = (struct block){*(word *)a, blocks};
    blocks = block;
    pthread_mutex_unlock(&blocks_lock);
    return SUCCESS;
}

HANDLER(release) { /* (void *memory) */
    pthread_mutex_lock(&blocks_lock);
    struct block **link = &blocks;
    while (*link && (*link)->memory != a) link = &(*link)->next;
    struct block *block = *link;
    if (block) *link = block->next;
    pthread_mutex_unlock(&blocks_lock);
    if (!block) return REAL;
    free(block);
    return call_driver("cuMemFreeHost", a, 0, 0);
}

HANDLER(prefetch) { return profile.prefetch ? REAL : INVALID_DEVICE; }

/* ---- Callers that look functions up ---- */

static void *replacement(const char *name, void *real);

HANDLER(entry_point) { /* (const char *base_name, void **function, int cuda_version, flags, status) */
    int status = REAL;
    const char *wanted = (const char *)a;
    void **found = (void **)b;
    if (status != SUCCESS || !*found || sees_real_chip(caller)) return status;
    if (!strcmp(wanted, "cuGetProcAddress") && (int)c >= 12000) wanted = "cuGetProcAddress_v2";
    if (!strcmp(wanted, "cuMemFree")) wanted = "cuMemFree_v2";
    *found = replacement(wanted, *found);
    return status;
}

#define ANSWERED(X) \
    X(cudaDeviceGetAttribute, attribute) X(cuDeviceGetAttribute, attribute) \
    X(cudaGetDeviceProperties, properties) X(cudaGetDeviceProperties_v2, properties) \
    X(cuDeviceComputeCapability, capability) X(nvmlDeviceGetCudaComputeCapability, nvml_capability) \
    X(cuGetProcAddress, entry_point) X(cuGetProcAddress_v2, entry_point)
#define DIVERTED(X) \
    X(cudaMallocManaged, allocate) X(cuMemAllocManaged, allocate) X(cudaFree, release) X(cuMemFree_v2, release) \
    X(cudaMemPrefetchAsync, prefetch) X(cudaMemPrefetchAsync_ptsz, prefetch) \
    X(cudaMemPrefetchAsync_v2, prefetch) X(cudaMemPrefetchAsync_v2_ptsz, prefetch) \
    X(cuMemPrefetchAsync, prefetch) X(cuMemPrefetchAsync_ptsz, prefetch) \
    X(cuMemPrefetchAsync_v2, prefetch) X(cuMemPrefetchAsync_v2_ptsz, prefetch)
ANSWERED(EXPORT)
DIVERTED(EXPORT)

#define ALWAYS(symbol, handler) {#symbol, symbol, 0, NULL},
#define WITHOUT_PREFETCH(symbol, handler) {#symbol, symbol, 1, NULL},
static struct entry { const char *name; function ours; int about_memory; function real; } entries[] = {
    ANSWERED(ALWAYS) DIVERTED(WITHOUT_PREFETCH)};

static struct entry *find_entry(const char *name) {
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!strcmp(name, entries[i].name)) return entries[i].about_memory && profile.prefetch ? NULL : &entries[i];
    return NULL;
}

static function handed_out(const char *name) {
    struct entry *entry = find_entry(name);
    return entry ? entry->real : NULL;
}

static void *replacement(const char *name, void *real) {
    struct entry *entry = real ? find_entry(name) : NULL;
    if (!entry || real == (void *)entry->ours) return real;
    entry->real = (function)real;
    return entry->ours;
}

void *dlsym(void *library, const char *name) {
    int named = library != RTLD_DEFAULT && library != RTLD_NEXT;
    if (named && profile.text[0] && find_entry(name) && !sees_real_chip(CALLER))
        return replacement(name, real_dlsym()(library, name));
    /* Must compile to a jump (-O2): glibc finds RTLD_NEXT and RTLD_DEFAULT from the return address. */
    return real_dlsym()(library, name);
}

/* The profile in force, or "" where another preloaded library stands in front of this one. */
const char *gpumatrix_profile(void) {
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (entries[i].about_memory && real_dlsym()(RTLD_DEFAULT, entries[i].name) != (void *)entries[i].ours)
            return "";
    return profile.text;
}
