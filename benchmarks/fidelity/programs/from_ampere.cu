// A module with one kernel for every card, and one that is compiled only for Ampere and later.

extern "C" __global__ void twice(float *numbers) { numbers[threadIdx.x] *= 2; }

#if __CUDA_ARCH__ >= 800
extern "C" __global__ void twice_from_ampere(float *numbers) { numbers[threadIdx.x] *= 2; }
#endif
