#pragma once

// Every kernel here has one thread for each element of its result.

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

// The type to compute in.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int64_t threads, cudaStream_t stream, Arguments... arguments) {
  constexpr int kBlock = 128;
  kernel<<<static_cast<unsigned>((threads + kBlock - 1) / kBlock), kBlock, 0, stream>>>(arguments...);
}
