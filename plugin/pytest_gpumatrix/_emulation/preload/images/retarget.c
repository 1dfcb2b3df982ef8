/* Rewrites PTX that was compiled for a newer card, so that the real chip can run it.
 *
 * Most of it needs nothing new. Where something is left that the real chip lacks, the driver refuses it.
 */
#include "images.h"

enum { FIRST_WITH_SUFFIX = 90, FIRST_WITH_PAIRS = 100 };

/* `add.f32x2 d, a, b;` does two additions on the halves of 64-bit registers. Triton writes it freely. */
static bool write_as_two(FILE *out, const char *line, size_t size) {
    char text[256], operation[32], operands[4][48];
    if (size >= sizeof text) return false;
    *(char *)mempcpy(text, line, size) = 0;
    char *type = strstr(text, ".f32x2"), *end = type ? strchr(type, ';') : NULL;
    if (!end) return false;
    *type = 0;
    if (sscanf(text, " %31[a-z.]", operation) != 1 ||
        type - text != (long)(strspn(text, " \t") + strlen(operation)))
        return false;
    int found = sscanf(type + strlen(".f32x2"), " %47[^,;], %47[^,;], %47[^,;], %47[^,;]", operands[0],
                       operands[1], operands[2], operands[3]);
    if (found < 3) return false;
    fputs("{ .reg .b64 pair_whole; .reg .b32 pair_low<4>, pair_high<4>;", out);
    for (int i = 1; i < found; i++)
        fprintf(out, " mov.b64 pair_whole, %s; mov.b64 {pair_low%d, pair_high%d}, pair_whole;", operands[i],
                i, i);
    for (int high = 0; high < 2; high++) {
        fprintf(out, " %s.f32", operation);
        for (int i = 0; i < found; i++)
            fprintf(out, " pair_%s%d%c", high ? "high" : "low", i, i + 1 < found ? ',' : ';');
    }
    fprintf(out, " mov.b64 %s, {pair_low0, pair_high0}; }%s\n", operands[0], end + 1);
    return true;
}

char *retargeted(const char *ptx, int capability) {
    const char *target = ptx_target(ptx);
    struct bytes changed = {0};
    FILE *out = target ? open_memstream(&changed.data, &changed.size) : NULL;
    if (!out) return NULL;
    fprintf(out, "%.*ssm_%d%s", (int)(target - ptx), ptx, capability,
            capability >= FIRST_WITH_SUFFIX ? "a" : "");
    for (const char *line = target + strcspn(target, ", \t\r\n"); *line;) {
        size_t size = strcspn(line, "\n"), with_end = size + (line[size] == '\n');
        if (capability >= FIRST_WITH_PAIRS || !write_as_two(out, line, size)) fwrite(line, 1, with_end, out);
        line += with_end;
    }
    fclose(out);
    return changed.data;
}
