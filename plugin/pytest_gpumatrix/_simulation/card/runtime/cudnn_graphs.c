/* cuDNN's graphs, by which torch runs convolutions and attention. Each graph has one engine. */
#include "cudnn.h"

/* Attributes, by the numbers of cudnnBackendAttributeName_t. */
enum {
    HEURISTIC_RESULTS = 202,
    CONFIG_ENGINE = 300,
    CONFIG_KNOBS = 302,
    CONFIG_WORKSPACE = 303,
    CONFIG_SHARED_MEMORY = 304,
    PLAN_CONFIG = 401,
    PLAN_WORKSPACE = 402,
    FIRST_OF_CONVOLUTION = 700,
    LAST_OF_CONVOLUTION = 717,
    GRAPH_ENGINES = 802,
    TENSOR_TYPE = 901,
    TENSOR_SIZES = 902,
    TENSOR_STRIDES = 903,
    PACK_ADDRESSES = 1001,
    ENGINE_GRAPH = 1300,
    ENGINE_INDEX = 1301,
    ENGINE_KNOBS = 1302,
    ENGINE_NUMERICAL_NOTES = 1303,
    ENGINE_BEHAVIOR_NOTES = 1305,
};
enum { OF_DESCRIPTORS = 15 };

/* A descriptor may be destroyed once another has been given it, so what matters is copied upwards. */
struct descriptor {
    int type;
    int64_t elements, channel_stride; /* of a tensor */
    int64_t workspace;
    word *addresses;
    size_t address_count;
};

/* Tensor cores take the channels last. cuDNN transposes each tensor that has them first into its workspace.
 */
static int64_t transposed_bytes(const struct descriptor *tensor) {
    int capability = gpumatrix_simulated_card().capability;
    int first_with_tensor_cores = tensor->type == HALF_TYPE ? 70 : 80;
    bool is_transposed =
        tensor->type != DOUBLE_TYPE && capability >= first_with_tensor_cores && tensor->channel_stride > 1;
    return is_transposed ? tensor->elements * type_size(tensor->type) : 0;
}

API int cudnnBackendCreateDescriptor(int kind, struct descriptor **descriptor) {
    *descriptor = zeroed(sizeof **descriptor);
    return SUCCESS;
}

API int cudnnBackendDestroyDescriptor(struct descriptor *descriptor) {
    if (descriptor) free(descriptor->addresses);
    free(descriptor);
    return SUCCESS;
}

NO_EFFECT(cudnnBackendFinalize)

API int cudnnBackendSetAttribute(struct descriptor *of, int attribute, int type, int64_t count,
                                 const void *values) {
    const int64_t *numbers = values;
    const struct descriptor *const *parts = values;
    if (!of || (count && !values)) return CUDNN_BAD_PARAMETER;
    if (attribute == TENSOR_TYPE) of->type = *(const int *)values;
    if (attribute == TENSOR_STRIDES && count > 1) of->channel_stride = numbers[1];
    for (int64_t i = 0; attribute == TENSOR_SIZES && i < count; i++)
        of->elements = (i ? of->elements : 1) * numbers[i];
    if (attribute == PACK_ADDRESSES) {
        free(of->addresses);
        of->addresses = memcpy(zeroed((count + 1) * sizeof(word)), values, count * sizeof(word));
        of->address_count = count;
    }
    bool of_convolution = attribute >= FIRST_OF_CONVOLUTION && attribute <= LAST_OF_CONVOLUTION;
    for (int64_t i = 0; type == OF_DESCRIPTORS && i < count; i++)
        if (parts[i]) of->workspace += of_convolution ? transposed_bytes(parts[i]) : parts[i]->workspace;
    return SUCCESS;
}

API int cudnnBackendGetAttribute(struct descriptor *of, int attribute, int type, int64_t room, int64_t *count,
                                 void *values) {
    int64_t found = 1, *number = room && values ? values : &(int64_t){0};
    switch (attribute) {
    case HEURISTIC_RESULTS:
    case CONFIG_ENGINE:
    case ENGINE_GRAPH:
    case PLAN_CONFIG:
        if (*number) (*(struct descriptor **)values)->workspace = of->workspace;
        break;
    case CONFIG_WORKSPACE:
    case PLAN_WORKSPACE: *number = of->workspace; break;
    case GRAPH_ENGINES: *number = 1; break;
    case ENGINE_INDEX: *number = 0; break;
    case CONFIG_SHARED_MEMORY: *(int *)number = 0; break;
    case CONFIG_KNOBS:
    case ENGINE_KNOBS:
    case ENGINE_NUMERICAL_NOTES:
    case ENGINE_BEHAVIOR_NOTES: found = 0; break;
    default: {
        char what[64];
        snprintf(what, sizeof what, "cuDNN's attribute %d", attribute);
        return gpumatrix_unanswered(what, CUDNN_NOT_SUPPORTED);
    }
    }
    if (count) *count = found;
    return SUCCESS;
}

API int cudnnBackendExecute(struct handle *handle, struct descriptor *plan, struct descriptor *pack) {
    if (!handle || !plan || !pack) return CUDNN_BAD_PARAMETER;
    return skip_work(LIBRARY, handle->stream, pack->addresses, pack->address_count);
}
