/* What the card says about itself, through the driver and NVML. */
#include "limits.h"

/* ---- The driver ---- */

static int attribute(struct call *call) { /* (int *value, attribute, device) */
    const struct profile *card = profile();
    count_question();
    int status = forward(call), *value = (int *)call->argument[0], which = (int)call->argument[1];
    if (status != SUCCESS) return status;
    if (which == CONCURRENT_MANAGED_ACCESS && !card->prefetch) *value = 0;
    if (!card->capability || !sees_profile(call)) return status;
    if (which == MULTIPROCESSORS) *value = card_multiprocessors();
    if (which == THREADS_PER_MULTIPROCESSOR && card->threads) *value = card->threads;
    if (which == BLOCKS_PER_MULTIPROCESSOR && card->blocks) *value = card->blocks;
    if (which == RESERVED_SHARED_PER_BLOCK) *value = reserved_shared_memory();
    if ((which == MEMORY_POOLS || which == POOL_HANDLE_TYPES) && card->lacks_pools) *value = 0;
    if (which == MAJOR) *value = card->capability / 10;
    if (which == MINOR) *value = card->capability % 10;
    if (which == SHARED_PER_BLOCK_OPT_IN && card->shared_block) *value = card->shared_block;
    if (which == SHARED_PER_MULTIPROCESSOR && card->shared_multiprocessor)
        *value = card->shared_multiprocessor;
    if ((which == CLUSTER_LAUNCH || which == TENSOR_MAP_ACCESS) && card->capability < 90) *value = 0;
    return status;
}
REPLACE(cuDeviceGetAttribute, attribute)

static int give_capability(struct call *call, word major, word minor) {
    count_question();
    int status = forward(call), capability = profile()->capability;
    if (status == SUCCESS && capability && sees_profile(call)) {
        *(int *)major = capability / 10;
        *(int *)minor = capability % 10;
    }
    return status;
}

static int give_name(struct call *call, word text, word size) {
    int status = forward(call);
    if (status == SUCCESS && *profile()->device_name && sees_profile(call))
        snprintf((char *)text, (unsigned)size, "%s", profile()->device_name);
    return status;
}

static int capability(struct call *call) {
    return give_capability(call, call->argument[0], call->argument[1]);
}
REPLACE(cuDeviceComputeCapability, capability)

static int name(struct call *call) { return give_name(call, call->argument[0], call->argument[1]); }
REPLACE(cuDeviceGetName, name)

/* As on a real card, CUDA's total leaves out the driver's share, and NVML's does not. */
static uint64_t offered_memory(void) { return profile()->memory - profile()->driver_memory; }

static uint64_t free_memory(int card) {
    uint64_t used = memory_in_use(card);
    return used < profile()->memory ? profile()->memory - used : 0;
}

static int total_memory(struct call *call) { /* (size_t *bytes, device) */
    int status = forward(call);
    if (status == SUCCESS && profile()->memory) *(size_t *)call->argument[0] = offered_memory();
    return status;
}
REPLACE(cuDeviceTotalMem_v2, total_memory)

static int memory_info(struct call *call) { /* (size_t *free, size_t *total) */
    count_question();
    int status = forward(call);
    size_t *available = (size_t *)call->argument[0], *total = (size_t *)call->argument[1];
    if (status != SUCCESS || !profile()->memory) return status;
    int card = current_card();
    charge(card, 0); /* the caller has a context by now */
    if (available) *available = free_memory(card);
    if (total) *total = offered_memory();
    return status;
}
REPLACE(cuMemGetInfo_v2, memory_info)

/* ---- NVML, whose functions take the device first ---- */

static int nvml_capability(struct call *call) {
    return give_capability(call, call->argument[1], call->argument[2]);
}
REPLACE(nvmlDeviceGetCudaComputeCapability, nvml_capability)

static int nvml_name(struct call *call) { return give_name(call, call->argument[1], call->argument[2]); }
REPLACE(nvmlDeviceGetName, nvml_name)

static int nvml_architecture(struct call *call) {
    enum { KEPLER = 2 };
    static const int first_capabilities[] = {30, 50, 60, 70, 75, 80, 89, 90, 100}; /* in NVML's order */
    int status = forward(call);
    if (status != SUCCESS || !sees_profile(call)) return status;
    for (size_t i = 0; i < COUNT(first_capabilities); i++)
        if (profile()->capability >= first_capabilities[i]) *(unsigned *)call->argument[1] = KEPLER + i;
    return status;
}
REPLACE(nvmlDeviceGetArchitecture, nvml_architecture)

static int nvml_memory(struct call *call) {
    int status = forward(call);
    if (status != SUCCESS || !profile()->memory) return status;
    unsigned card = 0;
    SIBLING(call, nvmlDeviceGetIndex, call->argument[0], (word)&card);
    uint64_t total = profile()->memory, available = free_memory(card),
             *fields = (uint64_t *)call->argument[1];
    if (strstr(call->hook->name, "_v2")) { /* (version, total, reserved, free, used) */
        uint64_t answer[] = {total, profile()->driver_memory, available, offered_memory() - available};
        memcpy(fields + 1, answer, sizeof answer);
    } else {
        uint64_t answer[] = {total, available, total - available};
        memcpy(fields, answer, sizeof answer);
    }
    return status;
}
REPLACE(nvmlDeviceGetMemoryInfo, nvml_memory)
REPLACE(nvmlDeviceGetMemoryInfo_v2, nvml_memory)
