#pragma once

// The forward pass of a matrix state in chunks of steps, on tensor cores. Backward is the stepwise one, from the
// checkpoints that this leaves.

#include "gpu/cuda/recurrences/matrix_state.cuh"

namespace lockstep::cuda {

constexpr int kChunk = 16;  // one tile of a tensor core
// Narrower keys would leave most of a tile empty, and wider ones do not fit in shared memory.
constexpr int kLeastChunkedKeys = 8, kMostChunkedKeys = 128;

// For the plain form and the one with beta. Operands are rounded to the call's half type.
void chunked_forward(const SweepCall<float>& c, const MatrixState<float>& p, float* y, float* h_n);

// By the algorithm under which the call's adapter was registered.
template <class Real>
void matrix_forward(const SweepCall<Real>& c, const MatrixState<Real>& p, Real* y, Real* h_n) {
  if constexpr (std::is_same_v<Real, float>) {
    if (c.in_chunks) return chunked_forward(c, p, y, h_n);
  }
  stepwise_forward(c, p, y, h_n);
}

// A case gets the first registration that takes it, so this goes before `add_recurrence`.
template <template <class> class Sweep>
bool add_chunked(const std::string& name, const std::string& declarations) {
  const std::string algorithm = "; algorithm: chunks=" + std::to_string(kChunk) +
                                "; sums: truncating; options: K=" + std::to_string(kLeastChunkedKeys) + ".." +
                                std::to_string(kMostChunkedKeys);
  return add_operator<SweepAdapters<Sweep, true>::template For, __half, __nv_bfloat16>(
      name, kEveryOperator + declarations + algorithm + kRecurrence);
}

}  // namespace lockstep::cuda
