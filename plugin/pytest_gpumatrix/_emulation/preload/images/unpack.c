/* Unpacks compressed fatbin entries, with the system's own LZ4 and zstd libraries. */
#include "images.h"

static void *function_of(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_LAZY);
    return handle ? real_dlsym(handle, name) : NULL;
}

bool unpack_lz4(struct bytes packed, struct bytes plain) {
    int (*unpack)(const char *, char *, int, int) = function_of("liblz4.so.1", "LZ4_decompress_safe");
    return unpack && unpack(packed.data, plain.data, packed.size, plain.size) > 0;
}

bool unpack_zstd(struct bytes packed, struct bytes plain) {
    size_t (*unpack)(void *, size_t, const void *, size_t) = function_of("libzstd.so.1", "ZSTD_decompress");
    return unpack && unpack(plain.data, plain.size, packed.data, packed.size) <= plain.size;
}
