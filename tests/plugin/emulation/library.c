/* A library that is linked against the driver. Its file name decides whom it stands for. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

typedef uintptr_t word;
int cuDeviceGetAttribute(int *, int, int), cuMemAllocManaged(void **, word, int);
int cuModuleGetFunction(word *, word, const char *);
int cuLibraryLoadData(word *, const void *), cuLibraryGetKernel(word *, word, const char *), cuLaunchKernel(word);

__asm__(".pushsection .nv_fatbin, \"a\"\n.balign 8\nfatbins: .incbin \"code\"\n.quad 0\n.popsection");
extern const char fatbins[] __attribute__((visibility("hidden")));
static struct { uint32_t magic, version; const void *code, *objects; } wrapper
    __attribute__((section(".nvFatBinSegment"))) = {0x466243B1, 1, fatbins};

int attribute(int which) { int value; cuDeviceGetAttribute(&value, which, 0); return value; }
int allocate_managed(void) { void *memory; return cuMemAllocManaged(&memory, 64, 1); }
int allocate_managed_by_next(void) {
    void *memory;
    return ((__typeof__(cuMemAllocManaged) *)dlsym(RTLD_NEXT, "cuMemAllocManaged"))(&memory, 64, 1);
}
int opens_its_neighbour(int flags) { return !!dlopen("$ORIGIN/neighbour.so", RTLD_LAZY | flags); }
int finds_itself(void) { return !!dlsym(RTLD_DEFAULT, "finds_itself"); }

/* As a CUDA runtime does it. */
int run(const char *name, int offset) {
    word library, kernel;
    wrapper.code = fatbins + offset;
    return cuLibraryLoadData(&library, &wrapper) ?: cuLibraryGetKernel(&kernel, library, name) ?: cuLaunchKernel(kernel);
}

/* A launch of a kernel whose handle came from an enumeration. */
int run_enumerated(void) {
    word library;
    return cuLibraryLoadData(&library, &wrapper) ?: cuLaunchKernel(12345);
}

/* Separately compiled code, with one object. */
int run_linked(const char *name, int object_offset) {
    const void *objects[] = {fatbins + object_offset, 0};
    wrapper.version = 2;
    wrapper.objects = objects;
    return run(name, 0);
}

/* As a CUDA 11 runtime does it, whose load is not seen. */
int run_unseen(const char *name) {
    word function;
    return cuModuleGetFunction(&function, 12345, name) ?: -cuLaunchKernel(function);
}

/* ---- As NVML, cuBLAS, cuSPARSELt, cuDNN and NVRTC ---- */

int nvmlDeviceGetName(word device, char *name) { name[0] = 'H'; name[1] = 0; return 0; }
int nvmlDeviceGetCudaComputeCapability(word device, int *major, int *minor) { *major = 9; *minor = 0; return 0; }
int nvmlDeviceGetMemoryInfo(word device, uint64_t *fields) { fields[0] = fields[1] = 80ul << 30; return 0; }
int cublasGemmEx(void) { return 0; }
int cublasLtMatmul(void) { return 0; }
int cublasLtMatrixLayoutGetAttribute(word layout, int attribute, int *type) { *type = layout; return 0; }
int cusparseLtInit(void) { return 0; }
/* cuDNN's front library, like XLA, has functions that only hand on to the same name in another library. */
const char *hands_on_to;
int cudnnCreate(void) {
    return hands_on_to ? 1 + ((int (*)(void))dlsym(dlopen(hands_on_to, RTLD_LAZY), "cudnnCreate"))() : 0;
}
word cudnnGetVersion(void) { return 91900; }

struct program { const char *cubin; word size; const char *ptx; };
int nvrtcGetCUBINSize(struct program *program, word *size) { *size = program->size; return 0; }
int nvrtcGetCUBIN(struct program *program, char *cubin) { __builtin_memcpy(cubin, program->cubin, program->size); return 0; }
int nvrtcGetPTXSize(struct program *program, word *size) { *size = __builtin_strlen(program->ptx) + 1; return 0; }
int nvrtcGetPTX(struct program *program, char *ptx) { __builtin_strcpy(ptx, program->ptx); return 0; }
int nvrtcCompileProgram(void) { return 5; }
int nvrtcGetNumSupportedArchs(int *count) { *count = 1; return 0; }
int nvrtcGetSupportedArchs(int *targets) { *targets = 75; return 0; }
int nvrtcVersion(int *major, int *minor) { *major = 13; *minor = 0; return 0; }

/* ---- As torch: at::cuda::getDeviceProperties, and two of its callers ---- */

int *_ZN2at4cuda19getDevicePropertiesEa(int device) {
    static int properties[258];
    properties[90] = attribute(75);
    return properties;
}
int _ZN2at6native28_efficient_attention_forwardEv(void) { return _ZN2at4cuda19getDevicePropertiesEa(0)[90]; }
int other_operator(void) { return _ZN2at4cuda19getDevicePropertiesEa(0)[90]; }

/* ---- As the CUDA runtime, and bitsandbytes' get_gpu_props ---- */

int cudaDeviceGetAttribute(int *value, int which, int device) { return cuDeviceGetAttribute(value, which, device); }
int _Z13get_gpu_propsv(void) { int major; cudaDeviceGetAttribute(&major, 75, 0); return major; }
int other_question(void) { int major; cudaDeviceGetAttribute(&major, 75, 0); return major; }
