#pragma once

#include <cfenv>

namespace lockstep {

// While it lives, this thread rounds to nearest, and keeps subnormals unless told not to. A backend shares the thread
// and may have chosen otherwise: just loading a library that was linked with -ffast-math does so.
class FloatMode {
 public:
  enum class Subnormals { kept, may_be_flushed };

  explicit FloatMode(Subnormals subnormals = Subnormals::kept);
  ~FloatMode();
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
#ifdef __x86_64__
  unsigned before_;  // the vector unit's control word, which is far quicker to swap than the whole environment
#else
  std::fenv_t before_{};
#endif
};

}  // namespace lockstep
