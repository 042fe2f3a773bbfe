// The LSTM with its time loop inside the kernel. Samples do not meet, so each block takes one through all the steps and
// needs no barrier beyond its own.

#include "gpu/cuda/cells/lstm_persistent.cuh"
#include "gpu/cuda/common/reduce.cuh"

namespace lockstep::cuda {
namespace {

constexpr size_t kMostSharedBytes = 48 * 1024;

template <class T>
__global__ void lstm_all_steps_forward(LstmForward<T> p, const T* recurrent_weights, const T* projection) {
  extern __shared__ __align__(sizeof(double)) unsigned char shared[];
  auto* h = reinterpret_cast<Wide<T>*>(shared);

  for (const int64_t n : block_rows(p.batch.size)) {
    for (int64_t step = 0; step < p.batch.steps; ++step) {
      const int64_t t = p.batch.time_of(step), row = t * p.batch.size + n;
      // Each thread reads what it wrote itself in the step before.
      for (const int64_t k : thread_columns(p.projected)) h[k] = widen(p.h.dropped_before[row * p.projected + k]);
      __syncthreads();

      for (const int64_t j : thread_columns(p.hidden)) {
        const Unit u = p.batch.unit(t, n, j, p.hidden);
        Wide<T> a[kLstmGates] = {};
        const T* weights = recurrent_weights;
        for (int64_t k = 0; k < p.projected; ++k, weights += kLstmGates * p.hidden) {
          for (int gate = 0; gate < kLstmGates; ++gate) a[gate] += h[k] * widen(weights[u.in_gate(gate)]);
        }
        lstm_unit_forward(p, u, a);
      }
      __syncthreads();  // before h is replaced, and before the projection reads all units

      if (projection == nullptr) continue;
      for (const int64_t k : thread_columns(p.projected)) {
        Wide<T> total = 0;
        for (int64_t j = 0; j < p.hidden; ++j) {
          total += widen(p.unprojected[row * p.hidden + j]) * widen(projection[j * p.projected + k]);
        }
        lstm_projected_forward(p, p.batch.unit(t, n, k, p.projected), total);
      }
    }
  }
}

// result = matrix · vector, with a warp for each row. The whole block may just have written the vector, and may read
// the result at once.
template <class T>
__device__ void block_multiply(const T* matrix, int64_t rows, int64_t columns, const T* vector, T* result) {
  const int lane = threadIdx.x % kWarpSize, warps = blockDim.x / kWarpSize;
  __syncthreads();
  for (int64_t row = threadIdx.x / kWarpSize; row < rows; row += warps) {
    Wide<T> total = 0;
    for (int64_t k = lane; k < columns; k += kWarpSize) total += widen(matrix[row * columns + k]) * widen(vector[k]);
    total = warp_sum(total);
    if (lane == 0) result[row] = narrow<T>(total);
  }
  __syncthreads();
}

template <class T>
__global__ void lstm_all_steps_backward(LstmBackward<T> p, const T* recurrent_weights, const T* projection) {
  const int64_t gate_width = kLstmGates * p.hidden;
  for (const int64_t n : block_rows(p.batch.size)) {
    for (int64_t step = p.batch.steps - 1; step >= 0; --step) {
      const int64_t t = p.batch.time_of(step), row = t * p.batch.size + n;
      if (projection != nullptr) {
        for (const int64_t k : thread_columns(p.projected)) {
          lstm_projected_backward(p, p.batch.unit(t, n, k, p.projected));
        }
        block_multiply(projection, p.hidden, p.projected, p.d_projected + row * p.projected,
                       p.d_unprojected + n * p.hidden);
      }
      for (const int64_t j : thread_columns(p.hidden)) lstm_unit_backward(p, p.batch.unit(t, n, j, p.hidden));
      block_multiply(recurrent_weights, p.projected, gate_width, p.d_gates + row * gate_width,
                     p.dh.through_product + n * p.projected);
    }
  }
}

}  // namespace

template <class T>
void lstm_persistent_forward(cudaStream_t stream, const LstmForward<T>& p, const T* recurrent_weights,
                             const T* projection) {
  const size_t shared_bytes = p.projected * sizeof(Wide<T>);
  if (shared_bytes > kMostSharedBytes) Call::unsupported("algorithm=persistent keeps h in 48 KiB of shared memory");
  lstm_all_steps_forward<<<blocks_for(p.batch.size, 1), threads_for(p.hidden), shared_bytes, stream>>>(
      p, recurrent_weights, projection);
  check(cudaGetLastError());
}

template <class T>
void lstm_persistent_backward(cudaStream_t stream, const LstmBackward<T>& p, const T* recurrent_weights,
                              const T* projection) {
  launch_rows(lstm_all_steps_backward<T>, p.batch.size, p.hidden, stream, p, recurrent_weights, projection);
}

#define INSTANTIATE(T)                                                                            \
  template void lstm_persistent_forward(cudaStream_t, const LstmForward<T>&, const T*, const T*); \
  template void lstm_persistent_backward(cudaStream_t, const LstmBackward<T>&, const T*, const T*);
LOCKSTEP_FOR_EACH_TYPE(INSTANTIATE)

}  // namespace lockstep::cuda
