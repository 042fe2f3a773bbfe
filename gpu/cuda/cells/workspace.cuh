#pragma once

#include <string>

#include "gpu/cuda/cells/batch.cuh"
#include "gpu/cuda/common/masks.cuh"

namespace lockstep::cuda {

enum class Pass { forward, backward };

// An option that only some operators have.
inline double real_or_zero(const Call& call, const std::string& key) {
  return call.has_option(key) ? call.real(key) : 0;
}

inline bool has_choice(const Call& call, const std::string& key, std::string_view value) {
  return call.has_option(key) && call.is(key, value);
}

// The tensors and buffers of one layer or direction, by their plain names. What this pass lacks is null.
template <class T>
struct Workspace {
  const Call& call;
  Pass pass;
  std::string prefix, suffix;

  std::string name(const char* plain) const { return prefix + plain + suffix; }
  T* tensor(const char* plain) const { return call.optional_output<T>(name(plain)); }
  T* gradient(const char* plain) const { return call.optional_output<T>("d" + name(plain)); }
  Dropout<T> dropout(const char* mask, double rate) const {
    return {tensor(mask), static_cast<Wide<T>>(1 / (1 - rate))};
  }

  template <class Value = T>
  Value* saved(const char* plain, int64_t count) const {
    return call.saved<Value>(name(plain), count);
  }
  template <class Value = T>
  Value* scratch(Pass needed_in, const char* plain, int64_t count) const {
    return pass == needed_in ? call.scratch<Value>(name(plain), count) : nullptr;
  }
};

}  // namespace lockstep::cuda
