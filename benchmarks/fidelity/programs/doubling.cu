// One plain kernel.
#include "check.cuh"

__global__ void twice(float *numbers) { numbers[threadIdx.x] *= 2; }

int main() {
    expect_doubling([](float *numbers) { twice<<<1, 32>>>(numbers); });
}
