#pragma once

// What a run does about failures, before and after its plan.

#include <vector>

#include "harness/session/session.h"

namespace lockstep {

// Tries the remembered lines of these operators, and hunts the flaky ones again. They lie outside the plan, so that a
// new line in the file does not keep shards from merging or a run from resuming.
void retry_remembered(Session& session, const Setup& setup, const std::vector<const Operator*>& operators);

// Shrinks one of the backend's new failures of each cause, and remembers the lines.
void shrink_one_of_each_cause(Session& session, const Setup& setup, double seconds);

}  // namespace lockstep
