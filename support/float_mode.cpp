#include "support/float_mode.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace lockstep {

#ifdef __x86_64__

FloatMode::FloatMode(Subnormals subnormals) : before_(_mm_getcsr()) {
  _mm_setcsr(_MM_MASK_MASK | (subnormals == Subnormals::kept ? 0 : _MM_FLUSH_ZERO_ON));
}

FloatMode::~FloatMode() { _mm_setcsr(before_); }

#else

FloatMode::FloatMode(Subnormals /*subnormals*/) {
  std::fegetenv(&before_);
  std::fesetenv(FE_DFL_ENV);
}

FloatMode::~FloatMode() { std::fesetenv(&before_); }

#endif

}  // namespace lockstep
