#pragma once

#include "gpu/cuda/layers/layer.cuh"

namespace lockstep::cuda {

template <class T>
struct LogSoftmax {
  int64_t rows, classes;

  void forward(const Call& call, const T* x, T* y) const;
  void backward(const Call& call, const T* y, const T* dy, T* dx) const;
};

}  // namespace lockstep::cuda
