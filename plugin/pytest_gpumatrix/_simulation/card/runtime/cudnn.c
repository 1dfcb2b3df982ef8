/* cuDNN's calls that each do one job: batch normalization, sampling, CTC and recurrent layers. */
#include "cudnn.h"

HANDLE(cudnnCreate, cudnnDestroy, cudnnSetStream, cudnnGetStream)

API void cudnnGetLastErrorString(char *text, size_t size) {
    if (size) *text = 0;
}

#define DESCRIPTOR(kind, type) \
    CREATES(cudnnCreate##kind##Descriptor, type) \
    DESTROYS(cudnnDestroy##kind##Descriptor)

/* ---- Tensors ---- */

struct tensor {
    int type, rank, sizes[8], strides[8];
};
DESCRIPTOR(Filter, struct tensor)
DESCRIPTOR(Tensor, struct tensor)

API int cudnnSetTensorNdDescriptor(struct tensor *tensor, int type, unsigned rank, const int *sizes,
                                   const int *strides) {
    if (rank > COUNT(tensor->sizes)) return CUDNN_NOT_SUPPORTED;
    *tensor = (struct tensor){type, rank};
    memcpy(tensor->sizes, sizes, rank * sizeof *sizes);
    memcpy(tensor->strides, strides, rank * sizeof *strides);
    return SUCCESS;
}

API int cudnnGetTensorNdDescriptor(const struct tensor *tensor, int room, int *type, int *rank, int *sizes,
                                   int *strides) {
    size_t bytes = (room < tensor->rank ? room : tensor->rank) * sizeof *sizes;
    *type = tensor->type;
    *rank = tensor->rank;
    memcpy(sizes, tensor->sizes, bytes);
    memcpy(strides, tensor->strides, bytes);
    return SUCCESS;
}

NO_EFFECT(cudnnSetFilterNdDescriptor)

/* ---- Batch normalization, sampling and CTC ---- */

COMPUTES(cudnnBatchNormalizationBackwardEx, 24)
COMPUTES(cudnnBatchNormalizationForwardInference, 13)
COMPUTES(cudnnBatchNormalizationForwardTrainingEx, 23)
GIVES(cudnnGetBatchNormalizationBackwardExWorkspaceSize, 10, size_t, 0)
GIVES(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, 8, size_t, 0)
GIVES(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, 5, size_t, 0)

DESCRIPTOR(SpatialTransformer, word)
NO_EFFECT(cudnnSetSpatialTransformerNdDescriptor)
COMPUTES(cudnnSpatialTfGridGeneratorBackward, 4)
COMPUTES(cudnnSpatialTfGridGeneratorForward, 4)
COMPUTES(cudnnSpatialTfSamplerBackward, 14)
COMPUTES(cudnnSpatialTfSamplerForward, 9)

DESCRIPTOR(CTCLoss, word)
NO_EFFECT(cudnnSetCTCLossDescriptorEx)
NO_EFFECT(cudnnSetCTCLossDescriptor_v8)
NO_EFFECT(cudnnSetCTCLossDescriptor_v9)
COMPUTES(cudnnCTCLoss, 13)
COMPUTES(cudnnCTCLoss_v8, 13)
GIVES(cudnnGetCTCLossWorkspaceSize, 8, size_t, 0)
GIVES(cudnnGetCTCLossWorkspaceSize_v8, 5, size_t, 0)

/* ---- Recurrent layers. torch keeps a layer's weights in one buffer, and asks where each of them lies. ----
 */

struct rnn {
    int gates, directions, type, input, hidden, output, layers;
};
struct sequences {
    size_t steps; /* of all the batch's sequences */
};
DESCRIPTOR(Dropout, word)
DESCRIPTOR(RNN, struct rnn)
DESCRIPTOR(RNNData, struct sequences)
NO_EFFECT(cudnnRestoreDropoutDescriptor)
NO_EFFECT(cudnnSetDropoutDescriptor)
GIVES(cudnnDropoutGetStatesSize, 1, size_t, 1 << 20)
COMPUTES(cudnnRNNBackwardData_v8, 22)
COMPUTES(cudnnRNNBackwardWeights_v8, 16)
COMPUTES(cudnnRNNForward, 20)

API int cudnnSetRNNDescriptor_v8(struct rnn *rnn, int algorithm, int cell, int bias_mode, int is_two_way,
                                 int skips_input, int type, int precision, int math, int input, int hidden,
                                 int projected, int layers) {
    enum { LSTM = 2, GRU = 3, DOUBLE_BIAS = 2 };
    if (skips_input || bias_mode != DOUBLE_BIAS)
        return gpumatrix_unanswered("such a recurrent layer", CUDNN_NOT_SUPPORTED);
    *rnn = (struct rnn){cell == LSTM ? 4 : cell == GRU ? 3 : 1,
                        1 + is_two_way,
                        type,
                        input,
                        hidden,
                        projected ?: hidden,
                        layers};
    return SUCCESS;
}

API int cudnnSetRNNDataDescriptor(struct sequences *sequences, int type, int layout, int length, int batch) {
    sequences->steps = (size_t)length * batch;
    return SUCCESS;
}

/* A part is one layer in one direction. It has a matrix for each gate's input, then one for each gate's
 * state, and perhaps a projection. The biases of all parts follow the matrices of all. */
static struct tensor matrix_of(const struct rnn *rnn, int part, int index) {
    int input = part < rnn->directions ? rnn->input : rnn->directions * rnn->output;
    int rows = index < 2 * rnn->gates ? rnn->hidden : rnn->output < rnn->hidden ? rnn->output : 0;
    int columns = index < rnn->gates ? input : index < 2 * rnn->gates ? rnn->output : rnn->hidden;
    return (struct tensor){rnn->type, 3, {1, rows, columns}, {rows * columns, columns, 1}};
}

static size_t matrix_offset(const struct rnn *rnn, int part, int index) {
    size_t elements = 0;
    for (int each = 2 * rnn->gates + 1, i = 0; i < part * each + index; i++)
        elements += matrix_of(rnn, i / each, i % each).strides[0];
    return elements * type_size(rnn->type);
}

static size_t bias_offset(const struct rnn *rnn, int part, int index) {
    size_t elements = (size_t)(part * 2 * rnn->gates + index) * rnn->hidden;
    return matrix_offset(rnn, rnn->layers * rnn->directions, 0) + elements * type_size(rnn->type);
}

API int cudnnGetRNNWeightSpaceSize(void *handle, const struct rnn *rnn, size_t *bytes) {
    *bytes = bias_offset(rnn, rnn->layers * rnn->directions, 0);
    return SUCCESS;
}

API int cudnnGetRNNWeightParams(void *handle, const struct rnn *rnn, int part, size_t size, word weights,
                                int index, struct tensor *matrix, word *matrix_at, struct tensor *bias,
                                word *bias_at) {
    if (matrix) *matrix = matrix_of(rnn, part, index);
    if (matrix_at) *matrix_at = weights + matrix_offset(rnn, part, index);
    if (bias) *bias = (struct tensor){rnn->type, 3, {1, rnn->hidden, 1}, {rnn->hidden, 1, 1}};
    if (bias_at) *bias_at = index < 2 * rnn->gates ? weights + bias_offset(rnn, part, index) : 0;
    return SUCCESS;
}

/* The least that can serve: one layer's gates at every step, and for training those of all layers. */
API int cudnnGetRNNTempSpaceSizes(void *handle, const struct rnn *rnn, int is_training,
                                  const struct sequences *input, size_t *workspace, size_t *reserve) {
    size_t gates = input->steps * rnn->directions * rnn->gates * rnn->hidden * type_size(rnn->type);
    if (workspace) *workspace = gates;
    if (reserve) *reserve = is_training ? gates * rnn->layers : 0;
    return SUCCESS;
}
