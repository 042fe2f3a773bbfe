#pragma once

#include "gpu/cuda/layers/layer.cuh"

namespace lockstep::cuda {

// result = values ⊙ mask · scale, which is both of dropout's passes. The mask may be null, and result may be values.
template <class T>
void apply_mask(const T* values, const T* mask, double scale, int64_t count, T* result, cudaStream_t stream);

// What makes up for dropping at that rate.
inline double dropout_scale(double rate) { return rate < 1 ? 1 / (1 - rate) : 1; }

}  // namespace lockstep::cuda
