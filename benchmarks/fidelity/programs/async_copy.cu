// A kernel that fills shared memory with Ampere's asynchronous copy.
#include "check.cuh"

__global__ void twice(float *numbers) {
    __shared__ float tile[32];
    unsigned slot = __cvta_generic_to_shared(tile + threadIdx.x);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(slot), "l"(numbers + threadIdx.x) : "memory");
    asm volatile("cp.async.wait_all;" ::: "memory");
    numbers[threadIdx.x] = 2 * tile[threadIdx.x];
}

extern "C" void copy_and_check() {
    expect_doubling([](float *numbers) { twice<<<1, 32>>>(numbers); });
}
