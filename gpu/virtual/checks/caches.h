// What can go wrong where a thread has observed a flag, but nothing has acquired what the flag released.
//
// By the PTX manual that is a data race. Yet much real code does it, and on a card it fails in one way: a load is
// served from a line that the multiprocessor's own cache took in before the write. So the verdict depends on the
// access:
// - A load through that cache is an error if its block loaded the line before it came after the write.
// - Any other such load is a warning, since another block on the multiprocessor may have loaded the line.
// - A store is a warning under a lock, whose taker is expected to fence. Otherwise it is no finding.
// - A load that bypasses that cache (volatile, atomic, .cg or .cv) is no finding.
// - But after a fence whose scope is too small for the flag, each of them is an error.
//
// What it can miss. An acquire counts for the whole block from then on, so a warp that lacks its own is seen only under
// seeds that run it first. And it covers all that the thread has observed, where the manual's covers one location.
#pragma once

#include <optional>

#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/race_wording.h"
#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// After any access to global memory.
[[gnu::noinline]] void note_cached_lines(CheckedWarp& warp, const Instruction& instruction, const Target& target);

// For a lane's access that conflicts with an earlier one by `block`, of which the lane knows through flags. `launch` is
// as in SyncGraph::Release.
std::optional<RaceCause> missing_acquire(CheckedWarp& warp, const Instruction& instruction, int lane, Address address,
                                         uint64_t block, Stamp earlier, Time launch = 0);
// The same for another kernel's access. No fence refreshes the read-only cache.
inline std::optional<RaceCause> fault_of_poll(CheckedWarp& warp, const Instruction& instruction, int lane,
                                              Address address, const OtherAccess& earlier) {
  if (instruction.access.cache == Cache::read_only) return RaceCause::read_only_cache;
  return missing_acquire(warp, instruction, lane, address, earlier.block, earlier.stamp, earlier.launch);
}

}  // namespace lockstep::vgpu
