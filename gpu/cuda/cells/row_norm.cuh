#pragma once

#include "gpu/cuda/cells/batch.cuh"

namespace lockstep::cuda {

// A layer norm without β, over the rows of a [T·N, width] matrix.
template <class T>
struct RowNorm {
  const T* gamma;  // null where the cell has no such norm
  int64_t width;
  T* values;                // the input, which `forward` replaces with (v − mean) / spread
  Wide<T>* inverse_spread;  // [T·N]
  T* d_result;
  T* d_values;

  explicit operator bool() const { return gamma != nullptr; }

  // `result` holds only these rows.
  void forward(cudaStream_t stream, Rows rows, T* result) const;
  void backward(cudaStream_t stream, Rows rows) const;
};

}  // namespace lockstep::cuda
