/* What the parts that answer for NVIDIA's runtime and libraries share. */
#pragma once
#include "card.h"

#define WORDS(...) ((const word[24]){__VA_ARGS__})
#define SIX_FROM(a, n) a[n], a[n + 1], a[n + 2], a[n + 3], a[n + 4], a[n + 5]
static inline int invoke(function called, const word *a) {
    return called(SIX_FROM(a, 0), SIX_FROM(a, 6), SIX_FROM(a, 12), SIX_FROM(a, 18));
}
/* The loader binds the name to the preloaded library where that has it, and else to the driver. */
#define DRIVER(name, ...) \
    ({ \
        extern API int name(PARAMETERS); \
        invoke(name, WORDS(__VA_ARGS__)); \
    })

/* ---- runtime.c ---- */

int start_driver(void);
int start_context(void);
#define IN_CONTEXT(call) remembered(start_context() ?: (call))
/* A call of the runtime whose arguments are those of one of the driver. */
#define SAME_AS(name, driver_name) \
    API int name(SIX(word, a)) { return IN_CONTEXT(DRIVER(driver_name, SIX(, a))); }

/* ---- versions.c ---- */

int runtime_version(const void *caller); /* 12060 where the caller was linked with CUDA 12.6 */

/* ---- work.c ---- */

/* Every handle and descriptor of a library. Each kind uses the fields that it needs. */
struct handle {
    word stream;
    int math_mode, pointer_mode;
};
int create_handle(struct handle **handle);
/* Counts work of the library whose file's name starts so. Any of the arguments may be a result. */
int skip_work(const char *library, word stream, const word *arguments, size_t count);

#define CREATES(name, type) \
    API int name(void **made) { \
        *made = zeroed(sizeof(type)); \
        return SUCCESS; \
    }
#define DESTROYS(name) \
    API int name(void *made) { \
        free(made); \
        return SUCCESS; \
    }
/* Makes and destroys a library's handle, and keeps its stream. Each library has 1 for "not initialized". */
#define HANDLE(create, destroy, set_stream, get_stream) \
    API int create(struct handle **handle) { return create_handle(handle); } \
    DESTROYS(destroy) \
    SETTING(set_stream, get_stream, stream)
#define SETTING(set, get, field) \
    API int set(struct handle *handle, __typeof__(handle->field) value) { \
        handle->field = value; \
        return SUCCESS; \
    } \
    API int get(struct handle *handle, __typeof__(handle->field) *value) { \
        *value = handle->field; \
        return SUCCESS; \
    }
/* A call of LIBRARY that takes a handle first and has `count` arguments. `also` may use `argument`. */
#define COMPUTES_AND(name, count, also) \
    API int name(PARAMETERS) { \
        const word argument[] = {ARGUMENTS}; \
        also; \
        return skip_work(LIBRARY, a0 ? ((struct handle *)a0)->stream : 0, argument, count); \
    }
#define COMPUTES(name, count) COMPUTES_AND(name, count, )
/* A call that puts an answer into its argument at `position`. */
#define GIVES(name, position, type, answer) \
    API int name(PARAMETERS) { \
        const word argument[] = {ARGUMENTS}; \
        *(type *)argument[position] = answer; \
        return SUCCESS; \
    }
void report_success(word statuses, size_t count); /* an array of int, on the host or the card */
