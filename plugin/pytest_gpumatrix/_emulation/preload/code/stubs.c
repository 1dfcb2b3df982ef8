/* Finds kernels that substituted code cannot speak for.
 *
 * Libraries compile a kernel's body only for the chips that it is meant for, and leave a stub for the rest.
 * A stub on the real chip would write nothing, and raise nothing. A stub on the card would hide a failure.
 */
#include "code.h"

/* An empty kernel takes 256 bytes and 4 registers on sm_90, and one that only prints a message takes 512. */
enum { LARGEST_STUB = 768, LEAST_RATIO = 4, REGISTERS = 4, REGISTERS_OF_EMPTY_KERNEL = 4 };

int kernel_attribute(const struct kernel *kernel, word handle, int attribute) {
    int value = -1;
    if (kernel && kernel->context_free)
        DRIVER(cuKernelGetAttribute, (word)&value, attribute, handle, current_device());
    else DRIVER(cuFuncGetAttribute, (word)&value, attribute, handle);
    return value;
}

/* 0 where it is not known. */
static size_t body_size(struct body **bodies, struct piece cubin, const char *name) {
    if (!*bodies) {
        struct bytes plain = contents(cubin);
        if (!plain.data) return 0;
        *bodies = cubin_bodies(plain.data);
        free(plain.data);
    }
    for (struct body *body = *bodies; body && body->name; body++)
        if (!strcmp(body->name, name)) return body->size;
    return 0;
}

static bool is_stub_of(size_t small, size_t large) {
    return small <= LARGEST_STUB && large > LEAST_RATIO * small;
}

bool card_has_kernel(struct image *image, const char *name) {
    return body_size(&image->card_bodies, image->cards, name);
}

/* Unpacks the other cubin only for a kernel that is small enough. */
bool may_be_stub_on_card(struct kernel *kernel) {
    struct image *image = kernel->image;
    return image->cards.form && body_size(&image->card_bodies, image->cards, kernel->name) <= LARGEST_STUB;
}

enum stub stub_in(struct kernel *kernel, word handle) {
    struct image *image = kernel->image;
    size_t cards = body_size(&image->card_bodies, image->cards, kernel->name);
    size_t reals = image->card_bodies ? body_size(&image->real_bodies, image->reals, kernel->name) : 0;
    if (reals && !cards) return ABSENT_ON_CARD;
    if (cards && reals) {
        if (is_stub_of(reals, cards)) return STUB_ON_REAL_CHIP;
        return is_stub_of(cards, reals) ? STUB_ON_CARD : NO_STUB;
    }
    if (cards && cards <= LARGEST_STUB) return NO_STUB; /* it does next to nothing on the card either */
    int registers = kernel_attribute(kernel, handle, REGISTERS);
    return registers > 0 && registers <= REGISTERS_OF_EMPTY_KERNEL ? STUB_ON_REAL_CHIP : NO_STUB;
}
