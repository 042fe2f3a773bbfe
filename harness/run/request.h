#pragma once

// From the flags of `run` and the project's settings to the cases that it asks for.

#include <span>

#include "cases/plan.h"
#include "harness/session/session.h"

namespace lockstep {

// Whether a suite is run, as opposed to typed cases alone.
bool runs_a_suite(const Arguments& arguments);

// Throws bad input.
PlanRequest read_request(const Arguments& arguments, const Session& session, const Shard& shard);

// Those of the request's operators that none of these backends has.
std::vector<const Operator*> operators_lacking(const PlanRequest& request, std::span<const Setup> setups);

}  // namespace lockstep
