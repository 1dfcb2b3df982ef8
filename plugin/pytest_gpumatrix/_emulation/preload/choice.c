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

static bool objects_are_the_same(const void *code, int card, int real) {
    for (const void *const *object = linked_objects(code); *object; object++)
        if (is_fatbin(*object) && !same(preferred(fit_for(*object, card)), preferred(fit_for(*object, real))))
            return false;
    return true;
}

/* The piece that holds what the card would run, in a form that the real chip loads. */
static struct piece own_piece(struct fit card, int real) {
    if (serves(card.cubin, real)) return card.cubin;
    bool is_same_code = !card.cubin.form || card.cubin.capability == card.ptx.capability;
    return is_same_code && serves(card.ptx, real) ? card.ptx : (struct piece){0};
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
        image->substitute = ptx;
        return RUNS_OWN;
    }
    image->substitute = retargeted(ptx, real);
    image->may_not_fit = true;
    free(ptx);
    return image->substitute ? RUNS_OWN : CANNOT_RUN;
}

static enum fate fate_of(struct image *image, const void *code, struct library *owner) {
    int card = profile()->capability, real = real_capability();
    struct fit cards = fit_for(code, card), reals = fit_for(code, real);
    bool card_loads = preferred(cards).form || objects_serve(code, card);
    bool real_loads = preferred(reals).form || objects_serve(code, real);
    if (library_at(code)) { /* any other image may be freed before its kernels run */
        image->cards = cards.cubin;
        image->reals = reals.cubin;
    }
    if (is_cubin(code) && was_linked_by_driver(code)) return RUNS_OWN;
    if (!card_loads && !real_loads) return LACKS_CODE;
    if (!card_loads) return dropped_with_torch(owner) ? RUNS_DROPPED : card > real ? RUNS_LACKING : LACKS_CODE;
    if (same(preferred(cards), preferred(reals))) return RUNS_OWN;
    if (!preferred(cards).form) {
        if (!real_loads) return CANNOT_RUN;
        return !preferred(reals).form && objects_are_the_same(code, card, real) ? RUNS_OWN : RUNS_STAND_IN;
    }
    struct piece own = own_piece(cards, real);
    image->may_not_fit = cards.cubin.form; /* the card would not have needed the driver's compiler */
    if (own.entry && !*linked_objects(code)) {
        image->substitute = fatbin_of(own, code);
        return RUNS_OWN;
    }
    if (own.form && same(own, preferred(reals))) return RUNS_OWN;
    return real_loads ? RUNS_STAND_IN : run_from_ptx(image, cards, real);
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

static bool piece_declares_managed_variable(struct piece piece) {
    struct bytes plain = contents(piece);
    if (!plain.data) return is_packed(piece); /* what cannot be unpacked might */
    bool found = piece.form == CUBIN ? cubin_has_managed_variable(plain.data) : strstr(plain.data, "(.managed") != NULL;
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
