#pragma once

// The layers that the model chains. Their grids are dense, unless a comment says otherwise, and they find their
// parameters by name, behind `prefix`.

#include "gpu/opencl/common/algebra.h"

namespace lockstep::opencl {

struct Linear {
  const Pass& pass;
  std::string prefix;

  void forward(const Grid& x, const Grid& y) const;
  void backward(const Grid& x, const Grid& dy, const Grid& dx, bool adds_to_dx = false) const;
};

struct Highway {
  const Pass& pass;
  std::string prefix;
  double gate_offset;

  void forward(const Grid& x, const Grid& y) const;
  void backward(const Grid& x, const Grid& dy, const Grid& dx) const;
};

struct Embedding {
  const Pass& pass;
  std::string ids, table;

  void forward(const Grid& y) const;
  void backward(const Grid& dy) const;
};

// Runs of `width` frames of x [N, frames, channels] that begin every `stride` frames.
struct Windows {
  Grid x;
  int64_t width, stride;

  int64_t count() const { return (x.shape[1] - width) / stride + 1; }
};

struct TemporalConv {
  const Pass& pass;
  std::string prefix;
  Windows windows;

  void forward(const Grid& y) const;
  void backward(const Grid& dy, const Grid& dx, bool adds_to_dx = false) const;
};

// y and dy may have any strides.
struct TemporalMaxPool {
  const Pass& pass;
  std::string prefix;
  Windows windows;

  void forward(const Grid& y) const;
  void backward(const Grid& dy, const Grid& dx) const;
};

void log_softmax_forward(const Pass& pass, const Grid& x, const Grid& y);
void log_softmax_backward(const Pass& pass, const Grid& y, const Grid& dy, const Grid& dx);

}  // namespace lockstep::opencl
