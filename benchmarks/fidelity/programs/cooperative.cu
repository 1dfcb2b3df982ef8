// A cooperative launch of BLOCKS blocks, each with so much shared memory that it fills a multiprocessor of 8.6.
#include "check.cuh"

constexpr int SHARED_BYTES = 90 * 1024;

__global__ void twice(float *numbers) {
    if (blockIdx.x == 0) numbers[threadIdx.x] *= 2;
}

int main() {
    check(cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES));
    expect_doubling([](float *numbers) {
        void *arguments[] = {&numbers};
        check(cudaLaunchCooperativeKernel((void *)twice, BLOCKS, 32, arguments, SHARED_BYTES));
    });
}
