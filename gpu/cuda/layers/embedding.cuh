#pragma once

#include "gpu/cuda/layers/layer.cuh"

namespace lockstep::cuda {

// Looks up `count` ids in a table [rows, width]. An id out of range gives zeros and no gradient.
template <class T>
struct Embedding {
  const int32_t* ids;
  const T* table;
  int64_t count, rows, width;
  int64_t padding_index = -1;
  bool zeroes_padding = false;
  bool scales_by_frequency = false;
  Wide<T> max_norm = 0;

  void forward(const Call& call, T* y) const;
  void backward(const Call& call, const T* dy, T* dtable) const;
};

}  // namespace lockstep::cuda
