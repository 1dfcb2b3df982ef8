/* The formats of device code: fatbins, cubins and PTX. It reads and writes bytes, and calls no driver. */
#pragma once
#include "../base/base.h"

#define LARGEST_IMAGE (1ul << 40) /* a larger size is damage, and is given as SIZE_MAX */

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

/* ---- retarget.c ---- */

char *retargeted(const char *ptx, int capability);
