/* Device code: which of it a card would run, and what is known of each kernel. */
#pragma once
#include "../driver/driver.h"
#include "../images/images.h"
#include "../ledger/ledger.h"
#include "../memory/memory.h"

#define RUN_TIME_MODULE "a module loaded at run time" /* in the place of a library's name */

/* ---- compilers.c ---- */

char *ptx_of(const void *cubin); /* what it was assembled from under a profile, or NULL */
void remember_linked(const void *cubin);
bool was_linked_by_driver(const void *cubin);

/* ---- builds.c ---- */

struct bytes section_of(const struct library *library, const char *name);
bool dropped_with_torch(struct library *library);
void count_if_dropped(struct library *nvidia_library);
struct image *judge_launching_library(void);

/* ---- choice.c ---- */

enum fate {
    UNJUDGED,         /* NVIDIA's, or there is no capability to judge by */
    RUNS_OWN,         /* the card's own code runs */
    RUNS_SUBSTITUTED, /* the real chip's code runs in its place */
    RUNS_DROPPED,     /* likewise, though the library's whole build lacks the card */
    RUNS_LACKING, /* likewise, for a newer card that could load nothing, so that every such library shows */
    LACKS_CODE,   /* the card could load nothing */
    CANNOT_RUN,   /* the card could load it, and the real chip cannot */
    UNSEEN,       /* loaded by a route that is not replaced */
};

static inline bool is_substituted(enum fate fate) { return fate >= RUNS_SUBSTITUTED && fate <= RUNS_LACKING; }

struct image {
    enum fate fate;
    const char *library;
    void *replacement; /* what the driver gets in place of the program's image */
    bool may_not_fit;  /* a failure to load is then the emulation's, not the card's */
    bool has_module, has_kernels;
    struct piece cards, reals; /* the two cubins, where one is substituted for the other */
    struct body *card_bodies, *real_bodies;
};
struct image *judge(const void *code, struct library *caller);
void discard(struct image *image);
bool is_wholly_substituted(struct library *library);
bool declares_managed_variable(const void *code);

/* ---- kernels.c ---- */

struct kernel {
    struct image *image;
    char *name;
    bool context_free; /* a CUkernel, where false is a CUfunction */
    bool ruled;
    int refusal;
    struct note *notes[3]; /* counted at each launch */
};
void remember_image(word handle, struct image *image);
struct image *forget_image(word handle);
struct kernel *kernel_of(word handle); /* NULL where nothing can be learnt */
void doubt_if_it_may_lack_code(void);  /* for such a kernel */
int explain_failure(int status, struct image *image, const char *kernel);

/* ---- loading.c ---- */

char *image_in_file(const char *path);

/* ---- stubs.c ---- */

enum stub { NO_STUB, STUB_ON_REAL_CHIP, STUB_ON_CARD, ABSENT_ON_CARD };
bool card_has_kernel(struct image *image, const char *name);
bool may_be_stub_on_card(struct kernel *kernel);
enum stub stub_in(struct kernel *kernel, word handle);
int kernel_attribute(const struct kernel *kernel, word handle, int attribute);
