#pragma once

#include "gpu/cuda/criteria/loss.cuh"
#include "gpu/cuda/criteria/targets.cuh"

namespace lockstep::cuda {

// x: [samples, classes, positions], with one target for each sample and position.
template <class T>
struct Nll {
  Targets<T> targets;
  int64_t samples, positions;
  Reduction reduction;

  void forward(const Call& call, const T* x) const;
  void backward(const Call& call, T* dx) const;
};

}  // namespace lockstep::cuda
