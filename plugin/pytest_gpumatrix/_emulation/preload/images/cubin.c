/* Reads a cubin, which is an ELF file. */
#include "images.h"
#include <elf.h>

bool is_cubin(const void *image) { return !strncmp(image, ELFMAG, SELFMAG); }

int cubin_capability(const void *cubin) {
    enum { CUDA_13_ABI = 8 };
    const Elf64_Ehdr *header = cubin;
    return (header->e_ident[EI_ABIVERSION] >= CUDA_13_ABI ? header->e_flags >> 8 : header->e_flags) & 0xff;
}

size_t cubin_size(const void *cubin) {
    const Elf64_Ehdr *header = cubin;
    if (header->e_shoff > LARGEST_IMAGE || header->e_phoff > LARGEST_IMAGE ||
        (header->e_shnum && header->e_shentsize != sizeof(Elf64_Shdr)))
        return SIZE_MAX;
    size_t sections_end = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    size_t segments_end = header->e_phoff + (size_t)header->e_phnum * header->e_phentsize;
    return sections_end > segments_end ? sections_end : segments_end;
}

bool is_whole_cubin(struct bytes bytes) {
    return bytes.size >= sizeof(Elf64_Ehdr) && is_cubin(bytes.data) && cubin_size(bytes.data) <= bytes.size;
}

static const Elf64_Shdr *sections_of(const char *cubin) {
    return (const Elf64_Shdr *)(cubin + ((const Elf64_Ehdr *)cubin)->e_shoff);
}

static bool lies_within(const void *cubin, const Elf64_Shdr *section) {
    return section->sh_offset <= cubin_size(cubin) &&
           section->sh_size <= cubin_size(cubin) - section->sh_offset;
}

bool cubin_has_managed_variable(const void *cubin) {
    enum { MANAGED = 4 }; /* a bit of st_other */
    const Elf64_Shdr *sections = sections_of(cubin);
    for (int i = 0; i < ((const Elf64_Ehdr *)cubin)->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || !lies_within(cubin, &sections[i])) continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)((const char *)cubin + sections[i].sh_offset);
        for (size_t n = 0; n < sections[i].sh_size / sizeof *symbols; n++)
            if (symbols[n].st_other & MANAGED) return true;
    }
    return false;
}

struct body *cubin_bodies(const void *cubin) {
    const Elf64_Ehdr *header = cubin;
    const Elf64_Shdr *sections = sections_of(cubin);
    if (header->e_shstrndx >= header->e_shnum || !lies_within(cubin, &sections[header->e_shstrndx]))
        return NULL;
    const Elf64_Shdr *names = &sections[header->e_shstrndx];
    size_t list_size = (header->e_shnum + 1) * sizeof(struct body);
    struct body *bodies = zeroed(list_size + names->sh_size + 1), *next = bodies;
    const char *copy =
        memcpy((char *)bodies + list_size, (const char *)cubin + names->sh_offset, names->sh_size);
    for (int i = 0; i < header->e_shnum; i++)
        if (sections[i].sh_name < names->sh_size && starts_with(copy + sections[i].sh_name, ".text."))
            *next++ = (struct body){copy + sections[i].sh_name + strlen(".text."), sections[i].sh_size};
    return bodies;
}
