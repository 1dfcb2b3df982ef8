/* Device code: how it is stored, which of it a card would run, and what is known of each kernel. */
#pragma once
#include "preload.h"

#define RUN_TIME_MODULE "a module loaded at run time" /* in the place of a library's name */

struct bytes {
    char *data;
    size_t size;
};

/* ---- fatbin.c ---- */

enum form { NOTHING = 0, PTX = 1, CUBIN = 2 };

/* One cubin or PTX text, by itself or inside a fatbin. */
struct piece {
    enum form form;
    int capability;
    char suffix;               /* 'a' for one capability, 'f' for one family */
    const struct entry *entry; /* NULL where it stands by itself */
    const char *data;
};

/* What a card could load from an image. It prefers the cubin. */
struct fit {
    struct piece cubin, ptx;
};

struct span {
    int lowest, highest;
}; /* capabilities */

void widen(struct span *span, const void *fatbin);
bool is_fatbin(const void *image);
bool is_readable(const void *image);
struct fit fit_for(const void *image, int capability);
struct piece preferred(struct fit fit);
bool is_packed(struct piece piece);
bool serves(struct piece piece, int capability);
const void *const *linked_objects(const void *image); /* ends with NULL */
size_t fatbin_size(const void *container);
void *fatbin_of(struct piece piece, const void *replaced);
void *fatbin_to_link(const void *const *objects, const struct piece *pieces, size_t count);
const char *ptx_target(const char *ptx);   /* where it says `sm_...` */
struct bytes contents(struct piece piece); /* a copy that ends with a zero; empty where it cannot be read */

/* ---- unpack.c ---- */

bool unpack_lz4(struct bytes packed, struct bytes plain);
bool unpack_zstd(struct bytes packed, struct bytes plain);
struct bytes read_file(const char *path);

/* ---- cubin.c ---- */

bool is_cubin(const void *image);
bool is_whole_cubin(struct bytes bytes);
int cubin_capability(const void *cubin);
size_t cubin_size(const void *cubin);
bool cubin_has_managed_variable(const void *cubin);
/* The bytes of machine code of each kernel, as a list that ends with a NULL name. One free() frees it. */
struct body {
    const char *name;
    size_t size;
};
struct body *cubin_bodies(const void *cubin);

/* ---- compilers.c ---- */

char *ptx_of(const void *cubin); /* what it was assembled from under a profile, or NULL */
void remember_linked(const void *cubin);
bool was_linked_by_driver(const void *cubin);

/* ---- retarget.c ---- */

char *retargeted(const char *ptx, int capability);

/* ---- builds.c ---- */

bool dropped_with_torch(struct library *library);
void count_if_dropped(struct library *nvidia_library);
bool stands_in_wholly(struct library *library);
struct image *judge_launching_library(void);

/* ---- choice.c ---- */

enum fate {
    UNJUDGED,      /* NVIDIA's, or there is no capability to judge by */
    RUNS_OWN,      /* the card's own code runs */
    RUNS_STAND_IN, /* the real chip's code runs in its place */
    RUNS_DROPPED,  /* likewise, though the library's whole build lacks the card */
    RUNS_LACKING,  /* likewise, for a newer card that could load nothing, so that every such library shows */
    LACKS_CODE,    /* the card could load nothing */
    CANNOT_RUN,    /* the card could load it, and the real chip cannot */
    UNSEEN,        /* loaded by a route that is not replaced */
};

static inline bool is_stand_in(enum fate fate) { return fate >= RUNS_STAND_IN && fate <= RUNS_LACKING; }

struct image {
    enum fate fate;
    const char *library;
    void *substitute; /* what the driver gets in place of the program's image */
    bool may_not_fit; /* a failure to load is then the emulation's, not the card's */
    bool has_module, has_kernels;
    struct piece cards, reals; /* the cubins of a stand-in */
    struct body *card_bodies, *real_bodies;
};
struct image *judge(const void *code, struct library *caller);
void discard(struct image *image);
bool declares_managed_variable(const void *code);

/* ---- kernels.c and launch.c ---- */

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
struct kernel *kernel_of(word handle);                   /* NULL where nothing can be learnt */
void doubt_if_it_may_lack_code(void);                    /* for such a kernel */
int forward_if_admitted(struct call *call, word handle); /* an error where the kernel must not run */
int explain_failure(int status, struct image *image, const char *kernel);

/* ---- stubs.c ---- */

enum stub { NO_STUB, STUB_ON_REAL_CHIP, STUB_ON_CARD, ABSENT_ON_CARD };
bool card_has_kernel(struct image *image, const char *name);
enum stub stub_in(struct kernel *kernel, word handle);
int kernel_attribute(const struct kernel *kernel, word handle, int attribute);
