/* Reads whole files. */
#include "base.h"

struct bytes read_file(const char *path) {
    struct bytes bytes = {0};
    FILE *file = path ? fopen(path, "rbe") : NULL;
    if (!file) return bytes;
    long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    if (size > 0 && size < INT32_MAX) {
        rewind(file);
        bytes.data = zeroed(size + 1);
        bytes.size = fread(bytes.data, 1, size, file);
    }
    fclose(file);
    return bytes;
}
