#pragma once

// Tensors are stored as T, and all arithmetic is done in Wide<T>.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>
#include <lockstep/plugin.hpp>
#include <type_traits>

#include "gpu/cuda/common/arithmetic.cuh"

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

// In PTX for cards before sm_80 this is some fifteen instructions, so all kernels share one copy.
template <>
__device__ __noinline__ inline __nv_bfloat16 narrow(float value) {
  return __float2bfloat16(value);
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

// log(1 + eˣ), without overflow.
template <class Real>
__device__ Real softplus(Real x) {
  return fmax(x, Real{0}) + log1p(exp(-fabs(x)));
}

template <class Real>
__device__ Real silu(Real x) {
  return x * logistic(x);
}

template <class Real>
__device__ Real silu_slope(Real x) {
  const Real gate = logistic(x);
  return gate * (1 + x * (1 - gate));
}

// These two take a negative number for one that is too large, which saves a comparison.
__device__ inline int64_t at_most(uint64_t value, uint64_t most) { return static_cast<int64_t>(min(value, most)); }
__device__ inline bool in_range(uint64_t index, uint64_t limit) { return index < limit; }

inline const std::string kEveryOperator = "graph: yes; generator: curand; warnings: fail; ";

template <template <class> class Adapter>
bool add_in_all_types(const std::string& name, const std::string& declarations) {
  return add_operator<Adapter, float, double, __half, __nv_bfloat16>(name, kEveryOperator + declarations);
}

template <template <class> class Adapter>
struct Widened {
  template <class T>
  using For = Adapter<Wide<T>>;
};

// For an adapter that takes its tensors through `Staging`, and so exists only for float and double.
template <template <class> class Adapter>
bool add_widened(const std::string& name, const std::string& declarations) {
  return add_in_all_types<Widened<Adapter>::template For>(name, declarations);
}

}  // namespace lockstep::cuda
