/* Tells a library whose whole build has dropped the card from one that lacks code for some kernels.
 *
 * The first kind runs on, so that a run shows both facts: the build cannot work there, and what the code
 * would do in a build that could.
 */
#include "code.h"
#include <elf.h>
#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

static bool read_at(int file, void *place, size_t size, size_t offset) {
    return pread(file, place, size, offset) == (ssize_t)size;
}

/* The loader maps the section's contents, but not the table that says where they are. */
struct bytes section_of(const struct library *library, const char *wanted) {
    struct bytes found = {0};
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    char name[32];
    size_t length = strlen(wanted) + 1;
    int file = open(*library->path ? library->path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0) return found;
    if (read_at(file, &header, sizeof header, 0) &&
        read_at(file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names))
        for (int i = 0; i < header.e_shnum && !found.data; i++)
            if (read_at(file, &section, sizeof section, header.e_shoff + i * sizeof section) &&
                read_at(file, name, length, names.sh_offset + section.sh_name) &&
                !memcmp(name, wanted, length) && section.sh_flags & SHF_ALLOC)
                found = (struct bytes){(char *)(library->base + section.sh_addr), section.sh_size};
    close(file);
    return found;
}

struct coverage {
    size_t serving, lacking;
    struct span span;
};

static struct coverage coverage_of(const struct library *library, size_t enough_serving) {
    enum { ALIGNMENT = 8, HEADER_SIZE = 16 };
    struct coverage coverage = {0};
    struct bytes section = section_of(library, ".nv_fatbin");
    for (size_t at = 0; at + HEADER_SIZE <= section.size && coverage.serving < enough_serving;
         at += ALIGNMENT) {
        const char *fatbin = section.data + at;
        if (!is_fatbin(fatbin) || fatbin_size(fatbin) < HEADER_SIZE) continue;
        if (fatbin_size(fatbin) > section.size - at) break;
        if (preferred(fit_for(fatbin, profile()->capability)).form) coverage.serving++;
        else coverage.lacking++;
        widen(&coverage.span, fatbin);
        at += (fatbin_size(fatbin) - 1) / ALIGNMENT * ALIGNMENT;
    }
    return coverage;
}

static void record(struct library *library, bool dropped) {
    if (dropped) library->dropped = note_for(DROPPED, library->name, "dropped");
    __atomic_store_n(&library->examined, true, __ATOMIC_RELEASE);
}

bool dropped_with_torch(struct library *library) {
    struct library *torch = library->follows_torch ? library_named("libtorch_cuda.") : NULL;
    if (torch && !torch->examined) {
        struct coverage coverage = coverage_of(torch, SIZE_MAX);
        record(torch, coverage.lacking > coverage.serving);
    }
    return torch && torch->dropped;
}

/* NVIDIA's libraries choose among their fatbins, and keep other code in forms of their own (cuFFT has no
 * fatbin for an RTX 4090). So only a card outside the span of all of them counts as dropped. */
void count_if_dropped(struct library *library) {
    if (!library->examined) {
        int card = profile()->capability, real = real_capability();
        struct coverage coverage = coverage_of(library, 1);
        bool too_new = card > coverage.span.highest && coverage.span.highest >= real;
        record(library, !coverage.serving && (card < coverage.span.lowest || too_new));
    }
    count(library->dropped);
}

/* ---- CUDA 11 runtimes load code by a private route, so only the launching library can be judged ---- */

static struct library *launching_library(void) {
    void *frames[32];
    for (int i = 0, depth = backtrace(frames, COUNT(frames)); i < depth; i++) {
        struct library *library = library_at(frames[i]);
        if (library && !library->nvidia && !starts_with(library->name, "libcudart")) return library;
    }
    return NULL;
}

static enum fate fate_of_whole(struct library *library) {
    struct coverage coverage = coverage_of(library, SIZE_MAX);
    if (!coverage.lacking) return coverage.serving ? RUNS_SUBSTITUTED : UNSEEN;
    /* torch asks for the capability before it uses the few kernels that it has for newer cards alone. */
    if (library->follows_torch && coverage.serving >= coverage.lacking) return RUNS_SUBSTITUTED;
    if (dropped_with_torch(library)) return RUNS_DROPPED;
    if (coverage.serving) return UNSEEN;
    return profile()->capability > real_capability() ? RUNS_LACKING : LACKS_CODE;
}

struct image *judge_launching_library(void) {
    static struct table images;
    struct library *library = launching_library();
    struct image *image = table_get(&images, (word)library);
    if (library && !image) {
        image = zeroed(sizeof *image);
        *image = (struct image){.fate = fate_of_whole(library), .library = library->name};
        table_put(&images, (word)library, image);
    }
    return image;
}
