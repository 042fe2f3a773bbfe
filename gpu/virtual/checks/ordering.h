// The events that order threads: barriers, __syncwarp, and a fence followed by a flag that another observes.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

void begin_block(BlockOrder& block, uint64_t number, size_t warps);
void join_cluster(BlockOrder& block, uint64_t cluster, Time start);
// Around each stretch in which the block runs.
void begin_turn(LaunchChecks& checks, BlockOrder& block);
inline void end_turn(LaunchChecks& checks, BlockOrder& block) { block.turns.back().end = checks.timeline.now(); }

// For an access by the lane's own block, without the sync graph.
inline bool is_ordered_in_block(const CheckedWarp& warp, Stamp earlier, int lane) {
  const Time time = stamps::time(earlier);
  const uint32_t thread = stamps::thread(earlier);
  if (time < warp.block_order().barrier_time || thread == warp.thread(lane)) return true;
  if (thread / kWarpSize != warp.index()) return false;
  const WarpOrder& order = warp.order();
  return time < order.synced || (!order.seen.empty() && time < order.seen[lane][thread % kWarpSize]);
}

// All that these lanes have done or know of.
SyncGraph::Node release(CheckedWarp& warp, LaneMask lanes);
// The part of it that they have fenced for their cluster.
SyncGraph::Node fenced_for_cluster(CheckedWarp& warp, LaneMask lanes);
void observe(CheckedWarp& warp, LaneMask lanes, SyncGraph::Node released);
// For a flag that needs a fence wider than the block.
void observe_from_afar(CheckedWarp& warp, int lane, SyncGraph::Node released);
// They observe and acquire it.
void come_after(CheckedWarp& warp, LaneMask lanes, SyncGraph::Node released, Scope scope);

// A barrier that holds all of a block's threads.
void order_block(LaunchChecks& checks, BlockOrder& block);
// One with a count, which orders those that pass it after those that came to it.
void arrive_at_barrier(CheckedWarp& warp, uint32_t barrier);
// The barrier within wgmma.wait_group passes on only the end of the products, and of the reads before their issue.
void arrive_with_products(CheckedWarp& warp, uint32_t barrier);
void pass_barrier(CheckedWarp& warp, LaneMask lanes, uint32_t barrier);
inline void reset_barrier(BlockOrder& block, uint32_t barrier) { block.released[barrier] = SyncGraph::kNothing; }

void order_lanes(CheckedWarp& warp, LaneMask lanes);
void fence(CheckedWarp& warp, LaneMask lanes, const MemoryAccess& order);
// The second half of an acquire pattern, for all that these lanes have observed.
void acquire(CheckedWarp& warp, LaneMask lanes, Scope scope);

// For a shuffle, a vote or a reduction of all lanes. It orders nothing, but the loads before it have been issued.
inline void note_convergence(CheckedWarp& warp) {
  warp.order().converged = warp.order().now = warp.checks().timeline.tick();
}

// One lane may observe a flag for the others, and tell them by a shuffle, a vote or a reduction. Of the lanes' own
// accesses, that orders only those that they have fenced.
void pass_on_flags(CheckedWarp& warp, LaneMask lanes);

// For atomic and volatile accesses. To observe a flag is to come after what it released, but only an acquire makes sure
// that loads see it: caches.h says what may go wrong without one.
void observe_flag(CheckedWarp& warp, int lane, const Target& target, const MemoryAccess& access);
// Fence or no fence, those that read the value of a volatile store come after that one store.
void observe_store(CheckedWarp& warp, LaneMask lanes, uint64_t block, Stamp store, Time launch = 0);
SyncGraph::Release store_itself(uint64_t block, Stamp store, Time launch);
void raise_flag(CheckedWarp& warp, int lane, const Target& target, const MemoryAccess& access, bool keeps_earlier);
// Those that wait at this mbarrier of the block's own come after a copy: after its end, and what its thread released.
void raise_for_work(CheckedWarp& warp, Address mbarrier, Stamp end, SyncGraph::Node released);

// A relaxed store releases nothing, but it does tell that its block has passed a barrier. Loads from before the barrier
// have as a rule finished by then, and CUB's in-place selection overwrites them on the strength of that.
void tell_of_barrier(CheckedWarp& warp, const Target& target);
void hear_of_barriers(CheckedWarp& warp, const Target& target);

}  // namespace lockstep::vgpu
