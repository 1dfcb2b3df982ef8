/* cuBLAS. The preloaded library has applied its floors. */
#include "runtime.h"

#define LIBRARY "libcublas."

HANDLE(cublasCreate_v2, cublasDestroy_v2, cublasSetStream_v2, cublasGetStream_v2)
SETTING(cublasSetMathMode, cublasGetMathMode, math_mode)
SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, pointer_mode)
NO_EFFECT(cublasSetAtomicsMode)
NO_EFFECT(cublasSetSmCountTarget)
NO_EFFECT(cublasSetWorkspace_v2)

/* For single and double precision, real and complex. */
#define IN_FOUR_TYPES(name, count, also) \
    COMPUTES_AND(cublasS##name, count, also) \
    COMPUTES_AND(cublasD##name, count, also) \
    COMPUTES_AND(cublasC##name, count, also) \
    COMPUTES_AND(cublasZ##name, count, also)

IN_FOUR_TYPES(axpy_v2, 7, )
IN_FOUR_TYPES(copy_v2, 6, )
IN_FOUR_TYPES(geam, 13, )
IN_FOUR_TYPES(gemm_v2, 14, )
IN_FOUR_TYPES(gemmStridedBatched, 18, )
IN_FOUR_TYPES(gemv_v2, 12, )
IN_FOUR_TYPES(scal_v2, 5, )
IN_FOUR_TYPES(syrk_v2, 11, )
IN_FOUR_TYPES(trsm_v2, 12, )
COMPUTES(cublasGemmEx, 19)
COMPUTES(cublasGemmStridedBatchedEx, 23)
COMPUTES(cublasHgemm, 14)
COMPUTES(cublasHgemmStridedBatched, 18)
COMPUTES(cublasSgemmEx, 17)

/* ---- Batches that are given as arrays of addresses, on the card ---- */

static void in_batch(word statuses, int count) {
    gpumatrix_touch_anything();
    report_success(statuses, count);
}

IN_FOUR_TYPES(gelsBatched, 12, in_batch(argument[9], 1))
IN_FOUR_TYPES(gemmBatched, 15, in_batch(0, 0))
IN_FOUR_TYPES(geqrfBatched, 8, in_batch(argument[6], 1))
IN_FOUR_TYPES(getrfBatched, 7, in_batch(argument[5], argument[6]))
IN_FOUR_TYPES(getriBatched, 9, in_batch(argument[7], argument[8]))
IN_FOUR_TYPES(getrsBatched, 11, in_batch(argument[9], 1))
IN_FOUR_TYPES(trsmBatched, 13, in_batch(0, 0))
COMPUTES_AND(cublasGemmBatchedEx, 20, in_batch(0, 0))
COMPUTES_AND(cublasHgemmBatched, 15, in_batch(0, 0))

/* ---- A number as the result, which the caller may want on the host ---- */

static void give_number(word result) {
    if (!gpumatrix_is_on_card(result)) gpumatrix_hand_to_host("a result of cuBLAS");
}

COMPUTES_AND(cublasCdotc_v2, 7, give_number(argument[6]))
COMPUTES_AND(cublasCdotu_v2, 7, give_number(argument[6]))
COMPUTES_AND(cublasDdot_v2, 7, give_number(argument[6]))
COMPUTES_AND(cublasDotEx, 11, give_number(argument[8]))
COMPUTES_AND(cublasSdot_v2, 7, give_number(argument[6]))
COMPUTES_AND(cublasZdotc_v2, 7, give_number(argument[6]))
COMPUTES_AND(cublasZdotu_v2, 7, give_number(argument[6]))
