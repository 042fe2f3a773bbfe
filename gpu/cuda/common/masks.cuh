#pragma once

#include "gpu/cuda/common/types.cuh"

namespace lockstep::cuda {

// Forward: the mask of that name, or null if the case has none. With masks=drawn it is first drawn, on the call's
// stream: 0 with probability `rate`, else 1. Backward reads the same tensor with `optional_input`.
template <class T>
const T* prepare_mask(const Call& call, const std::string& name, double rate);

}  // namespace lockstep::cuda
