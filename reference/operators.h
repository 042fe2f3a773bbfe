#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "reference/description/operator.h"

namespace lockstep {

std::span<const Operator> all_operators();

// Throws bad input, with the nearest spelling, if there is none.
const Operator& operator_named(std::string_view name);

// Each family lists its own.
std::vector<Operator> cell_operators();
std::vector<Operator> criterion_operators();
std::vector<Operator> layer_operators();
std::vector<Operator> model_operators();

}  // namespace lockstep
