/* What the two parts of cuDNN share. */
#pragma once
#include "runtime.h"

#define LIBRARY "libcudnn."

enum { CUDNN_BAD_PARAMETER = 2000, CUDNN_NOT_SUPPORTED = 3000 };
enum { FLOAT_TYPE = 0, DOUBLE_TYPE = 1, HALF_TYPE = 2, BFLOAT_TYPE = 9 };

static inline size_t type_size(int type) {
    return type == DOUBLE_TYPE ? 8 : type == HALF_TYPE || type == BFLOAT_TYPE ? 2 : 4;
}
