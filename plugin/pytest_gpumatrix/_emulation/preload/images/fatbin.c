/* Reads the images that programs hand to the driver, and applies the driver's rules for what a card loads. */
#include "images.h"
#include "cubin_targets.h" /* the build writes it from Capability.runs_cubins_of */

enum { WRAPPER_MAGIC = 0x466243B1, WITH_LINKED_OBJECTS = 2 };
enum { LZ4 = 0x2000, ZSTD = 0x8000, ONE_CAPABILITY = 0x100000, ONE_FAMILY = 0x200000 };
#define CONTAINER_MAGIC 0xBA55ED50u

struct wrapper {
    uint32_t magic, version;
    const struct container *container;
    const void *const *objects;
};
struct container {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};
struct __attribute__((packed)) entry {
    uint16_t form, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size, unused, code_version, capability, name_at, name_size;
    uint64_t flags, reserved, plain_size;
};

/* Compares byte by byte, since PTX text may be shorter than a magic number. */
static bool has_magic(const void *image, uint32_t magic) {
    return !strncmp(image, (char *)&magic, sizeof magic);
}

static const struct container *container_of(const void *image) {
    if (has_magic(image, WRAPPER_MAGIC)) image = ((const struct wrapper *)image)->container;
    return image && has_magic(image, CONTAINER_MAGIC) ? image : NULL;
}

bool is_fatbin(const void *image) { return container_of(image); }

size_t fatbin_size(const void *image) {
    const struct container *container = container_of(image);
    return container->size > LARGEST_IMAGE ? SIZE_MAX : container->header_size + container->size;
}

const void *const *linked_objects(const void *image) {
    static const void *const none[] = {NULL};
    const struct wrapper *wrapper = image;
    bool listed =
        has_magic(image, WRAPPER_MAGIC) && wrapper->version == WITH_LINKED_OBJECTS && wrapper->objects;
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

/* A damaged image may claim any size. The driver is left to refuse it. */
bool is_readable(const void *image) {
    if (!image) return false;
    if (is_fatbin(image)) return can_read(container_of(image), fatbin_size(image));
    return is_cubin(image) ? can_read(image, cubin_size(image)) : lone_piece(image).form;
}

bool serves(struct piece piece, int capability) {
    if (!piece.form || piece.capability > capability) return false;
    if (piece.suffix == 'a') return piece.capability == capability;
    if (piece.form == PTX && !piece.suffix) return true;
    if (piece.capability / 10 != capability / 10 || piece.capability < 0 ||
        capability >= (int)COUNT(cubin_targets))
        return false;
    return cubin_targets[capability] >> piece.capability % 10 & 1;
}

static void consider(struct fit *fit, struct piece piece, int capability) {
    struct piece *best = piece.form == CUBIN ? &fit->cubin : &fit->ptx;
    bool better =
        piece.capability > best->capability || (piece.capability == best->capability && piece.suffix);
    if (serves(piece, capability) && better) *best = piece;
}

/* The entry after `last`, of any form, or the first. One without data is the end. */
static struct piece next_piece(const struct container *container, const struct entry *last) {
    const char *start = (const char *)container + container->header_size;
    const char *at = last ? (const char *)last + last->header_size + last->size : start;
    const struct entry *entry = (const struct entry *)at;
    size_t left = start + container->size - at;
    if (left < sizeof *entry || entry->header_size < sizeof *entry || entry->header_size > left)
        return (struct piece){0};
    if (entry->size > left - entry->header_size) return (struct piece){0};
    char suffix = entry->flags & ONE_CAPABILITY ? 'a' : entry->flags & ONE_FAMILY ? 'f' : 0;
    enum form form = entry->form == PTX || entry->form == CUBIN ? entry->form : NOTHING;
    return (struct piece){form, entry->capability, suffix, entry, at + entry->header_size};
}
#define FOR_EACH(piece, container) \
    for (struct piece piece = next_piece(container, NULL); piece.data; \
         piece = next_piece(container, piece.entry))

struct fit fit_for(const void *image, int capability) {
    struct fit fit = {0};
    const struct container *container = container_of(image);
    if (!container) consider(&fit, lone_piece(image), capability);
    else
        FOR_EACH (piece, container) consider(&fit, piece, capability);
    return fit;
}

void widen(struct span *span, const void *fatbin) {
    FOR_EACH (piece, container_of(fatbin)) {
        if (!span->lowest || piece.capability < span->lowest) span->lowest = piece.capability;
        if (piece.capability > span->highest) span->highest = piece.capability;
    }
}

struct piece preferred(struct fit fit) { return fit.cubin.form ? fit.cubin : fit.ptx; }

static size_t room_for(struct piece piece) {
    return (sizeof(struct container) + piece.entry->header_size + piece.entry->size + 7) / 8 * 8;
}

static struct container *write_container(void *place, struct piece piece) {
    struct container *container = place;
    *container = (struct container){CONTAINER_MAGIC, 1, sizeof *container,
                                    piece.entry->header_size + piece.entry->size};
    memcpy(container + 1, piece.entry, container->size);
    return container;
}

/* A fatbin that holds this one entry, wrapped if the image that it replaces was. One free() frees it. */
void *fatbin_of(struct piece piece, const void *replaced) {
    if (!has_magic(replaced, WRAPPER_MAGIC)) return write_container(zeroed(room_for(piece)), piece);
    struct wrapper *wrapper = zeroed(sizeof *wrapper + room_for(piece));
    *wrapper = (struct wrapper){WRAPPER_MAGIC, 1, write_container(wrapper + 1, piece), NULL};
    return wrapper;
}

/* Separately compiled code without its linked cubins: the driver then links each object's one piece, or the
 * whole object where that has no form. One free() frees it. */
void *fatbin_to_link(const void *const *objects, const struct piece *pieces, size_t count) {
    size_t size = sizeof(struct wrapper) + sizeof(struct container) + (count + 1) * sizeof(void *),
           used = size;
    for (size_t i = 0; i < count; i++) size += pieces[i].form ? room_for(pieces[i]) : 0;
    struct wrapper *wrapper = zeroed(size);
    struct container *empty = (struct container *)(wrapper + 1);
    const void **list = (const void **)(empty + 1);
    *wrapper = (struct wrapper){WRAPPER_MAGIC, WITH_LINKED_OBJECTS, empty, list};
    *empty = (struct container){CONTAINER_MAGIC, 1, sizeof *empty, 0};
    for (size_t i = 0; i < count; i++) {
        list[i] = pieces[i].form ? write_container((char *)wrapper + used, pieces[i]) : objects[i];
        used += pieces[i].form ? room_for(pieces[i]) : 0;
    }
    return wrapper;
}

bool is_packed(struct piece piece) { return piece.entry && piece.entry->flags & (LZ4 | ZSTD); }

struct bytes contents(struct piece piece) {
    const struct entry *entry = piece.entry;
    if (!piece.form) return (struct bytes){0};
    struct bytes plain = {0};
    if (entry) plain.size = is_packed(piece) ? entry->plain_size : entry->size;
    else plain.size = piece.form == CUBIN ? cubin_size(piece.data) : strlen(piece.data);
    if (plain.size > INT32_MAX || (is_packed(piece) && entry->packed_size > entry->size))
        return (struct bytes){0};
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
