#pragma once

#include "reference/defined/statement.h"
#include "reference/description/option.h"

namespace lockstep {

// The keys of the case line that a `size`, `integer`, `real`, `rate`, `flag` or `choice` line gives. Throws bad input.
std::vector<Option> read_options(const Statement& statement);

}  // namespace lockstep
