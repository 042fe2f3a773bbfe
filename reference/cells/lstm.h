#pragma once

#include <string>

#include "reference/cells/stack.h"

namespace lockstep {

// The operator `lstm` as one stage of a model. `given` holds keys of its case line.
Stack lstm_stack(const Options::Values& given, std::string prefix);

}  // namespace lockstep
