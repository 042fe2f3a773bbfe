#pragma once

#include "gpu/cuda/layers/layer.cuh"

namespace lockstep::cuda {

// x: [rows, width]. The parameters are the call's `prefix`weight, bias, gate_weight and gate_bias. If the
// call has an output `prefix`sums, it gets the ReLU's argument.
template <class T>
struct Highway {
  std::string prefix;
  int64_t rows, width;
  Wide<T> gate_offset = -2;

  void forward(const Call& call, const T* x, T* y) const;
  void backward(const Call& call, const T* x, const T* dy, T* dx) const;
};

}  // namespace lockstep::cuda
