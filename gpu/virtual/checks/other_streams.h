// A kernel of another stream orders nothing, unless it shares a flag, a counter or a lock with this one. Then what it
// has released counts, as shared_flags.h describes, and so does all that had to end before it could begin.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// Two accesses that conflict, of which the later is a lane's of this warp. No event orders the earlier one's operation
// before this launch.
struct StreamConflict {
  CheckedWarp& warp;
  const Instruction& instruction;
  const Region& region;
  size_t offset;
  Stamp earlier, later;
};

// Reports it unless flags order the two. `key` is for the case that nothing does.
[[gnu::noinline]] void judge_stream_conflict(const StreamConflict& conflict, LaunchFindings::Key key);
// For lanes that have read the value of another kernel's volatile store. They may go on to lower that flag.
[[gnu::noinline]] void observe_other_kernels_store(CheckedWarp& warp, LaneMask lanes, Stamp store);

}  // namespace lockstep::vgpu
