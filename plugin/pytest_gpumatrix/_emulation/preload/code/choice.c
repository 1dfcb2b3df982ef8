/* Decides what the driver is given for an image: the card's own code wherever the real chip can run it. */
#include "code.h"

static bool same(struct piece one, struct piece other) { return one.form && one.data == other.data; }

/* Separately compiled code keeps its PTX with each object, and the driver links them again. */
static bool objects_serve(const void *code, int capability) {
    const void *const *objects = linked_objects(code);
    for (const void *const *object = objects; *object; object++)
        if (is_fatbin(*object) && !preferred(fit_for(*object, capability)).form) return false;
    return *objects;
}

/* The piece that holds what the card would run, in a form that the real chip loads. */
static struct piece own_piece(struct fit card, int real) {
    if (serves(card.cubin, real)) return card.cubin;
    bool is_same_code = !card.cubin.form || card.cubin.capability == card.ptx.capability;
    return is_same_code && serves(card.ptx, real) ? card.ptx : (struct piece){0};
}

/* nvcc links NVIDIA's device runtime into all such code, with a cubin for each chip. */
static bool is_device_runtime(struct piece piece) {
    static const char name[] = "cuda_device_runtime";
    struct bytes cubin = contents(piece);
    bool found = cubin.data && memmem(cubin.data, cubin.size, name, strlen(name));
    free(cubin.data);
    return found;
}

static bool relink_for_card(struct image *image, const void *const *objects, int card, int real) {
    size_t count = 0;
    while (objects[count]) count++;
    struct piece *pieces = zeroed(count * sizeof *pieces);
    bool whole = true;
    for (size_t i = 0; whole && i < count; i++) {
        if (!(whole = is_fatbin(objects[i]))) break;
        pieces[i] = own_piece(fit_for(objects[i], card), real);
        whole = pieces[i].form || (i + 1 == count && is_device_runtime(preferred(fit_for(objects[i], real))));
    }
    if (whole) image->replacement = fatbin_to_link(objects, pieces, count);
    free(pieces);
    return whole;
}

static char *ptx_text(struct fit card) {
    struct bytes cubin = contents(card.cubin);
    char *ptx = cubin.data ? ptx_of(cubin.data) : NULL;
    free(cubin.data);
    bool is_same_code = !card.cubin.form || card.cubin.capability == card.ptx.capability;
    return ptx || !is_same_code ? ptx : contents(card.ptx).data;
}

/* For code that was built for the card alone, as during the run. */
static enum fate run_from_ptx(struct image *image, struct fit card, int real) {
    char *ptx = ptx_text(card);
    if (!ptx) return CANNOT_RUN;
    if (fit_for(ptx, real).ptx.form) {
        image->replacement = ptx;
        return RUNS_OWN;
    }
    image->replacement = retargeted(ptx, real);
    image->may_not_fit = true;
    free(ptx);
    return image->replacement ? RUNS_OWN : CANNOT_RUN;
}

/* A simulation has no real chip, so another's cubin must show which of the card's kernels are stubs. */
static struct fit fit_to_compare(const void *code, int card) {
    enum { HOPPER = 90 }; /* it has kernels that neither older nor newer chips have */
    struct span span = {0};
    if (is_fatbin(code)) widen(&span, code);
    struct fit hoppers = fit_for(code, HOPPER);
    return card != HOPPER && hoppers.cubin.form ? hoppers : fit_for(code, span.highest);
}

static enum fate fate_of(struct image *image, const void *code, struct library *owner) {
    int card = profile()->capability, real = real_capability();
    struct fit cards = fit_for(code, card), reals = fit_for(code, real);
    bool card_loads = preferred(cards).form || objects_serve(code, card);
    if (profile()->simulated && !card_loads) return dropped_with_torch(owner) ? RUNS_DROPPED : LACKS_CODE;
    if (profile()->simulated) reals = fit_to_compare(code, card);
    bool real_loads = preferred(reals).form || objects_serve(code, real);
    if (library_at(code)) { /* any other image may be freed before its kernels run */
        image->cards = cards.cubin;
        image->reals = reals.cubin;
    }
    if (profile()->simulated) return RUNS_OWN;
    if (is_cubin(code) && was_linked_by_driver(code)) return RUNS_OWN;
    if (!card_loads && !real_loads) return LACKS_CODE;
    if (!card_loads)
        return dropped_with_torch(owner) ? RUNS_DROPPED : card > real ? RUNS_LACKING : LACKS_CODE;
    if (same(preferred(cards), preferred(reals))) return RUNS_OWN;
    image->may_not_fit = cards.cubin.form; /* the card would not have needed the driver's compiler */
    struct piece own = own_piece(cards, real);
    if (*linked_objects(code)) {
        if (relink_for_card(image, linked_objects(code), card, real)) return RUNS_OWN;
    } else if (own.entry) {
        image->replacement = fatbin_of(own, code);
        return RUNS_OWN;
    }
    return real_loads ? RUNS_SUBSTITUTED : run_from_ptx(image, cards, real);
}

struct image *judge(const void *code, struct library *caller) {
    struct image *image = zeroed(sizeof *image);
    if (!profile()->capability || caller->nvidia || !code) return image;
    struct library *owner = library_at(code);
    if (owner && owner->nvidia) return image;
    image->library = owner ? owner->name : RUN_TIME_MODULE;
    image->fate = is_readable(code) ? fate_of(image, code, owner ?: caller) : UNSEEN;
    return image;
}

void discard(struct image *image) {
    free(image->replacement);
    free(image->card_bodies);
    free(image->real_bodies);
    free(image);
}

static bool piece_declares_managed_variable(struct piece piece) {
    struct bytes plain = contents(piece);
    if (!plain.data) return is_packed(piece); /* what cannot be unpacked might */
    bool found = piece.form == CUBIN ? cubin_has_managed_variable(plain.data)
                                     : strstr(plain.data, "(.managed") != NULL;
    free(plain.data);
    return found;
}

/* The driver itself allocates such variables as it loads the code. */
bool declares_managed_variable(const void *code) {
    if (!is_readable(code)) return false;
    struct piece piece = preferred(fit_for(code, real_capability()));
    if (piece.form) return piece_declares_managed_variable(piece);
    for (const void *const *object = linked_objects(code); *object; object++)
        if (declares_managed_variable(*object)) return true;
    return false;
}

/* Whether none of a library's images runs the card's own code. They may not have been loaded yet. */
bool is_wholly_substituted(struct library *library) {
    enum { WRAPPER_SIZE = 24 };
    struct bytes wrappers = section_of(library, ".nvFatBinSegment");
    bool substituted = wrappers.size;
    for (size_t at = 0; substituted && at + WRAPPER_SIZE <= wrappers.size; at += WRAPPER_SIZE) {
        struct image *image = judge(wrappers.data + at, library);
        substituted = image->fate != RUNS_OWN;
        discard(image);
    }
    return substituted;
}
