/* Graphs that a program builds node by node. A captured graph passes through the usual launches instead. */
#include "limits.h"

struct kernel_node {
    word function;
    struct shape shape;
    void *parameters, *extra;
    word kernel, context;
};
struct memory_node {
    struct placement place;
    char pool[72];
    void *access;
    size_t peers, bytes;
    word address;
};
struct any_node {
    int type, reserved[3];
    union {
        struct kernel_node kernel;
        struct memory_node memory;
    };
};

/* The first version of this node ends before `kernel`, and always has a function. */
static int add_kernel(struct call *call, const struct kernel_node *node) {
    return node ? forward_if_admitted(call, node->function ?: node->kernel, node->shape.shared)
                : forward(call);
}

static int add_memory(struct call *call, const struct memory_node *node) {
    if (!node) return forward(call);
    if (node->place.type == MANAGED_TYPE && diverts_managed_memory())
        return refuse_managed_memory("a graph's node");
    return check_pools(call) ?: allocate_counted(call, &node->address, node->bytes);
}

/* Each takes the node's place, the graph, its dependencies and their number, and then the parameters. */
static int kernel_node(struct call *call) {
    return add_kernel(call, (struct kernel_node *)call->argument[4]);
}
REPLACE(cuGraphAddKernelNode, kernel_node)
REPLACE(cuGraphAddKernelNode_v2, kernel_node)

static int memory_node(struct call *call) {
    return add_memory(call, (struct memory_node *)call->argument[4]);
}
REPLACE(cuGraphAddMemAllocNode, memory_node)

static int any_node(struct call *call) {
    enum { KERNEL = 0, MEMORY = 10 };
    const struct any_node *node = (struct any_node *)call->argument[strstr(call->hook->name, "_v") ? 5 : 4];
    if (node && node->type == KERNEL) return add_kernel(call, &node->kernel);
    return node && node->type == MEMORY ? add_memory(call, &node->memory) : forward(call);
}
REPLACE(cuGraphAddNode, any_node)
REPLACE(cuGraphAddNode_v2, any_node)
REPLACE(cuGraphAddNode_v3, any_node)

static int set_node_attribute(struct call *call) { /* (node, attribute, value *) */
    const unsigned *value = (const unsigned *)call->argument[2];
    if (!profile()->capability || (int)call->argument[1] != SHARED_MEMORY_MODE || !value || !*value)
        return forward(call);
    struct kernel_node node = {0};
    DRIVER(cuGraphKernelNodeGetParams_v2, call->argument[0], (word)&node);
    return check_shared_memory(call, node.function ?: node.kernel, node.shape.shared) ?: forward(call);
}
REPLACE(cuGraphKernelNodeSetAttribute, set_node_attribute)
