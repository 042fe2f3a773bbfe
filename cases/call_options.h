#pragma once

// The keys of the case line that say how a backend is called, as opposed to what it computes.

#include <string>
#include <vector>

#include "reference/description/operator.h"

namespace lockstep {

// Each one's default is the ordinary call. A choice may name the case's tensors.
std::vector<Option> call_options(const Operator& op, const Options& options);

// Why these cannot go together, or "".
std::string call_conflict(const Operator& op, const Options& options, const Options& call);

}  // namespace lockstep
