#pragma once

#include "gpu/cuda/layers/layer.cuh"

namespace lockstep::cuda {

// y = x·weightᵀ + bias, with the call's tensors `prefix`weight and, if it has one, `prefix`bias.
template <class T>
class LinearLayer {
 public:
  LinearLayer(const Call& call, std::string prefix, int64_t rows, bool stores_inputs_first = false);

  void forward(const T* x, T* y) const;
  void backward(const T* x, const T* dy, T* dx, Write write_dx = Write::replace) const;

 private:
  const Call& call_;
  std::string prefix_;
  bool stores_inputs_first_;
  const T* weight_;
  int64_t rows_, inputs_, outputs_;
};

}  // namespace lockstep::cuda
