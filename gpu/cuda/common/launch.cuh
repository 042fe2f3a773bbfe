#pragma once

// Kernels loop over their work with the stride of the grid, so no size can exceed a launch limit, and none is too
// small.

#include <cuda_runtime.h>

#include <cstdint>
#include <lockstep/plugin.hpp>

namespace lockstep::cuda {

constexpr int kWarpSize = 32;
constexpr int kBlockSize = 256;
constexpr int kMostBlocks = 4096;

inline void check(cudaError_t status) {
  if (status != cudaSuccess) Call::fail(cudaGetErrorString(status));
}

__host__ __device__ constexpr int64_t divide_up(uint64_t count, uint64_t group) {
  return static_cast<int64_t>((count + group - 1) / group);
}

constexpr int blocks_for(int64_t count, int64_t per_block = kBlockSize) {
  const int64_t blocks = divide_up(count, per_block);
  return static_cast<int>(blocks < 1 ? 1 : blocks > kMostBlocks ? kMostBlocks : blocks);
}

// Whole warps, as the reductions need.
constexpr int threads_for(int64_t width) {
  return width >= kBlockSize ? kBlockSize : kWarpSize * blocks_for(width, kWarpSize);
}

// first, first + step, … below `limit`, for a range-based for.
struct Strided {
  int64_t index, step, limit;

  __device__ Strided begin() const { return *this; }
  __device__ Strided end() const { return *this; }
  __device__ bool operator!=(const Strided&) const { return index < limit; }
  __device__ int64_t operator*() const { return index; }
  __device__ void operator++() { index += step; }
};

// This thread's share of the elements, spread over the whole grid.
__device__ inline Strided thread_elements(int64_t count) {
  return {int64_t{blockIdx.x} * blockDim.x + threadIdx.x, int64_t{gridDim.x} * blockDim.x, count};
}
// This block's share of the rows, and this thread's share of one row.
__device__ inline Strided block_rows(int64_t rows) { return {blockIdx.x, gridDim.x, rows}; }
__device__ inline Strided thread_columns(int64_t width) { return {threadIdx.x, blockDim.x, width}; }

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream, Arguments... arguments) {
  kernel<<<grid, block, 0, stream>>>(arguments...);
  check(cudaGetLastError());
}

// For a kernel that loops over thread_elements(count). A thread takes two elements, so that the loop's stride is
// tested by hundreds of elements and not only by millions.
template <class Kernel, class... Arguments>
void launch_elements(Kernel kernel, int64_t count, cudaStream_t stream, Arguments... arguments) {
  launch(kernel, blocks_for(count, int64_t{2} * kBlockSize), threads_for(count), stream, arguments...);
}

// For a kernel that loops over block_rows(rows) and thread_columns(width).
template <class Kernel, class... Arguments>
void launch_rows(Kernel kernel, int64_t rows, int64_t width, cudaStream_t stream, Arguments... arguments) {
  launch(kernel, blocks_for(rows, 1), threads_for(width), stream, arguments...);
}

template <class T>
void set_zero(T* values, int64_t count, cudaStream_t stream) {
  check(cudaMemsetAsync(values, 0, count * sizeof(T), stream));
}

}  // namespace lockstep::cuda
