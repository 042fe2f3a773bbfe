// Which other kernels a launch may run beside on a card, and what it leaves for those that may run beside it.
// early_launch.h and other_streams.h judge their accesses.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// Once the launch has its place in the timeline, and when it ends.
void begin_overlap(LaunchChecks& checks, const Queue& queue, bool can_start_early);
void leave_in_flight(LaunchChecks& checks);

}  // namespace lockstep::vgpu
