/* Starts the driver and describes the card. The preloaded library applies the card's limits. */
#include "driver.h"
#include <unistd.h>

const unsigned char card_uuid[16] = "gpumatrix-simula";

/* A profile that names only an architecture leaves these open. They are generous, so as to cause no fault. */
struct simulated_card card(void) {
    struct simulated_card card = gpumatrix_simulated_card();
    if (!*card.name) card.name = "Simulated GPU";
    card.memory = card.memory ?: 80ull << 30;
    card.multiprocessors = card.multiprocessors ?: 80;
    card.threads = card.threads ?: 2048;
    card.blocks = card.blocks ?: 32;
    card.shared_block = card.shared_block ?: 227 << 10;
    card.shared_multiprocessor = card.shared_multiprocessor ?: 228 << 10;
    return card;
}

static int state = NOT_INITIALIZED;
static bool is_forked;

int readiness(void) { return state; }

static void stop_in_child(void) {
    is_forked |= state == SUCCESS;
    state = NOT_INITIALIZED;
}

__attribute__((constructor)) static void notice_forks(void) { pthread_atfork(NULL, NULL, stop_in_child); }

static bool is_visible(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return !visible || *visible == '0' || starts_with(visible, "GPU-");
}

API int cuInit(unsigned flags) {
    if (flags) return INVALID_VALUE;
    if (state == SUCCESS || is_forked) return state;
    if (!gpumatrix_simulated_card || !gpumatrix_simulated_card().capability || !is_visible())
        return NO_DEVICE;
    return state = SUCCESS;
}

API int cuDriverGetVersion(int *version) {
    *version = DRIVER_CUDA_VERSION;
    return SUCCESS;
}

static int check(int device) { return readiness() ?: device ? INVALID_DEVICE : SUCCESS; }

API int cuDeviceGetCount(int *count) {
    WHEN_READY();
    *count = 1;
    return SUCCESS;
}

API int cuDeviceGet(int *device, int ordinal) {
    *device = 0;
    return check(ordinal);
}

API int cuDeviceGetName(char *name, int size, int device) {
    if (!check(device)) snprintf(name, size, "%s", card().name);
    return check(device);
}

API int cuDeviceGetUuid(unsigned char *uuid, int device) {
    memcpy(uuid, card_uuid, sizeof card_uuid);
    return check(device);
}
ALIAS(cuDeviceGetUuid_v2, cuDeviceGetUuid)

API int cuDeviceGetPCIBusId(char *text, int size, int device) {
    snprintf(text, size, "0000:" BUS_ID);
    return check(device);
}

API int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    if (!check(device)) *bytes = card().memory;
    return check(device);
}

API int cuDeviceComputeCapability(int *major, int *minor, int device) {
    if (check(device)) return check(device);
    *major = card().capability / 10;
    *minor = card().capability % 10;
    return SUCCESS;
}

API int cuDeviceCanAccessPeer(int *can, int device, int peer) {
    *can = 0;
    return check(device) ?: check(peer);
}

/* By the numbers of CUdevice_attribute. A feature that is not listed is one that the card lacks. */
static int attribute_value(int attribute) {
    struct simulated_card it = card();
    switch (attribute) {
    case 1 ... 3: return 1024;  /* threads of a block, and its x and y */
    case 4: return 64;          /* its z */
    case 5: return INT32_MAX;   /* x of a grid */
    case 6 ... 7: return 65535; /* its y and z */
    case 8: return SHARED_WITHOUT_OPT_IN;
    case 9: return 65536;      /* constant memory */
    case 10: return 32;        /* threads of a warp */
    case 11: return INT32_MAX; /* pitch */
    case 12: return 65536;     /* registers of a block */
    case 13: return 1500000;   /* clock, in kHz */
    case 14: return 512;       /* alignment of textures */
    case 16: return it.multiprocessors;
    case 36: return 7000000; /* memory's clock */
    case 37: return 256;     /* memory's bus */
    case 38: return 4 << 20; /* L2 cache */
    case 39: return it.threads;
    case 40: return 2;  /* copy engines */
    case 51: return 32; /* alignment of a texture's pitch */
    case 75: return it.capability / 10;
    case 76: return it.capability % 10;
    case 81: return it.shared_multiprocessor;
    case 82: return 65536; /* registers of a multiprocessor */
    case 97: return it.shared_block;
    case 106: return it.blocks;
    case 15:                              /* copies overlap kernels */
    case 19:                              /* host memory can be mapped */
    case 31:                              /* concurrent kernels */
    case 41:                              /* unified addressing */
    case 78 ... 80:                       /* stream priorities and L1 caches */
    case 83:                              /* managed memory */
    case 89:                              /* its prefetch, which the preloaded library may take away */
    case 91:                              /* registered memory keeps its address */
    case 99:                              /* host memory can be registered */
    case 102:                             /* virtual memory */
    case 115: return true;                /* memory pools */
    case 90:                              /* preemption */
    case 95: return it.capability >= 60;  /* cooperative launches */
    case 120:                             /* clusters */
    case 127: return it.capability >= 90; /* tensor maps */
    default: return 0;
    }
}

API int cuDeviceGetAttribute(int *value, int attribute, int device) {
    if (check(device)) return check(device);
    if (attribute < 1) return INVALID_VALUE;
    *value = attribute_value(attribute);
    return SUCCESS;
}

API int cuGetErrorString(int error, const char **text) {
#define AS_TEXT(name, number, runtime_name, words) error == number ? words:
    *text = ERRORS(AS_TEXT) NULL;
    return *text ? SUCCESS : INVALID_VALUE;
}

API int cuGetErrorName(int error, const char **text) {
#define AS_NAME(name, number, runtime_name, words) error == number ? "CUDA_ERROR_" #name:
    *text = error == SUCCESS ? "CUDA_SUCCESS" : ERRORS(AS_NAME) NULL;
    return *text ? SUCCESS : INVALID_VALUE;
}

NO_EFFECT(cuLogsRegisterCallback)
NO_EFFECT(cuLogsUnregisterCallback)
NO_EFFECT(cuProfilerStart)
NO_EFFECT(cuProfilerStop)
