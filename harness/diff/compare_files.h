#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "reports/record.h"

namespace lockstep {

struct DiffSettings {
  std::optional<double> rtol, atol;  // by type where not given
  size_t step_axis = 0;              // a tensor with no such axis uses its first
  bool plots = false;
};

// A record for each tensor on either side. Throws bad input for a file that cannot be read.
std::vector<Record> compare_files(const std::filesystem::path& reference, const std::filesystem::path& actual,
                                  const DiffSettings& settings);

}  // namespace lockstep
