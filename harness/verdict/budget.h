#pragma once

#include <vector>

#include "reference/description/evaluate.h"

namespace lockstep {

// An element may be this many typical errors from the reference.
inline constexpr double kBudgetSigmas = 16;

struct Budget {
  std::vector<double> allowed;  // infinite where tainted
  std::vector<bool> weak;       // tainted, or allowed more than the element and its neighbours are worth
};

// Turns each element's own estimate of its error into what it is allowed. `storage` is the tensor's format.
Budget budget_of(const TensorSpec& spec, const Prediction& prediction, const FloatFormat& storage);

}  // namespace lockstep
