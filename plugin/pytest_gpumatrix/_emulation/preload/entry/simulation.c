/* The way in for the simulated card, which keeps no ledger and reads no profile or fatbin of its own. */
#include "../code/code.h"
#include "simulation.h"
#include <unistd.h>

/* The process would otherwise find the machine's own driver. */
__attribute__((constructor)) static void stop_without_simulated_card(void) {
    static const char problem[] = "a process lost the simulated card's libraries from its LD_PRELOAD";
    if (!profile()->simulated || (simulated_driver() && simulated_runtime())) return;
    NOTE(DOUBT, "", "%s", problem);
    fprintf(stderr, "gpumatrix: %s\n", problem);
    _exit(127);
}

struct simulated_card gpumatrix_simulated_card(void) {
    const struct profile *it = profile();
    if (!it->simulated) return (struct simulated_card){.name = ""};
    return (struct simulated_card){
        it->device_name, it->capability, it->multiprocessors, it->threads,
        it->blocks,      it->memory,     it->shared_block,    it->shared_multiprocessor};
}

void gpumatrix_note_doubt(const char *text) { NOTE(DOUBT, "", "%s", text); }

void gpumatrix_note_made_up_read(const char *where, int may_be_size) {
    NOTE(may_be_size ? MADE_UP_SIZE : MADE_UP_READ, "", "%s", where);
}

void gpumatrix_note_unstarted(const char *library) {
    NOTE(DOUBT, library, "%s cannot start on a simulated card, as it needs private calls of NVIDIA's driver",
         library);
    enlist(LOADED_DRIVER);
    NOTE(UNSTARTED, library, "%d", getpid());
}

void gpumatrix_allow_overdraft(int allowed) { allow_overdraft(allowed && profile()->simulated); }

void gpumatrix_count_library_launch(const char *start_of_name) {
    static struct table libraries;
    struct library *library = table_get(&libraries, (word)start_of_name);
    if (!library && (library = library_named(start_of_name)))
        table_put(&libraries, (word)start_of_name, library);
    if (library) count_if_dropped(library);
    count_launch(current_card);
}

const char *gpumatrix_library_name(const void *address) {
    struct library *library = library_at(address);
    return library ? library->name : "";
}

const char *gpumatrix_runtime_path(const void *caller) {
    struct library *runtime = runtime_of(caller);
    return runtime ? runtime->path : NULL;
}

void *gpumatrix_runtime_function(const void *caller, const char *name) {
    return symbol_in(runtime_of(caller), name);
}

void *gpumatrix_driver_function(const char *name) { return driver_function(name); }

static struct piece piece_for_card(const void *image) {
    struct piece piece = preferred(fit_for(image, profile()->capability));
    struct span span = {0};
    if (!piece.form && is_fatbin(image)) widen(&span, image);
    return piece.form ? piece : preferred(fit_for(image, span.lowest));
}

int gpumatrix_code_capability(const void *image) {
    return is_readable(image) ? piece_for_card(image).capability ?: profile()->capability : 0;
}

struct unpacked gpumatrix_unpack(const void *image) {
    struct piece piece = piece_for_card(image);
    struct bytes plain = contents(piece);
    return (struct unpacked){
        .data = plain.data,
        .size = plain.size,
        .capability = piece.capability,
        .is_cubin = plain.data && piece.form == CUBIN,
        .is_lone_ptx = piece.form == PTX && !piece.entry,
        .is_cards = serves(piece, profile()->capability),
    };
}

struct unpacked gpumatrix_read_image(const char *path) {
    return (struct unpacked){.data = image_in_file(path)};
}
