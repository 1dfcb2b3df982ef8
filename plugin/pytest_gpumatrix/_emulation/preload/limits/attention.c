/* Lets torch choose its memory-efficient attention kernel by the real chip.
 *
 * torch has such kernels for each generation below 8.0, and a newer chip's cubin holds only stubs of them.
 * The card still decides whether this back end is used at all; the real chip's kernel then runs.
 */
#include "limits.h"

/* Byte offsets in cudaDeviceProp. The shared memory limits move between versions, within this range. */
enum { MAJOR_AT = 360, MINOR_AT = 364, LIMITS_FROM = 600, LIMITS_TO = 720, COPIED = 760 };
enum { FIRST_WITH_BF16_KERNELS = 80 };

static __thread bool asking_for_real_chip;

static bool card_has_own_kernels(void) {
    return profile()->capability && profile()->capability < FIRST_WITH_BF16_KERNELS && !profile()->simulated;
}

bool is_substituted_attention(const char *kernel) {
    return card_has_own_kernels() && strstr(kernel, "fmha_cutlass");
}

static void *torch_function(const char *name, const void *caller) {
    void *found = symbol_in(library_at(caller), name) ?: symbol_in(library_named("libtorch_cuda"), name);
    return found ?: real_dlsym(RTLD_NEXT, name);
}

static bool chooses_attention_kernel(const void *caller) {
    const char *name = function_at(caller);
    return starts_with(name, "_ZN2at6native28_efficient_attention_forward") ||
           starts_with(name, "_ZN2at6native29_efficient_attention_backward");
}

static void *as_seen_by(const void *caller, void *properties) {
    static __thread uint64_t copy[256];
    if (!card_has_own_kernels() || !(asking_for_real_chip || chooses_attention_kernel(caller)))
        return properties;
    char *bytes = memcpy(copy, properties, COPIED);
    int real = real_capability(), major = real / 10, minor = real % 10;
    memcpy(bytes + MAJOR_AT, &major, sizeof major);
    memcpy(bytes + MINOR_AT, &minor, sizeof minor);
    uint64_t shared = real_attribute(SHARED_PER_BLOCK_OPT_IN);
    for (size_t i = LIMITS_FROM / sizeof *copy; i < LIMITS_TO / sizeof *copy; i++)
        if (copy[i] == profile()->shared_block) copy[i] = shared;
    return copy;
}

/* at::cuda::getDeviceProperties, whose device is an int8_t, and was an int64_t up to torch 2.1. */
#define REPLACE_PROPERTIES(symbol) \
    EXPORTED void *symbol(word device) { \
        static void *(*real)(word); \
        if (!real) real = torch_function(#symbol, CALLER); \
        return as_seen_by(CALLER, real(device)); \
    }
REPLACE_PROPERTIES(_ZN2at4cuda19getDevicePropertiesEa)
REPLACE_PROPERTIES(_ZN2at4cuda19getDevicePropertiesEl)

/* sdp::can_use_mem_efficient_attention. Newer chips ask for better aligned heads, so both must agree. */
EXPORTED bool _ZN3sdp31can_use_mem_efficient_attentionERKNS_10sdp_paramsEb(const void *inputs,
                                                                           bool explains) {
    static bool (*real)(const void *, bool);
    if (!real) real = torch_function(__func__, CALLER);
    bool on_card = real(inputs, explains);
    if (!on_card || !card_has_own_kernels()) return on_card;
    asking_for_real_chip = true;
    bool on_real_chip = real(inputs, false);
    asking_for_real_chip = false;
    /* torch asks for an explanation when no other back end is left. */
    if (!on_real_chip && explains)
        NOTE(DOUBT, "",
             "only the card itself has a memory-efficient attention kernel for heads of this size");
    return on_real_chip;
}
