/* Counts launches, and stops those that the card would refuse or that would give wrong numbers. */
#include "limits.h"

static struct ruling ruling_on_substituted(struct kernel *kernel, word handle) {
    const char *library = kernel->image->library;
    struct ruling floor = floor_for(kernel->name, 0);
    if (floor.note || is_real_chips_choice(kernel->name)) return floor;
    enum stub stub = stub_in(kernel, handle);
    if (stub == NO_STUB) return (struct ruling){0};
    if (stub == ABSENT_ON_CARD)
        return (struct ruling){note_for(MISSING_CODE, library, "%s", kernel->name), NOT_FOUND};
    if (stub == STUB_ON_CARD)
        return (struct ruling){
            note_for(DOUBT, library,
                     "%s holds only a stub for the card, where the real chip has the kernel %s", library,
                     kernel->name),
            SUCCESS};
    return (struct ruling){
        note_for(DOUBT, library,
                 "only the card itself can run a kernel of %s, which is empty for the real chip: %s", library,
                 kernel->name),
        NOT_SUPPORTED};
}

static struct ruling ruling_on_simulated(struct kernel *kernel, word handle) {
    const char *library = kernel->image->library;
    enum stub stub = may_be_stub_on_card(kernel) ? stub_in(kernel, handle) : NO_STUB;
    if (stub == ABSENT_ON_CARD)
        return (struct ruling){note_for(MISSING_CODE, library, "%s", kernel->name), NOT_FOUND};
    if (stub != STUB_ON_CARD) return (struct ruling){0};
    return (struct ruling){note_for(DOUBT, library,
                                    "%s holds only a stub for the card, where other cards have the kernel %s",
                                    library, kernel->name),
                           SUCCESS};
}

/* Threads that meet here come to the same ruling. */
static void rule_on(struct kernel *kernel, word handle) {
    if (kernel->image->fate == UNSEEN) kernel->image = judge_launching_library() ?: kernel->image;
    const char *library = kernel->image->library;
    enum fate fate = kernel->image->fate;
    struct ruling ruling = {0};
    bool runs = !profile()->simulated;
    if (runs && fate == RUNS_OWN) kernel->notes[0] = note_for(OWN_CODE, library, "own code");
    if (!runs && fate == RUNS_OWN) ruling = ruling_on_simulated(kernel, handle);
    if (fate == RUNS_DROPPED) kernel->notes[1] = note_for(DROPPED, library, "dropped");
    if (fate == RUNS_LACKING) kernel->notes[1] = note_for(MISSING_CODE, library, "%s", kernel->name);
    if (runs && is_substituted(fate)) {
        kernel->notes[0] = note_for(SUBSTITUTED, library, "substituted");
        ruling = ruling_on_substituted(kernel, handle);
    }
    if (fate == LACKS_CODE)
        ruling = (struct ruling){note_for(MISSING_CODE, library, "%s", kernel->name), NO_KERNEL_IMAGE};
    if (fate == CANNOT_RUN)
        ruling = (struct ruling){
            note_for(DOUBT, library, "the real GPU cannot run the card's code in %s", library),
            NOT_SUPPORTED};
    if (fate == UNSEEN)
        ruling.note = note_for(DOUBT, library,
                               "%s loaded code in a way that cannot be inspected, as CUDA 11 runtimes "
                               "do, so it is not known whether the card could run it",
                               library);
    kernel->notes[2] = ruling.note;
    kernel->refusal = ruling.status;
    __atomic_store_n(&kernel->ruled, true, __ATOMIC_RELEASE);
}

static int admit(struct kernel *kernel, word handle) {
    if (!__atomic_load_n(&kernel->ruled, __ATOMIC_ACQUIRE)) rule_on(kernel, handle);
    for (size_t i = 0; i < COUNT(kernel->notes); i++) count(kernel->notes[i]);
    return kernel->refusal;
}

int forward_if_admitted(struct call *call, word handle, unsigned dynamic_shared) {
    if (!profile()->capability) return forward(call);
    if (some_function_has_a_mode() && check_shared_memory(call, handle, dynamic_shared)) return INVALID_VALUE;
    struct library *caller = calling_library(call);
    if (caller->nvidia) count_if_dropped(caller);
    struct kernel *kernel = caller->nvidia ? NULL : kernel_of(handle);
    if (!kernel && !caller->nvidia && handle) doubt_if_it_may_lack_code();
    if (!kernel) return forward(call);
    return admit(kernel, handle) ?: explain_failure(forward(call), kernel->image, kernel->name);
}

static int counted(int status) {
    if (status == SUCCESS) count_launch(current_card);
    else totals()->failed_launches++;
    return status;
}

static int launch(struct call *call) {
    return counted(forward_if_admitted(call, call->argument[0], call->argument[7]));
}
REPLACE_WITH_STREAM(cuLaunchKernel, launch)

static int launch_cooperative(struct call *call) { /* (function, the seven numbers of a shape, ...) */
    const word *size = call->argument + 1;
    struct shape shape = {{size[0], size[1], size[2]}, {size[3], size[4], size[5]}, size[6]};
    word handle = call->argument[0];
    return counted(check_cooperative(call, handle, &shape)
                       ?: forward_if_admitted(call, handle, shape.shared));
}
REPLACE_WITH_STREAM(cuLaunchCooperativeKernel, launch_cooperative)

static int launch_graph(struct call *call) { return counted(forward(call)); }
REPLACE_WITH_STREAM(cuGraphLaunch, launch_graph)

struct launch_attribute {
    unsigned id, padding, value[16];
};
struct launch_config {
    struct shape shape;
    void *stream;
    struct launch_attribute *attributes;
    unsigned count;
};

static const unsigned *value_of(const struct launch_config *config, unsigned id) {
    static const unsigned none[3];
    for (unsigned i = 0; config && i < config->count; i++)
        if (config->attributes[i].id == id) return config->attributes[i].value;
    return none;
}

static bool is_before_hopper(const struct call *call) {
    return profile()->capability && profile()->capability < 90 && sees_profile(call);
}

static int launch_with_config(struct call *call) { /* (config, function, parameters, extra) */
    enum { COOPERATIVE = 2, CLUSTER_DIMENSION = 4 };
    const struct launch_config *config = (const struct launch_config *)call->argument[0];
    const unsigned *cluster = value_of(config, CLUSTER_DIMENSION);
    if (cluster[0] * cluster[1] * cluster[2] > 1 && is_before_hopper(call)) {
        NOTE(REFUSED, calling_library(call)->name, "clusters of thread blocks need capability 9.0");
        return counted(INVALID_CLUSTER_SIZE);
    }
    word handle = call->argument[1];
    unsigned shared = config ? config->shape.shared : 0;
    int refusal = *value_of(config, COOPERATIVE) ? check_cooperative(call, handle, &config->shape) : SUCCESS;
    if (!refusal && *value_of(config, SHARED_MEMORY_MODE))
        refusal = check_shared_memory(call, handle, shared);
    return counted(refusal ?: forward_if_admitted(call, handle, shared));
}
REPLACE_WITH_STREAM(cuLaunchKernelEx, launch_with_config)

static int encode_tensor_map(struct call *call) {
    if (!is_before_hopper(call)) return forward(call);
    NOTE(REFUSED, calling_library(call)->name, "tensor maps need capability 9.0");
    return NOT_SUPPORTED;
}
REPLACE(cuTensorMapEncodeTiled, encode_tensor_map)
REPLACE(cuTensorMapEncodeIm2col, encode_tensor_map)
