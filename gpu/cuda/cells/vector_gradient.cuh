#pragma once

#include "gpu/cuda/cells/batch.cuh"

namespace lockstep::cuda {

// The gradient of a vector that every step and sample uses: gradient[j] = Σ terms[row, j] · factors[row, j].
template <class T>
struct VectorGradient {
  const T* terms;  // [T·N, width], with rows `pitch` apart
  int64_t width, pitch;
  const T* factors;  // [T·N, width]; null for a bias
  Wide<T>* totals;   // [width] of scratch
  T* gradient;

  void sum(cudaStream_t stream, int64_t rows) const;
};

}  // namespace lockstep::cuda
