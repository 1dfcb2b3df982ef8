/* What the card says about itself, and the launches and calls that it would refuse. */
#pragma once
#include "../code/code.h"

/* ---- multiprocessors.c ---- */

struct shape {
    unsigned grid[3], block[3], shared;
};
int card_multiprocessors(void);
int reserved_shared_memory(void);
int check_cooperative(struct call *call, word handle, const struct shape *shape);

/* ---- shared_memory.c ---- */

enum { SHARED_MEMORY_MODE = 18 }; /* an attribute of a launch or of a graph's node */
int check_shared_memory(struct call *call, word handle, uint64_t dynamic_bytes);
bool some_function_has_a_mode(void);

/* ---- floors.c ---- */

/* What the data says of a call or a kernel on this card: a note to count, and an error to give. */
struct ruling {
    struct note *note;
    int status;
};
struct ruling floor_for(const char *subject, long number);

/* ---- attention.c and four_bit.c ---- */

bool is_substituted_attention(const char *kernel);
bool is_substituted_four_bit_kernel(const char *kernel);

/* Such a kernel is not the one that the card would run, so the card's limits say nothing about it. */
static inline bool is_real_chips_choice(const char *kernel) {
    return is_substituted_attention(kernel) || is_substituted_four_bit_kernel(kernel);
}

/* ---- launch.c ---- */

int forward_if_admitted(struct call *call, word handle,
                        unsigned dynamic_shared); /* an error where the kernel must not run */
