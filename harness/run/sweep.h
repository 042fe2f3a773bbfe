#pragma once

#include <vector>

#include "cases/plan.h"
#include "harness/session/session.h"

namespace lockstep {

struct SweepOrder {
  Planner planner;
  int64_t typed = 0;  // the plan starts with this many cases that the user typed
  double seconds = Deadline::kNever;
  // Operators that this backend lacks and another one has. It gets one case of each.
  std::vector<const Operator*> left_to_others;
};

// Runs the session's shard of the plan on one backend, apart from the cases that the session already has.
void sweep(Session& session, const Setup& setup, SweepOrder order);

}  // namespace lockstep
