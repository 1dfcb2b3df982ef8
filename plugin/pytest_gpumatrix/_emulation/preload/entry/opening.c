/* Keeps a library from binding to the driver past this one, as RTLD_DEEPBIND and dlmopen would let it.
 *
 * It is opened in the usual way instead. That may give it other symbols than it expects, which is noted.
 */
#include "../driver/driver.h"
#include "../ledger/ledger.h"

typedef void *(*open_function)(const char *, int);
typedef void *(*open_apart_function)(Lmid_t, const char *, int);

/* A run that is only watched is left as it is, and so are NVIDIA's libraries among themselves. */
static __attribute__((noinline)) bool is_opened_as_usual(const char *path, const void *caller) {
    if (!path || !(*profile()->text || forbids_managed_memory())) return false;
    struct library *library = library_at(caller);
    if (library && library->nvidia) return false;
    const char *slash = strrchr(path, '/');
    NOTE(REBOUND, slash ? slash + 1 : path, "rebound");
    return true;
}

/* A monitor such as nvidia-smi opens the driver only to ask for its version. */
static __attribute__((noinline)) void notice_driver(const char *path, const void *caller) {
    if (!path || !starts_with(basename(path), "libcuda.so")) return;
    struct library *library = library_at(caller);
    const char *name = library ? library->name : "";
    if (!starts_with(name, "libnvidia-ml") && !starts_with(name, "nvidia-smi")) enlist(LOADED_DRIVER);
}

/* Both must end in a jump (-O2): glibc finds the caller's search path from the return address. */
EXPORTED void *dlopen(const char *path, int flags) {
    static open_function real;
    if (!real) real = real_dlsym(RTLD_NEXT, "dlopen");
    notice_driver(path, CALLER);
    if (flags & RTLD_DEEPBIND && is_opened_as_usual(path, CALLER)) flags &= ~RTLD_DEEPBIND;
    return real(path, flags);
}

EXPORTED void *dlmopen(Lmid_t namespace, const char *path, int flags) {
    static open_apart_function real;
    if (!real) real = real_dlsym(RTLD_NEXT, "dlmopen");
    if ((namespace != LM_ID_BASE || flags & RTLD_DEEPBIND) && is_opened_as_usual(path, CALLER))
        return real(LM_ID_BASE, path, flags & ~RTLD_DEEPBIND);
    return real(namespace, path, flags);
}
