// One plain kernel, and one that is compiled only for Ampere and later.
#include "check.cuh"

extern "C" __global__ void twice(float *numbers) { numbers[threadIdx.x] *= 2; }

#if __CUDA_ARCH__ >= 800
extern "C" __global__ void twice_from_ampere(float *numbers) { numbers[threadIdx.x] *= 2; }
#endif

int main() {
    expect_doubling([](float *numbers) { twice<<<1, 32>>>(numbers); });
}
