/* NCCL for a group of one process, as torchrun and accelerate make on a machine with one card. */
#include "runtime.h"

enum { INVALID_USAGE = 5 };

struct unique_id {
    char bytes[128];
};

API int ncclGetUniqueId(struct unique_id *id) {
    *id = (struct unique_id){"simulated"};
    return SUCCESS;
}

API int ncclCommInitAll(struct handle **group, int size) {
    return size == 1 ? create_handle(group) : gpumatrix_unanswered("a group of several cards", INVALID_USAGE);
}

API int ncclCommInitRank(struct handle **group, int size, struct unique_id id) {
    return ncclCommInitAll(group, size);
}
ALIAS(ncclCommInitRankConfig, ncclCommInitRank)

DESTROYS(ncclCommAbort)
DESTROYS(ncclCommDestroy)
GIVES(ncclCommCount, 1, int, 1)
GIVES(ncclCommCuDevice, 1, int, 0)
GIVES(ncclCommGetAsyncError, 1, int, SUCCESS)
GIVES(ncclCommUserRank, 1, int, 0)
NO_EFFECT(ncclCommFinalize)
NO_EFFECT(ncclGroupEnd)
NO_EFFECT(ncclGroupStart)

/* With one process, whatever works in place leaves its values as they are. */
API int ncclAllReduce(word from, word to) { return skip_work("libnccl.", 0, &to, from != to); }
ALIAS(ncclAllGather, ncclAllReduce)
ALIAS(ncclAlltoAll, ncclAllReduce)
ALIAS(ncclBroadcast, ncclAllReduce)
ALIAS(ncclReduce, ncclAllReduce)
ALIAS(ncclReduceScatter, ncclAllReduce)

API int ncclBcast(word buffer) { return ncclAllReduce(buffer, buffer); }
