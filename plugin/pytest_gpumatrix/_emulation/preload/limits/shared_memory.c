/* The card's limit on shared memory. Past 48 KiB, which every card has, a kernel must ask for it first. */
#include "limits.h"

enum { STATIC_SHARED_BYTES = 1, MOST_DYNAMIC_SHARED_BYTES = 8 };

static int set_attribute(struct call *call, word handle, int attribute, int value) {
    uint64_t limit = profile()->shared_block;
    if (!limit || !sees_profile(call)) return forward(call);
    struct kernel *kernel = kernel_of(handle);
    if (kernel && kernel->image->fate == LACKS_CODE)
        return explain_failure(NO_KERNEL_IMAGE, kernel->image, kernel->name);
    bool is_limited = attribute == MOST_DYNAMIC_SHARED_BYTES && value > 0 &&
                      !(kernel && is_real_chips_choice(kernel->name));
    if (is_limited) {
        int fixed = kernel_attribute(kernel, handle, STATIC_SHARED_BYTES);
        uint64_t wanted = (uint64_t)value + (fixed > 0 ? fixed : 0);
        if (wanted > limit) {
            NOTE(REFUSED,
                 kernel && kernel->image->library ? kernel->image->library : calling_library(call)->name,
                 "a kernel asked for %lu bytes of shared memory, and the card allows %lu", wanted, limit);
            return INVALID_VALUE;
        }
    }
    int status = forward(call);
    if (is_limited && status == INVALID_VALUE)
        NOTE(DOUBT, "", "the real GPU refused %d bytes of shared memory, which the card allows", value);
    return kernel ? explain_failure(status, kernel->image, kernel->name) : status;
}

static int of_function(struct call *call) { /* (function, attribute, value) */
    return set_attribute(call, call->argument[0], (int)call->argument[1], (int)call->argument[2]);
}
REPLACE(cuFuncSetAttribute, of_function)

static int of_kernel(struct call *call) { /* (attribute, value, kernel, device) */
    return set_attribute(call, call->argument[2], (int)call->argument[0], (int)call->argument[1]);
}
REPLACE(cuKernelSetAttribute, of_kernel)
