// Calls of every kind. With -rdc, some go to callee.cu.

#include "gpu/virtual/probes/probe.h"

namespace probes {

#ifdef __CUDACC_RDC__
extern __device__ int linked_total;
__device__ int linked_store(int* data, int index);
#endif

namespace {

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void recurse(int* out) { out[threadIdx.x] = fibonacci(threadIdx.x); }

PROBE(recursion_to_different_depths, "clean") {
  const Buffer<int> out(9);
  recurse<<<1, 9>>>(out);
  EXPECT(out.at(1) == 1 && out.at(7) == 13 && out.at(8) == 21);
}

struct Activation {
  __device__ virtual int apply(int x) const { return x; }
};
struct Negation : Activation {
  __device__ int apply(int x) const override { return -x; }
};

__device__ int twice(int x) { return 2 * x; }
__device__ int squared(int x) { return x * x; }
__device__ int (*functions[2])(int) = {twice, squared};

__global__ void call_indirectly(int* out) {
  const Activation plain;
  const Negation negation;
  const Activation* chosen = out[threadIdx.x] % 3 == 0 ? &negation : &plain;
  out[threadIdx.x] = chosen->apply(functions[threadIdx.x % 2](out[threadIdx.x]));
}

PROBE(function_pointers_and_virtual_calls, "clean") {
  const Buffer<int> out(40, iota);
  call_indirectly<<<1, 40>>>(out);
  EXPECT(out.holds([](int i) { return (i % 3 ? 1 : -1) * (i % 2 ? i * i : 2 * i); }));
}

__device__ __forceinline__ void inner(int* data, int index) {
  data[index] = 1;  // <- fault
}

__global__ void outer(int* data) { inner(data, threadIdx.x); }

PROBE(fault_in_an_inlined_function, "out-of-bounds") { outer<<<1, 5>>>(Buffer<int>(4)); }

#ifdef __CUDACC_RDC__

__global__ void call_across_files(int* data) { atomicAdd(&linked_total, linked_store(data, threadIdx.x)); }

PROBE(function_and_variable_of_another_file, "clean") {
  int total = 0;
  call_across_files<<<1, 4>>>(Buffer<int>(4));
  OK(cudaMemcpyFromSymbol(&total, linked_total, sizeof(int)));
  EXPECT(total == 100 + 6);
}

PROBE(fault_in_another_file, "out-of-bounds") { call_across_files<<<1, 5>>>(Buffer<int>(4)); }

#endif

}  // namespace
}  // namespace probes
