#pragma once

#include <optional>

#include "harness/worker/target.h"

namespace lockstep {

// For a case whose type, options or sizes the backend does not take: the nearest one that it does. Without these, a
// backend with few options would run only the few cases that happen to have no other on.
std::optional<Case> supported_twin(const Target& target, const Case& unsupported);

// For a case of which the backend refuses only the way of calling: the same with the ordinary call.
std::optional<Case> with_ordinary_call(const Target& target, const Case& unsupported);

}  // namespace lockstep
