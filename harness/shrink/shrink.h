#pragma once

#include <optional>

#include "harness/cli/command.h"
#include "harness/session/bench.h"

namespace lockstep {

struct Shrinking {
  Shrunk shrunk;
  bool flaky = false;  // the line fails under some schedules, or in some runs, only
};

// The smallest line with the same fault as `failed`. Nothing if that line does not fail in a new process too.
std::optional<Shrinking> shrink_failure(Bench& bench, const Record& failed, const Deadline& deadline);

Command shrink_command();

}  // namespace lockstep
