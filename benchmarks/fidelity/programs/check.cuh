// What the CUDA programs share: ending on an error, and checking a kernel that doubles 32 numbers.
#include <cstdio>
#include <cstdlib>

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(error));
    exit(1);
}

template <typename Launch>
static void expect_doubling(Launch launch) {
    float numbers[32], *on_gpu;
    for (int i = 0; i < 32; i++) numbers[i] = i;
    check(cudaMalloc(&on_gpu, sizeof numbers));
    check(cudaMemcpy(on_gpu, numbers, sizeof numbers, cudaMemcpyHostToDevice));
    launch(on_gpu);
    check(cudaGetLastError());
    check(cudaMemcpy(numbers, on_gpu, sizeof numbers, cudaMemcpyDeviceToHost));
    for (int i = 0; i < 32; i++) {
        if (numbers[i] == 2 * i) continue;
        fprintf(stderr, "wrong numbers\n");
        exit(1);
    }
}
