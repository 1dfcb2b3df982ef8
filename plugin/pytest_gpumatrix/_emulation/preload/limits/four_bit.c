/* Lets bitsandbytes choose its fused 4-bit kernel by the real chip, where the real chip's code is
 * substituted.
 *
 * From 0.50 it compiles each tile size only for the chips that use it, so the card's choice is a stub here.
 * The card still decides, in Python, whether a fused kernel is used at all.
 */
#include "limits.h"

enum { FIRST_WITH_TILED_KERNELS = 75 };

static bool has_chosen_by_real_chip;

bool is_substituted_four_bit_kernel(const char *kernel) {
    return has_chosen_by_real_chip && strstr(kernel, "gemm_4bit_sm");
}

static int runtime_attribute(struct call *call) { /* cudaDeviceGetAttribute(int *value, attribute, device) */
    int status = forward(call);
    if (status != SUCCESS || profile()->simulated || profile()->capability < FIRST_WITH_TILED_KERNELS)
        return status;
    struct library *caller = calling_library(call);
    if (!starts_with(caller->name, "libbitsandbytes_") ||
        strcmp(function_at(call->caller), "_Z13get_gpu_propsv"))
        return status;
    if (!is_wholly_substituted(caller)) return status; /* a build from source runs the card's own choice */
    has_chosen_by_real_chip = true;
    return DRIVER(cuDeviceGetAttribute, call->argument[0], call->argument[1], call->argument[2]);
}
REPLACE(cudaDeviceGetAttribute, runtime_attribute)
