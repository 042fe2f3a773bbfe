#pragma once

#include "gpu/cuda/common/types.cuh"

namespace lockstep::cuda {

template <class Real>
__device__ Real activate(Real a, bool relu) {
  if (relu) return a <= 0 ? 0 : a;
  return tanh(a);
}

// The gradient of the argument, from the result and its gradient.
template <class Real>
__device__ Real activate_backward(Real h, Real dh, bool relu) {
  if (relu) return h <= 0 ? 0 : dh;
  return dh * (1 - h * h);
}

}  // namespace lockstep::cuda
