/* Reads the images that programs hand to the driver, and applies the driver's rules for what a card loads. */
#include "code.h"

enum { WRAPPER_MAGIC = 0x466243B1, WITH_LINKED_OBJECTS = 2 };
enum { LZ4 = 0x2000, ZSTD = 0x8000, ONE_CAPABILITY = 0x100000, ONE_FAMILY = 0x200000 };
#define CONTAINER_MAGIC 0xBA55ED50u

struct wrapper { uint32_t magic, version; const struct container *container; const void *const *objects; };
struct container { uint32_t magic; uint16_t version, header_size; uint64_t size; };
struct __attribute__((packed)) entry {
    uint16_t form, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size, unused, code_version, capability, name_at, name_size;
    uint64_t flags, reserved, plain_size;
};

/* Compares byte by byte, since PTX text may be shorter than a magic number. */
static bool has_magic(const void *image, uint32_t magic) { return !strncmp(image, (char *)&magic, sizeof magic); }

static const struct container *container_of(const void *image) {
    if (has_magic(image, WRAPPER_MAGIC)) image = ((const struct wrapper *)image)->container;
    return image && has_magic(image, CONTAINER_MAGIC) ? image : NULL;
}

bool is_fatbin(const void *image) { return container_of(image); }

size_t fatbin_size(const void *image) { return container_of(image)->header_size + container_of(image)->size; }

const void *const *linked_objects(const void *image) {
    static const void *const none[] = {NULL};
    const struct wrapper *wrapper = image;
    bool listed = has_magic(image, WRAPPER_MAGIC) && wrapper->version == WITH_LINKED_OBJECTS && wrapper->objects;
    return listed ? wrapper->objects : none;
}

static struct piece lone_piece(const char *image) {
    if (is_cubin(image)) return (struct piece){CUBIN, cubin_capability(image), 0, NULL, image};
    const char *target = ptx_target(image);
    if (!target) return (struct piece){0};
    char *after;
    int capability = strtol(target + strlen("sm_"), &after, 10);
    return (struct piece){PTX, capability, *after == 'a' || *after == 'f' ? *after : 0, NULL, image};
}

const char *ptx_target(const char *ptx) {
    for (const char *found = ptx; (found = strstr(found, ".target"));) {
        found += strlen(".target");
        found += strspn(found, " \t");
        if (starts_with(found, "sm_")) return found;
    }
    return NULL;
}

bool is_readable(const void *image) { return image && (is_fatbin(image) || lone_piece(image).form); }

bool serves(struct piece piece, int capability) {
    if (!piece.form || piece.capability > capability) return false;
    if (piece.suffix == 'a') return piece.capability == capability;
    return (piece.form == PTX && !piece.suffix) || piece.capability / 10 == capability / 10;
}

static void consider(struct fit *fit, struct piece piece, int capability) {
    struct piece *best = piece.form == CUBIN ? &fit->cubin : &fit->ptx;
    bool better = piece.capability > best->capability || (piece.capability == best->capability && piece.suffix);
    if (serves(piece, capability) && better) *best = piece;
}

struct fit fit_for(const void *image, int capability) {
    struct fit fit = {0};
    const struct container *container = container_of(image);
    if (!container) {
        consider(&fit, lone_piece(image), capability);
        return fit;
    }
    const char *at = (const char *)container + container->header_size, *end = at + container->size;
    while ((size_t)(end - at) >= sizeof(struct entry)) {
        const struct entry *entry = (const struct entry *)at;
        size_t left = end - at;
        if (entry->header_size < sizeof *entry || entry->header_size > left) break;
        if (entry->size > left - entry->header_size) break;
        char suffix = entry->flags & ONE_CAPABILITY ? 'a' : entry->flags & ONE_FAMILY ? 'f' : 0;
        struct piece piece = {entry->form, entry->capability, suffix, entry, at + entry->header_size};
        if (entry->form == PTX || entry->form == CUBIN) consider(&fit, piece, capability);
        at += entry->header_size + entry->size;
    }
    return fit;
}

struct piece preferred(struct fit fit) { return fit.cubin.form ? fit.cubin : fit.ptx; }

/* A fatbin that holds this one entry, wrapped if the image that it replaces was. One free() frees it. */
void *fatbin_of(struct piece piece, const void *replaced) {
    size_t size = piece.entry->header_size + piece.entry->size;
    size_t start = has_magic(replaced, WRAPPER_MAGIC) ? sizeof(struct wrapper) : 0;
    char *copy = zeroed(start + sizeof(struct container) + size);
    struct container *container = (struct container *)(copy + start);
    if (start) *(struct wrapper *)copy = (struct wrapper){WRAPPER_MAGIC, 1, container, NULL};
    *container = (struct container){CONTAINER_MAGIC, 1, sizeof *container, size};
    memcpy(container + 1, piece.entry, size);
    return copy;
}

bool is_packed(struct piece piece) { return piece.entry && piece.entry->flags & (LZ4 | ZSTD); }

struct bytes contents(struct piece piece) {
    const struct entry *entry = piece.entry;
    if (!piece.form) return (struct bytes){0};
    struct bytes plain = {0};
    if (entry) plain.size = is_packed(piece) ? entry->plain_size : entry->size;
    else plain.size = piece.form == CUBIN ? cubin_size(piece.data) : strlen(piece.data);
    if (!(plain.data = calloc(1, plain.size + 1))) return (struct bytes){0};
    if (!is_packed(piece)) {
        memcpy(plain.data, piece.data, plain.size);
    } else {
        struct bytes packed = {(char *)piece.data, entry->packed_size};
        if (!(entry->flags & ZSTD ? unpack_zstd : unpack_lz4)(packed, plain)) plain.size = 0;
    }
    if (plain.size && (piece.form == PTX || is_whole_cubin(plain))) return plain;
    free(plain.data);
    return (struct bytes){0};
}
