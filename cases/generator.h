#pragma once

// Makes a suite's cases from an operator's description. It knows no operator by name.

#include <vector>

#include "cases/suite.h"

namespace lockstep {

// Each operator and group has a random stream of its own, so neither the other operators nor the other groups matter.
// A later round gives other cases that cover the same ground.
std::vector<Case> generate_cases(const Suite& suite, const Group& group, const Operator& op, uint64_t seed,
                                 int64_t round = 0);

}  // namespace lockstep
