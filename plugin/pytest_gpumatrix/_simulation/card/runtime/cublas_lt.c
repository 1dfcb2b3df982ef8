/* cuBLASLt. It has one algorithm for every product that the floors allow, and doubts what they do not cover.
 */
#include "runtime.h"

#define LIBRARY "libcublasLt"
enum { INVALID = 7, UNSUPPORTED = 15 };

/* A layout or a product's description: the first four bytes of each attribute. */
struct attributes {
    int values[64];
};
enum { TYPE = 0, ORDER = 1 };                  /* of a layout */
enum { A_SCALE_MODE = 31, B_SCALE_MODE = 32 }; /* of a product */

API int cublasLtCreate(struct handle **handle) { return create_handle(handle); }
DESTROYS(cublasLtDestroy)

static int set(struct attributes *of, unsigned attribute, const void *value, size_t size) {
    if (!of || !value) return INVALID;
    if (attribute < COUNT(of->values))
        memcpy(&of->values[attribute], value, size < sizeof(int) ? size : sizeof(int));
    return SUCCESS;
}

#define DESCRIPTOR(name) \
    DESTROYS(name##Destroy) \
    API int name##SetAttribute(struct attributes *of, unsigned attribute, const void *value, size_t size) { \
        return set(of, attribute, value, size); \
    }
DESCRIPTOR(cublasLtMatmulDesc)
DESCRIPTOR(cublasLtMatmulPreference)
DESCRIPTOR(cublasLtMatrixLayout)
DESCRIPTOR(cublasLtMatrixTransformDesc)
CREATES(cublasLtMatmulDescCreate, struct attributes)
CREATES(cublasLtMatmulPreferenceCreate, struct attributes)
CREATES(cublasLtMatrixTransformDescCreate, struct attributes)

API int cublasLtMatrixLayoutCreate(struct attributes **layout, int type) {
    *layout = zeroed(sizeof **layout);
    (*layout)->values[TYPE] = type;
    return SUCCESS;
}

API int cublasLtMatrixLayoutGetAttribute(const struct attributes *layout, unsigned attribute, int *value,
                                         size_t size, size_t *written) {
    if (attribute > ORDER) return gpumatrix_unanswered("this attribute of a matrix's layout", UNSUPPORTED);
    if (!layout || size != sizeof *value) return INVALID;
    *value = layout->values[attribute];
    if (written) *written = size;
    return SUCCESS;
}

static bool is_known_type(int type, int capability) {
    enum { C_64F = 5, R_32I = 10, R_16BF = 14, R_8F_E4M3 = 28, R_8F_E5M2 = 29, R_4F_E2M1 = 33 };
    if (type == R_4F_E2M1) return capability >= 100;
    return type <= C_64F || type == R_32I || type == R_16BF || type == R_8F_E4M3 || type == R_8F_E5M2;
}

/* cuBLAS's manual gives scales for blocks of 16 and 32 to Blackwell, and those for rows and tiles to Hopper.
 */
static bool is_known_scaling(int mode, int capability) {
    enum { WHOLE_TENSOR = 0, LAST_FOR_BLACKWELL = 2 };
    return mode == WHOLE_TENSOR || (mode <= LAST_FOR_BLACKWELL ? capability >= 100 : capability == 90);
}

/* The tiled orders of int8 matrices each came with one generation, and Hopper has none of them. */
static bool is_known_order(int order, int capability) {
    enum { BY_ROWS = 1, AMPERES_TILES = 4 };
    return order <= BY_ROWS || (capability >= (order == AMPERES_TILES ? 80 : 72) && capability < 90);
}

static int check(const struct attributes *product, const struct attributes *a, const struct attributes *b) {
    int capability = gpumatrix_simulated_card().capability;
    if (!product || !a || !b) return INVALID;
    bool known = is_known_type(a->values[TYPE], capability) && is_known_type(b->values[TYPE], capability) &&
                 is_known_order(a->values[ORDER], capability) &&
                 is_known_order(b->values[ORDER], capability) &&
                 is_known_scaling(product->values[A_SCALE_MODE], capability) &&
                 is_known_scaling(product->values[B_SCALE_MODE], capability);
    return known ? SUCCESS
                 : gpumatrix_unanswered("a product of cuBLASLt with these types, orders or scales",
                                        UNSUPPORTED);
}

API int cublasLtMatmulAlgoGetHeuristic(void *handle, void *product, void *a, void *b, void *c, void *d,
                                       void *preference, int wanted, void *results, int *found) {
    enum { RESULT_SIZE = 96 };
    int status = wanted > 0 ? check(product, a, b) : INVALID;
    *found = !status;
    if (!status) memset(results, 0, RESULT_SIZE);
    return status;
}

API int cublasLtMatmul(void *handle, void *product, word alpha, word a, void *a_layout, word b,
                       void *b_layout, word beta, word c, void *c_layout, word d, void *d_layout,
                       void *algorithm, word workspace, size_t workspace_size, word stream) {
    return check(product, a_layout, b_layout) ?: skip_work(LIBRARY, stream, &d, 1);
}

API int cublasLtMatrixTransform(void *handle, void *transform, word alpha, word a, void *a_layout, word beta,
                                word b, void *b_layout, word c, void *c_layout, word stream) {
    return skip_work(LIBRARY, stream, &c, 1);
}
