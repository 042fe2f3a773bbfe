#pragma once

#include <algorithm>

#include "reference/arrays/error_model.h"

namespace lockstep {

// How likely the device is to come down on the other side of a comparison, as the share of the jump between the two
// sides that the copies take on. A whole jump then lies within the budget, at 4σ where rounding turns the comparison
// often and at 12σ where it hardly can; a larger share would only leave more cases undecided.
//
// `margin` is the exact distance from the boundary and `variance` that of its error, in the model's unit.
inline float doubt_share(const ErrorModel& model, double margin, double variance) {
  constexpr double kNearShare = 0.25, kFarShare = 0.08, kFarthest = 8;
  if (variance == 0) return 0;
  const double sigmas = std::abs(margin) / (std::sqrt(variance) * model.unit);
  if (!(sigmas <= kFarthest)) return 0;
  return static_cast<float>(std::max(kNearShare / std::max(sigmas, 1.0), kFarShare) / model.unit);
}

// At a kink both sides have the same value, and the device may carry the error of either.
inline const Copies& noisier(const Copies& a, const Copies& b) {
  return a.tainted() || a.variance() >= b.variance() ? a : b;
}

}  // namespace lockstep
