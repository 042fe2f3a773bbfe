#pragma once

// A generator with a wrong constant or a missing round passes any test of randomness that a case can afford. A backend
// that declares its generator is therefore held to that one's very bits.

#include <optional>
#include <vector>

#include "harness/checks/mask_statistics.h"
#include "harness/plugin/declaration.h"
#include "harness/plugin/problem.h"

namespace lockstep {

std::optional<Finding> compare_with_generator(const Declaration& declaration, const Problem& problem,
                                              const std::vector<DrawnMask>& masks);

}  // namespace lockstep
