/* Reads the profile from the environment, as variables.py wrote it. */
#include "base.h"
#include <pthread.h>
#include <strings.h>

static struct profile current = {.prefetch = 1};

static const char *field(const char *name) {
    char start[64];
    snprintf(start, sizeof start, ";%s=", name);
    const char *found = strstr(current.text, start);
    return found ? found + strlen(start) : "";
}

static uint64_t number(const char *name) { return strtoull(field(name), NULL, 10); }

static void read_profile(void) {
    const char *text = getenv("GPUMATRIX_PROFILE");
    if (!text || !starts_with(text, "name=")) return;
    snprintf(current.text, sizeof current.text, "%s", text);
    int major, minor;
    if (sscanf(field("cc"), "%d.%d", &major, &minor) == 2) current.capability = major * 10 + minor;
    sscanf(field("device_name"), "%255[^;]", current.device_name);
    current.prefetch = number("prefetch");
    current.simulated = number("simulated");
    current.multiprocessors = number("multiprocessors");
    current.lacks_pools = number("lacks_pools");
    current.blocks = number("blocks");
    current.threads = number("threads");
    current.shared_block = number("shared_block");
    current.shared_multiprocessor = number("shared_multiprocessor");
    current.memory = number("memory");
    current.driver_memory = number("driver_memory");
    current.context_memory = number("context_memory");
}

/* Another library's constructor may call CUDA before ours has run. */
const struct profile *profile(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_profile);
    return &current;
}

/* A process may switch this on at any time, and never off. */
bool forbids_managed_memory(void) {
    static bool forbidden;
    const char *value = getenv("GPUMATRIX_NO_MANAGED_MEMORY");
    if (value && *value && strcmp(value, "0") && strcasecmp(value, "false") && strcasecmp(value, "no"))
        forbidden = true;
    return forbidden;
}

__attribute__((constructor)) static void read_before_the_program_changes_it(void) {
    profile();
    forbids_managed_memory();
}
