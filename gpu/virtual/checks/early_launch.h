// Programmatic dependent launch. A kernel that is launched so may begin before those ahead of it have ended. They still
// run one after the other here, and an early access that conflicts with an earlier kernel's is a stream race.
//
// How it works. A thread learns of the kernels ahead as it does of other threads, through nodes of the sync graph,
// which barriers and flags then pass on. griddepcontrol.wait gives it one that covers them whole. A poll of a flag
// gives it what shared_flags.h says. Every thread has what was fenced before a trigger. If every block of a kernel
// can trigger before it has waited, the next kernel overlaps its predecessors too.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// Rewords a stream race between an access of a kernel ahead and an early one.
void word_as_early_access(Finding& finding, const Timeline& timeline, Stamp ahead, Stamp early, Severity wording,
                          const std::string& place);

// Whether, on a card, a kernel of any stream may not have ended when this lane gets here.
bool may_be_running(CheckedWarp& warp, int lane, const Predecessor& kernel);

// griddepcontrol's two actions. A block that has not triggered does so when its last thread exits. The wait gives false
// while a kernel ahead is still running, as it may be in a rerun.
bool await_predecessors(CheckedWarp& warp, LaneMask lanes);
void let_dependents_start(CheckedWarp& warp);
[[gnu::noinline]] void trigger_by_exit(LaunchChecks& checks, const BlockOrder& block);

// For an access to global memory by a block that is early.
using StoresSameValue = std::function<bool(Stamp earlier, Stamp later)>;
[[gnu::noinline]] void check_overlap(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                                     Stamp stamp, const StoresSameValue& stores_same_value);
// For a read of global memory by a kernel that has a trigger.
[[gnu::noinline]] void note_read_near_trigger(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                                              Accessor reader, Judge& judge);
// A bulk copy or a cp.async reads until the wait that ends it, so that one may be late too.
void note_source_at_end(CheckedWarp& waiter, const AsyncWork& copy, const Region& region, size_t offset, size_t length);
void note_sources_at_end(CheckedWarp& waiter, const std::vector<CopySource>& sources, LaneMask lanes);

}  // namespace lockstep::vgpu
