#include "gpu/cuda/cells/vector_gradient.cuh"
#include "gpu/cuda/common/tensors.cuh"

namespace lockstep::cuda {
namespace {

constexpr int kRowGroups = 4;
constexpr int kRowsPerBlock = 256;

// A block takes 32 columns and its share of the rows, adds those up in shared memory, and adds that to the totals.
template <class T>
__global__ void add_vector_gradient(VectorGradient<T> vector, int64_t rows) {
  __shared__ Wide<T> partial[kRowGroups][kWarpSize];
  const int64_t j = int64_t{blockIdx.x} * kWarpSize + threadIdx.x;
  const int64_t first_row = int64_t{blockIdx.y} * kRowGroups + threadIdx.y;

  Wide<T> total = 0;
  if (j < vector.width) {
    for (int64_t row = first_row; row < rows; row += int64_t{gridDim.y} * kRowGroups) {
      total += widen(vector.terms[row * vector.pitch + j]) * widen_or(vector.factors, row * vector.width + j, 1);
    }
  }
  partial[threadIdx.y][threadIdx.x] = total;
  __syncthreads();

  if (threadIdx.y == 0 && j < vector.width) {
    for (int group = 1; group < kRowGroups; ++group) total += partial[group][threadIdx.x];
    atomicAdd(&vector.totals[j], total);
  }
}

}  // namespace

template <class T>
void VectorGradient<T>::sum(cudaStream_t stream, int64_t rows) const {
  const dim3 grid(static_cast<unsigned>(divide_up(width, kWarpSize)), blocks_for(rows, kRowsPerBlock));
  set_zero(totals, width, stream);
  launch(add_vector_gradient<T>, grid, dim3(kWarpSize, kRowGroups), stream, *this, rows);
  store_totals(totals, width, gradient, stream);
}

#define INSTANTIATE(T) template struct VectorGradient<T>;
LOCKSTEP_FOR_EACH_TYPE(INSTANTIATE)

}  // namespace lockstep::cuda
