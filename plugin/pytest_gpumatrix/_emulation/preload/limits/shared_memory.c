/* The card's limit on shared memory. Past 48 KiB, which every card has, a kernel must ask for it first.
 *
 * Newer CUDA releases let a "mode" lift that need, and then the size is known only at the launch.
 */
#include "limits.h"

enum { STATIC_SHARED_BYTES = 1, MOST_DYNAMIC_SHARED_BYTES = 8, MODE = 17 }; /* attributes of a function */

static bool has_seen_mode;

bool some_function_has_a_mode(void) { return has_seen_mode; }

static bool is_limited(const struct call *call, const struct kernel *kernel) {
    return profile()->shared_block && sees_profile(call) && !(kernel && is_real_chips_choice(kernel->name));
}

int check_shared_memory(struct call *call, word handle, uint64_t dynamic_bytes) {
    struct kernel *kernel = dynamic_bytes && sees_profile(call) ? kernel_of(handle) : NULL;
    if (!dynamic_bytes || !is_limited(call, kernel)) return SUCCESS;
    int fixed = kernel_attribute(kernel, handle, STATIC_SHARED_BYTES);
    uint64_t wanted = dynamic_bytes + (fixed > 0 ? fixed : 0), limit = profile()->shared_block;
    if (wanted <= limit) return SUCCESS;
    NOTE(REFUSED, kernel && kernel->image->library ? kernel->image->library : calling_library(call)->name,
         "a kernel asked for %lu bytes of shared memory, and the card allows %lu", wanted, limit);
    return INVALID_VALUE;
}

static int set_attribute(struct call *call, word handle, int attribute, int value) {
    if (!profile()->shared_block || !sees_profile(call)) return forward(call);
    struct kernel *kernel = kernel_of(handle);
    if (kernel && kernel->image->fate == LACKS_CODE)
        return explain_failure(NO_KERNEL_IMAGE, kernel->image, kernel->name);
    if (attribute == MODE && value) has_seen_mode = true;
    bool asks = attribute == MOST_DYNAMIC_SHARED_BYTES && value > 0 && is_limited(call, kernel);
    if (asks && check_shared_memory(call, handle, value)) return INVALID_VALUE;
    int status = forward(call);
    if (asks && status == INVALID_VALUE)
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
