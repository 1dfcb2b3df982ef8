/* Keeps the PTX of each cubin that is made under a profile, since only the PTX runs on the real chip.
 *
 * Compilers build for the card, so that their own refusals appear. Triton, Inductor, nvcc and XLA all end in
 * ptxas, into which this library is preloaded too; CuPy and torch's jiterator end in NVRTC.
 */
#include "code.h"
#include <errno.h>
#include <limits.h>
#include <unistd.h>

static word fingerprint(const void *cubin) {
    uint64_t hash = 0xcbf29ce484222325u; /* FNV-1a */
    for (size_t i = 0, size = cubin_size(cubin); i < size; i++)
        hash = (hash ^ ((const unsigned char *)cubin)[i]) * 0x100000001b3u;
    return hash;
}

static bool path_for(const void *cubin, char path[PATH_MAX]) {
    const char *folder = getenv("GPUMATRIX_PTX");
    if (!folder) return false;
    return snprintf(path, PATH_MAX, "%s/%016lx-%zu.ptx", folder, fingerprint(cubin), cubin_size(cubin)) <
           PATH_MAX;
}

char *ptx_of(const void *cubin) {
    char path[PATH_MAX];
    return path_for(cubin, path) ? read_file(path).data : NULL;
}

static void keep(struct bytes cubin, const char *ptx) {
    char path[PATH_MAX], draft[PATH_MAX + 8];
    if (!is_whole_cubin(cubin) || !path_for(cubin.data, path)) return;
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkstemp(draft);
    if (file < 0) return;
    bool written = write(file, ptx, strlen(ptx)) == (ssize_t)strlen(ptx);
    if (close(file) || !written || rename(draft, path)) unlink(draft);
}

/* ---- The driver's own linker builds for the real chip, from inputs that were judged. ---- */

static struct table linked;

void remember_linked(const void *cubin) { table_put(&linked, fingerprint(cubin), &linked); }
bool was_linked_by_driver(const void *cubin) { return linked.used && table_get(&linked, fingerprint(cubin)); }

/* ---- ptxas ---- */

static void after_ptxas(int status, void *data) {
    const char *output = NULL;
    char **arguments = data, *ptx = NULL;
    int inputs = 0;
    for (char **each = arguments + 1; status == 0 && *each; each++) {
        if ((!strcmp(*each, "-o") || !strcmp(*each, "--output-file")) && each[1]) {
            output = *++each;
        } else if (starts_with(*each, "-o=") || starts_with(*each, "--output-file=")) {
            output = strchr(*each, '=') + 1;
        } else if (**each != '-' && !access(*each, R_OK)) {
            ptx = read_file(*each).data;
            inputs++;
        }
    }
    if (inputs == 1 && ptx) keep(read_file(output), ptx);
}

/* Inductor prefers torch's ptxas, which drops a card along with that build of torch. The run is to go on. */
static void hand_over_to_tritons_ptxas(char **arguments) {
    enum { FIRST_IN_CUDA_13 = 75 };
    const char *torch = strstr(arguments[0], "/torch/bin/ptxas");
    if (!torch || profile()->capability >= FIRST_IN_CUDA_13) return;
    char path[PATH_MAX], *own = arguments[0];
    snprintf(path, sizeof path, "%.*s/triton/backends/nvidia/bin/ptxas", (int)(torch - own), own);
    arguments[0] = path;
    ((__typeof__(&execv))real_dlsym(RTLD_NEXT, "execv"))(path, arguments);
    arguments[0] = own;
}

__attribute__((constructor)) static void notice_ptxas(int count, char **arguments) {
    if (count < 2 || !starts_with(program_invocation_short_name, "ptxas") || !profile()->capability) return;
    hand_over_to_tritons_ptxas(arguments);
    on_exit(after_ptxas, arguments);
}

/* ---- NVRTC ---- */

static int get_cubin(struct call *call) { /* (program, char *cubin) */
    int status = forward(call);
    word program = call->argument[0];
    struct bytes cubin = {(char *)call->argument[1], 0};
    size_t size = 0;
    if (status != SUCCESS || !profile()->capability || !sees_profile(call)) return status;
    if (SIBLING(call, nvrtcGetCUBINSize, program, (word)&cubin.size)) return status;
    if (SIBLING(call, nvrtcGetPTXSize, program, (word)&size) || size <= 1) return status;
    char *ptx = zeroed(size + 1);
    if (SIBLING(call, nvrtcGetPTX, program, (word)ptx) == SUCCESS) keep(cubin, ptx);
    free(ptx);
    return status;
}
REPLACE(nvrtcGetCUBIN, get_cubin)

/* The card itself would be refused by this NVRTC, and not by every one. */
static void note_if_card_is_no_target(struct call *call) {
    int targets[256], total = 0, major = 0, minor = 0, card = profile()->capability;
    if (SIBLING(call, nvrtcGetNumSupportedArchs, (word)&total) || total < 1 || total > (int)COUNT(targets))
        return;
    if (SIBLING(call, nvrtcGetSupportedArchs, (word)targets)) return;
    for (int i = 0; i < total; i++)
        if (targets[i] == card) return;
    SIBLING(call, nvrtcVersion, (word)&major, (word)&minor);
    NOTE(REFUSED, "NVRTC", "NVRTC %d.%d cannot compile for capability %d.%d; a build for %s CUDA can", major,
         minor, card / 10, card % 10, card < targets[0] ? "an older" : "a newer");
}

static int compile(struct call *call) {
    enum { INVALID_OPTION = 5 };
    int status = forward(call);
    if (status == INVALID_OPTION && profile()->capability && sees_profile(call))
        note_if_card_is_no_target(call);
    return status;
}
REPLACE(nvrtcCompileProgram, compile)
