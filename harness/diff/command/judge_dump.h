#pragma once

#include <filesystem>
#include <optional>

#include "cases/case.h"
#include "reports/record.h"

namespace lockstep {

// Judges the outputs and gradients in `actual` as a run of that case would. Inputs follow from the case, except for
// those that `reference` holds. Throws bad input.
Record judge_dump(const Case& judged, const std::optional<std::filesystem::path>& reference,
                  const std::filesystem::path& actual);

}  // namespace lockstep
