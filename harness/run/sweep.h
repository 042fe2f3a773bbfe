#pragma once

#include <set>
#include <string>
#include <vector>

#include "cases/plan.h"
#include "harness/session/session.h"

namespace lockstep {

struct SweepOrder {
  Planner planner;
  double seconds = Deadline::kNever;
  // Operators that this backend lacks and another one has. It gets one case of each.
  std::vector<const Operator*> left_to_others;
  std::set<std::string> baseline_lines;  // of the cases that passed in the baseline
};

// Runs the session's shard of the plan on one backend, apart from the cases that the session already has.
// Returns false if the time ran out before the end of a fixed plan.
[[nodiscard]] bool sweep(Session& session, const Setup& setup, SweepOrder order);

}  // namespace lockstep
