#pragma once

// A level is an option away from its default. Generation is mostly a matter of combining them.

#include <optional>
#include <vector>

#include "cases/builder.h"

namespace lockstep {

struct Level {
  std::string key;
  // Each choice is a level of its own, while a number's values are forms of one. A form also holds the options without
  // which it is not valid, or does nothing.
  std::vector<Options::Values> forms;
  // It can hide a fault in another option: half precision, eval mode, or unusual data.
  bool masking = false;
};

// Of every option but the sizes, as far as the builder can make a case of it.
std::vector<Level> find_levels(CaseBuilder& builder);

// Likewise of the call options.
std::vector<Level> find_call_levels(CaseBuilder& builder, const std::vector<Level>& levels);

// A case with `wanted`, and if need be one more level that makes it valid.
std::optional<Case> build_with_help(CaseBuilder& builder, const Options::Values& wanted,
                                    const std::vector<Level>& levels);

// Both, or nothing if they give one key two values.
std::optional<Options::Values> joined(Options::Values values, const Options::Values& more);

}  // namespace lockstep
