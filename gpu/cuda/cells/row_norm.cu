#include "gpu/cuda/cells/row_norm.cuh"
#include "gpu/cuda/common/reduce.cuh"

namespace lockstep::cuda {
namespace {

constexpr double kEpsilon = 1e-5;

template <class T>
__global__ void row_norm_forward(RowNorm<T> norm, Rows rows, T* result) {
  using Real = Wide<T>;
  const auto width = static_cast<Real>(norm.width);
  for (const int64_t r : block_rows(rows.count)) {
    const int64_t row = rows.first + r;
    T* values = norm.values + row * norm.width;

    Real total = 0;
    for (const int64_t j : thread_columns(norm.width)) total += widen(values[j]);
    const Real mean = block_sum(total) / width;

    Real squares = 0;
    for (const int64_t j : thread_columns(norm.width)) {
      const Real centered = widen(values[j]) - mean;
      squares += centered * centered;
    }
    const Real inverse_spread = rsqrt(block_sum(squares) / width + static_cast<Real>(kEpsilon));
    if (threadIdx.x == 0) norm.inverse_spread[row] = inverse_spread;

    for (const int64_t j : thread_columns(norm.width)) {
      const Real standard = (widen(values[j]) - mean) * inverse_spread;
      values[j] = narrow<T>(standard);
      result[r * norm.width + j] = narrow<T>(standard * widen(norm.gamma[j]));
    }
  }
}

template <class T>
__global__ void row_norm_backward(RowNorm<T> norm, Rows rows) {
  using Real = Wide<T>;
  const auto width = static_cast<Real>(norm.width);
  for (const int64_t r : block_rows(rows.count)) {
    const int64_t row = rows.first + r;
    const T* standard = norm.values + row * norm.width;
    const T* d_result = norm.d_result + row * norm.width;

    Real total = 0, along = 0;
    for (const int64_t j : thread_columns(norm.width)) {
      const Real d_standard = widen(d_result[j]) * widen(norm.gamma[j]);
      total += d_standard;
      along += d_standard * widen(standard[j]);
    }
    const Real mean = block_sum(total) / width;
    const Real mean_along = block_sum(along) / width;

    for (const int64_t j : thread_columns(norm.width)) {
      const Real d_standard = widen(d_result[j]) * widen(norm.gamma[j]);
      const Real d_value = norm.inverse_spread[row] * (d_standard - mean - widen(standard[j]) * mean_along);
      norm.d_values[row * norm.width + j] = narrow<T>(d_value);
    }
  }
}

}  // namespace

template <class T>
void RowNorm<T>::forward(cudaStream_t stream, Rows rows, T* result) const {
  launch_rows(row_norm_forward<T>, rows.count, width, stream, *this, rows, result);
}

template <class T>
void RowNorm<T>::backward(cudaStream_t stream, Rows rows) const {
  launch_rows(row_norm_backward<T>, rows.count, width, stream, *this, rows);
}

#define INSTANTIATE(T) template struct RowNorm<T>;
LOCKSTEP_FOR_EACH_TYPE(INSTANTIATE)

}  // namespace lockstep::cuda
