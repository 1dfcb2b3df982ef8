/* Reaches the dlsym of glibc, since this library replaces that name. */
#include "base.h"

dlsym_function next_dlsym(void) {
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
