/* Copies and fills. Large ones are skipped, so that a large tensor costs neither time nor RAM. */
#include "driver.h"

API size_t gpumatrix_largest_copy = 16 << 20;
/* Inside an operator values/ moves the bytes. Some operators fetch a count, which must not be garbage. */
enum { LARGEST_COUNT = 4096 };

static bool is_whole(word address, size_t bytes) {
    struct block block = block_at(address);
    return block.kind ? bytes <= block.start + block.size - address || block.kind == REGISTERED
                      : address != 0;
}

API int cuMemcpy(word to, word from, size_t bytes) {
    WHEN_READY();
    if (!bytes) return SUCCESS;
    if (!is_whole(to, bytes) || !is_whole(from, bytes)) return INVALID_VALUE;
    bool to_card = gpumatrix_is_on_card(to), from_card = gpumatrix_is_on_card(from);
    if (is_in_operator() && (to_card || from_card)) {
        note_skipped_work();
        if (!to_card && bytes <= LARGEST_COUNT) memset((void *)to, 0, bytes);
        return SUCCESS;
    }
    bool skipped = bytes > gpumatrix_largest_copy && (to_card || from_card);
    if (!skipped) memmove((void *)to, (void *)from, bytes);
    if (to_card && skipped) note_skipped_work();
    note_written(to);
    if (from_card && !to_card && skipped) gpumatrix_hand_to_host("a large copy from the card");
    else if (from_card && !to_card) note_copy_to_host();
    return SUCCESS;
}
ALIAS(cuMemcpyHtoD_v2, cuMemcpy)
ALIAS(cuMemcpyDtoH_v2, cuMemcpy)
ALIAS(cuMemcpyDtoD_v2, cuMemcpy)

API int cuMemcpyAsync(word to, word from, size_t bytes, word stream) {
    gpumatrix_add_work(stream);
    return cuMemcpy(to, from, bytes);
}
ALIAS(cuMemcpyHtoDAsync_v2, cuMemcpyAsync)
ALIAS(cuMemcpyDtoHAsync_v2, cuMemcpyAsync)
ALIAS(cuMemcpyDtoDAsync_v2, cuMemcpyAsync)

static int fill(word start, const void *pattern, size_t width, size_t count) {
    static const char zeros[sizeof(unsigned)];
    WHEN_READY();
    size_t bytes = width * count;
    enum kind kind = block_at(start).kind;
    if (!bytes) return SUCCESS;
    if (!kind || !is_whole(start, bytes)) return INVALID_VALUE;
    note_written(start);
    if (is_in_operator() && kind <= MANAGED) note_skipped_work();
    else if (kind != REGISTERED && bytes > 1 << 16 && !memcmp(pattern, zeros, width))
        clear_pages(start, bytes);
    else if (bytes > gpumatrix_largest_copy && kind <= MANAGED) note_skipped_work();
    else if (width == 1) memset((void *)start, *(const char *)pattern, count);
    else
        for (size_t i = 0; i < count; i++) memcpy((char *)start + i * width, pattern, width);
    return SUCCESS;
}

#define FILL(name, type) \
    API int name##_v2(word start, type value, size_t count) { \
        return fill(start, &value, sizeof value, count); \
    } \
    API int name##Async(word start, type value, size_t count, word stream) { \
        gpumatrix_add_work(stream); \
        return fill(start, &value, sizeof value, count); \
    }
FILL(cuMemsetD8, unsigned char)
FILL(cuMemsetD16, unsigned short)
FILL(cuMemsetD32, unsigned)
