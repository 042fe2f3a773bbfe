#pragma once

#include "gpu/opencl/common/pass.h"

namespace lockstep::opencl {

struct Mask {
  Grid values;  // dense; empty for none
  double scale = 1;

  explicit operator bool() const { return static_cast<bool>(values); }
};

// The tensor of that name, with dropout's scale for the rate that `rate_key` gives. With masks=drawn, forward draws it.
Mask prepare_mask(const Pass& pass, const std::string& name, const std::string& rate_key);

}  // namespace lockstep::opencl
