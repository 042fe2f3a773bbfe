#pragma once

#include "gpu/cuda/common/types.cuh"

namespace lockstep::cuda {

// Forward: the mask of that name, or null if the case has none. With masks=drawn it is first drawn, on the call's
// stream: 0 with probability `rate`, else 1. Backward reads the same tensor with `optional_input`.
// A drawn mask uses up a subsequence of the seed's numbers, so all masks of a call share that counter.
template <class T>
const T* prepare_mask(const Call& call, const std::string& name, double rate, uint32_t& subsequence);

}  // namespace lockstep::cuda
