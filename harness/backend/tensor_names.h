#pragma once

#include <string>

#include "harness/backend/declaration.h"

namespace lockstep {

// Throws bad input, with the nearest spelling, unless some case of the operator has a tensor of this name.
// A misspelt name would otherwise declare nothing, in silence.
void require_tensor_name(const Declaration& declaration, const std::string& name);

}  // namespace lockstep
