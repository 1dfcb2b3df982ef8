/* Applies the floors of NVIDIA's libraries. These see the real chip, so their own refusals never appear.
 *
 * The floors are data (library_floors.json). This file only names each call that is seen, and its number:
 * a data type, or the library's version.
 */
#include "limits.h"
#include <fnmatch.h>
#include <pthread.h>

struct floor {
    char subject[128], library[64], reason[512];
    long least, most;
    int kind, status;
};
static struct floor floors[64];
static size_t floor_count;

/* A line for each floor that this card is below, as variables.py writes them. */
static void read_floors(void) {
    const char *text = profile()->capability ? getenv("GPUMATRIX_FLOORS") : NULL;
    for (int used; text && floor_count < COUNT(floors); text += used, floor_count++) {
        struct floor *floor = &floors[floor_count];
        if (sscanf(text, " %127[^|]|%ld|%ld|%d|%d|%63[^|]|%511[^\n]%n", floor->subject, &floor->least,
                   &floor->most, &floor->kind, &floor->status, floor->library, floor->reason, &used) != 7)
            break;
    }
}

static bool has_floors(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_floors);
    return floor_count;
}

__attribute__((constructor)) static void read_before_the_program_changes_them(void) { has_floors(); }

struct ruling floor_for(const char *subject, long number) {
    for (size_t i = 0; has_floors() && i < floor_count; i++) {
        const struct floor *floor = &floors[i];
        if (number >= floor->least && number <= floor->most && !fnmatch(floor->subject, subject, 0))
            return (struct ruling){note_for(floor->kind, floor->library, "%s", floor->reason), floor->status};
    }
    return (struct ruling){0};
}

static bool is_judged(const struct call *call) { return has_floors() && sees_profile(call); }

/* The error that the card would get, if any. `aspect` names a number other than the call's first. */
static int refusal(struct call *call, const char *aspect, long number) {
    if (!is_judged(call)) return SUCCESS;
    char subject[128];
    stpcpy(stpcpy(subject, aspect), call->hook->name);
    struct ruling ruling = floor_for(subject, number);
    count(ruling.note);
    return ruling.status;
}

static int apply(struct call *call, long number) { return refusal(call, "", number) ?: forward(call); }

static int any_call(struct call *call) { return apply(call, 0); }
REPLACE(cublasHgemm, any_call)
REPLACE(cublasHgemmBatched, any_call)
REPLACE(cublasHgemmStridedBatched, any_call)
REPLACE(cusparseLtInit, any_call)

/* ---- By data types, that of the first matrix first ---- */

static int product_with_compute_type_at(struct call *call, int position) {
    return refusal(call, "compute type of ", (int)call->argument[position])
               ?: apply(call, (int)call->argument[8]);
}

static int single_precision_product(struct call *call) { return apply(call, (int)call->argument[8]); }
REPLACE(cublasSgemmEx, single_precision_product)

static int product(struct call *call) { return product_with_compute_type_at(call, 17); }
REPLACE(cublasGemmEx, product)
REPLACE(cublasGemmEx_64, product)

static int batch(struct call *call) { return product_with_compute_type_at(call, 18); }
REPLACE(cublasGemmBatchedEx, batch)
REPLACE(cublasGemmBatchedEx_64, batch)

static int strided_batch(struct call *call) { return product_with_compute_type_at(call, 21); }
REPLACE(cublasGemmStridedBatchedEx, strided_batch)
REPLACE(cublasGemmStridedBatchedEx_64, strided_batch)

static int type_in(struct call *call, word layout) {
    enum { LAYOUT_TYPE = 0 };
    static struct table askers; /* by caller, since finding one takes as long as a small product */
    function ask = table_get(&askers, (word)call->caller);
    if (!ask)
        table_put(&askers, (word)call->caller,
                  ask = sibling_function(call, "cublasLtMatrixLayoutGetAttribute"));
    int type = -1;
    size_t written;
    invoke(ask, WORDS(layout, LAYOUT_TYPE, (word)&type, sizeof type, (word)&written));
    return type;
}

static int by_layouts(struct call *call, word first, word output) {
    if (!is_judged(call)) return forward(call);
    return refusal(call, "output of ", type_in(call, output)) ?: apply(call, type_in(call, first));
}

static int light_choice(struct call *call) { return by_layouts(call, call->argument[2], call->argument[5]); }
REPLACE(cublasLtMatmulAlgoGetHeuristic, light_choice)

static int light_product(struct call *call) {
    return by_layouts(call, call->argument[4], call->argument[11]);
}
REPLACE(cublasLtMatmul, light_product)

static int cudnn_descriptor(struct call *call) { return apply(call, (int)call->argument[0]); }
REPLACE(cudnnBackendCreateDescriptor, cudnn_descriptor)

static int cudnn_attribute(struct call *call) { /* (descriptor, attribute, its type, count, values) */
    enum { TENSOR_DATA_TYPE = 901 };
    const int *type = (int)call->argument[1] == TENSOR_DATA_TYPE ? (const int *)call->argument[4] : NULL;
    return (type ? refusal(call, "tensor type of ", *type) : SUCCESS) ?: forward(call);
}
REPLACE(cudnnBackendSetAttribute, cudnn_attribute)

/* ---- By the library's version ---- */

static int start_cudnn(struct call *call) {
    return is_judged(call) ? apply(call, SIBLING(call, cudnnGetVersion, 0)) : forward(call);
}
REPLACE(cudnnCreate, start_cudnn)

static int start_nccl(struct call *call) {
    int version = 0;
    if (is_judged(call)) SIBLING(call, ncclGetVersion, (word)&version);
    return apply(call, version);
}
REPLACE(ncclGetUniqueId, start_nccl)
REPLACE(ncclCommInitAll, start_nccl)
