/* Tells which loaded library an address belongs to, and so who is calling. */
#include "base.h"
#include <link.h>
#include <pthread.h>

/* The last is this library, which seems to be the caller where one of the others ends in a jump. */
static const char *const nvidias[] = {
    "libcuda.",     "libcublas",   "libcudnn",    "libcufft",   "libcufile",     "libcupti",   "libcurand",
    "libcusolver",  "libcusparse", "libcutensor", "libnccl",    "libnpp",        "libnvidia-", "libnvinfer",
    "libnvJitLink", "libnvjpeg",   "libnvrtc",    "libnvshmem", "libgpumatrix-",
};
static const char *const followers_of_torch[] = {
    "/libtorch_", "/libc10", "/libbitsandbytes_cuda", "/torchvision/", "/torchaudio/",
};

struct search {
    word address;
    const char *start, *path;
    word base;
};

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int is_wanted(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    bool found = search->start && starts_with(file_name(info->dlpi_name), search->start);
    for (int i = 0; !search->start && i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        word offset = search->address - info->dlpi_addr - segment->p_vaddr;
        found |= segment->p_type == PT_LOAD && offset < segment->p_memsz;
    }
    if (found) {
        search->path = info->dlpi_name;
        search->base = info->dlpi_addr;
    }
    return found;
}

static struct library *describe(const char *path, word base) {
    extern char *program_invocation_short_name;
    struct library *library = zeroed(sizeof *library);
    library->path = strdup(path);
    library->name = *path ? file_name(library->path) : program_invocation_short_name;
    library->base = base;
    for (size_t i = 0; i < COUNT(nvidias); i++) library->nvidia |= starts_with(library->name, nvidias[i]);
    for (size_t i = 0; i < COUNT(followers_of_torch); i++)
        library->follows_torch |= strstr(path, followers_of_torch[i]) != NULL;
    return library;
}

/* A fork waits for the walks under way: its child would inherit the loader's lock, and wait for ever. */
static pthread_rwlock_t walks = PTHREAD_RWLOCK_INITIALIZER;

static void stop_walks(void) { pthread_rwlock_wrlock(&walks); }
static void allow_walks(void) { pthread_rwlock_unlock(&walks); }
static void renew_walks(void) { walks = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER; }

__attribute__((constructor)) static void survive_forks(void) {
    pthread_atfork(stop_walks, allow_walks, renew_walks);
}

static bool walk(struct search *search) {
    bool locked = !pthread_rwlock_rdlock(&walks); /* it fails in the thread that is forking */
    bool found = dl_iterate_phdr(is_wanted, search);
    if (locked) allow_walks();
    return found;
}

/* dladdr would tell too, but it searches all of libtorch's symbols on each call. */
static struct library *find(struct search search) {
    static struct library *known;
    if (!walk(&search)) return NULL;
    lock();
    struct library *library = known;
    while (library && (library->base != search.base || strcmp(library->path, search.path)))
        library = library->next;
    if (!library) {
        library = describe(search.path, search.base);
        library->next = known;
        known = library;
    }
    unlock();
    return library;
}

struct library *library_at(const void *address) { return find((struct search){.address = (word)address}); }
struct library *library_named(const char *start) { return find((struct search){.start = start}); }

/* The symbol as this library and its dependencies have it, unless that is one of ours. */
void *symbol_in(const struct library *library, const char *name) {
    void *handle = library && *library->path ? dlopen(library->path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle) return NULL;
    void *found = real_dlsym(handle, name);
    dlclose(handle);
    return found && library_at(found) != library_at(nvidias) ? found : NULL;
}

/* The exported function that holds this address, or "". */
const char *function_at(const void *address) {
    static struct table names;
    char *name = table_get(&names, (word)address);
    if (!name) {
        Dl_info place;
        name = strdup(dladdr(address, &place) && place.dli_sname ? place.dli_sname : "");
        table_put(&names, (word)address, name);
    }
    return name;
}

struct library *simulated_driver(void) {
    void *mark = profile()->simulated ? real_dlsym(RTLD_NEXT, "gpumatrix_unanswered") : NULL;
    return mark ? library_at(mark) : NULL;
}

struct library *simulated_runtime(void) {
    static struct library *found;
    return found || !profile()->simulated ? found : (found = library_named("libsimulated-"));
}
