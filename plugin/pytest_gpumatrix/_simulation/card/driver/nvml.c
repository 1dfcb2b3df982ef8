/* NVML's calls that list and describe cards. The preloaded library fills in the memory that is in use. */
#include "driver.h"

enum { INVALID_ARGUMENT = 2, NVML_NOT_SUPPORTED = 3 };

NO_EFFECT(nvmlInit)
NO_EFFECT(nvmlInit_v2)
NO_EFFECT(nvmlInitWithFlags)
NO_EFFECT(nvmlShutdown)

API const char *nvmlErrorString(int error) { return error ? "Not Supported" : "Success"; }

API int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    snprintf(text, size, "580.0"); /* the branch of DRIVER_CUDA_VERSION */
    return SUCCESS;
}

API int nvmlSystemGetCudaDriverVersion(int *version) {
    *version = DRIVER_CUDA_VERSION;
    return SUCCESS;
}
ALIAS(nvmlSystemGetCudaDriverVersion_v2, nvmlSystemGetCudaDriverVersion)

API int nvmlDeviceGetCount(unsigned *count) {
    *count = 1;
    return SUCCESS;
}
ALIAS(nvmlDeviceGetCount_v2, nvmlDeviceGetCount)

API int nvmlDeviceGetHandleByIndex(unsigned index, const void **device) {
    *device = card_uuid;
    return index ? INVALID_ARGUMENT : SUCCESS;
}
ALIAS(nvmlDeviceGetHandleByIndex_v2, nvmlDeviceGetHandleByIndex)

API int nvmlDeviceGetHandleByUUID(const char *name, const void **device) {
    return nvmlDeviceGetHandleByIndex(0, device);
}
ALIAS(nvmlDeviceGetHandleByPciBusId_v2, nvmlDeviceGetHandleByUUID)

API int nvmlDeviceGetIndex(void *device, unsigned *index) {
    *index = 0;
    return SUCCESS;
}

API int nvmlDeviceGetName(void *device, char *name, unsigned size) {
    snprintf(name, size, "%s", card().name);
    return SUCCESS;
}

API int nvmlDeviceGetUUID(void *device, char *text, unsigned size) {
    char whole[48] = "GPU", *end = whole + strlen(whole);
    for (size_t i = 0; i < sizeof card_uuid; i++)
        end += sprintf(end, !i || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", card_uuid[i]);
    snprintf(text, size, "%s", whole);
    return SUCCESS;
}

API int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    *major = card().capability / 10;
    *minor = card().capability % 10;
    return SUCCESS;
}

NO_EFFECT(nvmlDeviceGetArchitecture) /* the preloaded library writes it */

API int nvmlDeviceGetMemoryInfo(void *device, uint64_t *total_free_used) {
    memcpy(total_free_used, (uint64_t[]){card().memory, card().memory, 0}, sizeof(uint64_t[3]));
    return SUCCESS;
}

API int nvmlDeviceGetMemoryInfo_v2(void *device,
                                   uint64_t *fields) { /* version, total, reserved, free, used */
    memcpy(fields + 1, (uint64_t[]){card().memory, 0, card().memory, 0}, sizeof(uint64_t[4]));
    return SUCCESS;
}

/* As in a container, which is shown no processes. */
API int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count) {
    *count = 0;
    return SUCCESS;
}
ALIAS(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses)
ALIAS(nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses)

/* A card that is linked to no other gives this answer too. */
API int nvmlDeviceGetGpuFabricInfoV(void) { return NVML_NOT_SUPPORTED; }
