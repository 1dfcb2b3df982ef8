/* Reads what a cubin says of one kernel: its shared memory, and where its parameters lie. */
#include "driver.h"
#include <elf.h>

static struct unpacked section_of(struct unpacked cubin, const char *prefix, const char *kernel) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin.data;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin.data + header->e_shoff);
    size_t length = strlen(prefix);
    for (int i = 0; header->e_shstrndx < header->e_shnum && i < header->e_shnum; i++) {
        const Elf64_Shdr *section = &sections[i];
        size_t name_at = sections[header->e_shstrndx].sh_offset + section->sh_name;
        if (name_at >= cubin.size || strncmp(cubin.data + name_at, prefix, length)) continue;
        if (strcmp(cubin.data + name_at + length, kernel)) continue;
        bool is_stored =
            section->sh_offset <= cubin.size && section->sh_size <= cubin.size - section->sh_offset;
        return (struct unpacked){is_stored ? cubin.data + section->sh_offset : NULL, section->sh_size};
    }
    return (struct unpacked){0};
}

/* A record is a format, an attribute, and 16 bits that are its value or the size of what follows. */
struct __attribute__((packed)) record {
    uint8_t format, attribute;
    uint16_t size;
    uint32_t index;
    uint16_t ordinal, offset;
    uint32_t bits;
};

static void read_parameters(struct description *kernel, struct unpacked info) {
    enum { WITH_BODY = 4, HEAD = 4, PARAMETER = 0x17, LARGE_PARAMETER = 0x45 };
    size_t most = info.size / sizeof(struct record);
    kernel->parameters = zeroed((most + 1) * sizeof *kernel->parameters);
    for (size_t at = 0; at + sizeof(struct record) <= info.size;) {
        const struct record *record = (const struct record *)(info.data + at);
        at += HEAD + (record->format == WITH_BODY ? record->size : 0);
        bool is_parameter = record->attribute == PARAMETER || record->attribute == LARGE_PARAMETER;
        if (record->format != WITH_BODY || !is_parameter || record->ordinal >= most) continue;
        unsigned size = record->attribute == PARAMETER ? record->bits >> 18 : record->bits & 0xffff;
        kernel->parameters[record->ordinal] = (struct parameter){record->offset, size};
        if (record->ordinal >= kernel->parameter_count) kernel->parameter_count = record->ordinal + 1;
    }
}

struct description describe_kernel(struct unpacked cubin, const char *name) {
    enum { KEPT_BY_SYSTEM = 1024 }; /* cubins count it in from capability 9.0 on */
    struct unpacked info = section_of(cubin, ".nv.info.", name);
    struct description kernel = {.found = info.data,
                                 .static_shared = section_of(cubin, ".nv.shared.", name).size};
    if (cubin.capability >= 90 && kernel.static_shared >= KEPT_BY_SYSTEM)
        kernel.static_shared -= KEPT_BY_SYSTEM;
    if (kernel.found) read_parameters(&kernel, info);
    return kernel;
}
