#pragma once

#include "gpu/cuda/layers/layer.cuh"

namespace lockstep::cuda {

// A linear layer over each window, with the call's tensors `prefix`weight and `prefix`bias.
template <class T>
struct TemporalConv {
  Windows windows;
  std::string prefix;

  void forward(const Call& call, const T* x, T* y) const;
  void backward(const Call& call, const T* dy, T* dx, Write write_dx = Write::replace) const;
};

}  // namespace lockstep::cuda
