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
  bool names_a_tensor = false;
};

// Finds the levels that a pattern leaves room for, once and when they are needed. They do not depend on the seed.
class LevelFinder {
 public:
  LevelFinder(const Suite& suite, const CasePattern& pattern);

  // Of every option but the sizes.
  const std::vector<Level>& levels();
  const std::vector<Level>& call_levels();

 private:
  CaseBuilder builder_;
  std::optional<std::vector<Level>> levels_, call_levels_;
};

// A case with `wanted`, and if need be one more level that makes it valid.
std::optional<Case> build_with_help(CaseBuilder& builder, const Options::Values& wanted,
                                    const std::vector<Level>& levels);

// Both, or nothing if they give one key two values.
std::optional<Options::Values> joined(Options::Values values, const Options::Values& more);

}  // namespace lockstep
