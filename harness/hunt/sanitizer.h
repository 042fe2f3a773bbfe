#pragma once

#include <filesystem>
#include <string>

#include "harness/session/bench.h"

namespace lockstep {

// Throws bad input unless `tool` is one of compute-sanitizer's.
void require_sanitizer_tool(const std::string& tool);

// Replays the record's line under NVIDIA's compute-sanitizer, whose text goes to FOLDER/sanitizer.log. What it objects
// to becomes a finding. If it cannot be run or dies, a record that had passed becomes an error.
void check_under_sanitizer(const Setup& setup, const std::string& tool, const std::filesystem::path& folder,
                           Record& record);

}  // namespace lockstep
