// Programmatic dependent launch. A kernel that is launched so may begin before the one ahead of it has ended. The two
// still run one after the other here, and an early access that conflicts with the earlier kernel's is a stream race.
//
// An access is early unless it comes after some thread's griddepcontrol.wait, as barriers and flags order them. Polling
// a flag that the kernel ahead has raised counts as a wait, since kernels may order themselves that way. A write that
// was fenced before its kernel's trigger is seen without one. If every block of a kernel can trigger before it has
// waited, the next kernel overlaps its predecessors too.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// griddepcontrol's two actions.
void await_predecessors(CheckedWarp& warp, LaneMask lanes);
void let_dependents_start(CheckedWarp& warp);

// For an access to global memory by a block that is early, or that has let its dependents start.
[[gnu::noinline]] void check_overlap(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                                     Stamp stamp);

// When a launch ends, sets `in_flight` to the kernels that the next one may overlap.
void leave_in_flight(LaunchChecks& checks, std::vector<Predecessor>& in_flight);

}  // namespace lockstep::vgpu
