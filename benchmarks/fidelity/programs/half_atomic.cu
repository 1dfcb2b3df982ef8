// A kernel that doubles numbers with atomicAdd on __half.
#include "check.cuh"
#include <cuda_fp16.h>

__global__ void twice(float *numbers) {
    __shared__ __half sums[32];
    sums[threadIdx.x] = __float2half(numbers[threadIdx.x]);
    atomicAdd(&sums[threadIdx.x], __float2half(numbers[threadIdx.x]));
    numbers[threadIdx.x] = __half2float(sums[threadIdx.x]);
}

int main() {
    expect_doubling([](float *numbers) { twice<<<1, 32>>>(numbers); });
}
