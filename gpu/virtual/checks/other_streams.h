// A kernel of another stream orders nothing, unless it shares a flag, a counter or a lock with this one. Then what it
// has released counts, as shared_flags.h describes, and so does all that had to end before it could begin.
#pragma once

#include <optional>

#include "gpu/virtual/checks/race_wording.h"
#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// For a lane's access that conflicts with that of an operation which no event orders before this launch. Gives what is
// wrong, if anything. `key` and `describe` are for RaceCause::no_order.
[[gnu::noinline]] std::optional<RaceCause> judge_by_shared_flags(CheckedWarp& warp, const Instruction& instruction,
                                                                 int lane, Address address, Stamp earlier,
                                                                 const LaunchFindings::Key& key,
                                                                 const std::function<Finding()>& describe);

}  // namespace lockstep::vgpu
