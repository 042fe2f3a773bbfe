#pragma once

#include "gpu/cuda/layers/layer.cuh"

namespace lockstep::cuda {

enum class Ties { first, last, shared };
enum class Nans { last, first, skipped };

// y: [batch·windows, channels], its rows `y_pitch` apart. The indices are dense, and null if ties are shared.
template <class T>
struct TemporalMaxPool {
  Windows windows;
  const T* x;
  int32_t* indices;
  int64_t y_pitch;
  Ties ties = Ties::first;
  Nans nans = Nans::first;
  bool indexes_from_window = false;

  void forward(const Call& call, T* y) const;
  // `totals` is scratch memory of x's size.
  void backward(const Call& call, const T* dy, Wide<T>* totals, T* dx) const;
};

}  // namespace lockstep::cuda
