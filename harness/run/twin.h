#pragma once

#include <optional>

#include "harness/worker/target.h"

namespace lockstep {

// What runs in place of a generated case that the backend does not take. Without these, a backend with few options
// would run only the few cases that happen to have no other on.
struct Substitute {
  Case taken;
  bool differs_only_in_call = false;  // otherwise it is the twin: the nearest type, options and sizes that are taken
};

// A training case stays one wherever the backend has a backward pass for the substitute's type.
std::optional<Substitute> substitute_for(const Target& target, const Case& unsupported);

}  // namespace lockstep
