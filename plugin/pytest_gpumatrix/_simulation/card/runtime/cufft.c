/* cuFFT, as torch calls it. A plan is only a number. */
#include "runtime.h"

API int cufftCreate(int *plan) {
    enum { SETUP_FAILED = 7 };
    static _Atomic int plans;
    *plan = ++plans;
    return start_context() ? SETUP_FAILED : SUCCESS;
}

NO_EFFECT(cufftDestroy)
NO_EFFECT(cufftSetAutoAllocation)
NO_EFFECT(cufftSetStream)
NO_EFFECT(cufftSetWorkArea)

/* The workspace's size follows the batch. A real one depends on the lengths' prime factors. */
GIVES(cufftXtMakePlanMany, 12, size_t, 0)

API int cufftXtExec(int plan, word input, word output) { return skip_work("libcufft.", 0, &output, 1); }
