// A kernel that asks for BYTES of dynamic shared memory, and uses the end of it.
#include "check.cuh"

__global__ void twice(float *numbers) {
    extern __shared__ float tile[];
    volatile float *slot = tile + BYTES / sizeof(float) - 1 - threadIdx.x;
    *slot = numbers[threadIdx.x];
    numbers[threadIdx.x] = 2 * *slot;
}

int main() {
    check(cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES));
    expect_doubling([](float *numbers) { twice<<<1, 32, BYTES>>>(numbers); });
}
