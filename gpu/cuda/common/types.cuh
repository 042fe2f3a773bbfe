#pragma once

// Tensors are stored as T, and all arithmetic is done in Wide<T>.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>
#include <lockstep/plugin.hpp>
#include <type_traits>

// Applies a macro to each storage type, for explicit instantiation.
#define LOCKSTEP_FOR_EACH_TYPE(APPLY) APPLY(float) APPLY(double) APPLY(__half) APPLY(__nv_bfloat16)

namespace lockstep::cuda {

template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
__device__ Wide<T> widen(T value) {
  return static_cast<Wide<T>>(value);
}

template <class T>
__device__ T narrow(Wide<T> value) {
  return static_cast<T>(value);
}

// values[index], or `absent` for a tensor that the case lacks.
template <class T>
__device__ Wide<T> widen_or(const T* values, int64_t index, Wide<T> absent) {
  return values != nullptr ? widen(values[index]) : absent;
}

template <class Real>
constexpr Real kInfinity = INFINITY;
template <class Real>
constexpr Real kNan = NAN;

template <class Real>
__device__ Real logistic(Real x) {
  return 1 / (1 + exp(-x));
}

__device__ inline bool in_range(int64_t index, int64_t limit) { return index >= 0 && index < limit; }

template <template <class> class Adapter>
bool add_in_all_types(const std::string& name, const std::string& declarations) {
  return add_operator<Adapter, float, double, __half, __nv_bfloat16>(name, declarations);
}

}  // namespace lockstep::cuda
