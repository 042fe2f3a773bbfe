#pragma once

#include "gpu/virtual/machine/execution/targets.h"

namespace lockstep::vgpu {

void record_access(Warp& warp, const Instruction& instruction, const Target& target, AccessKind kind);
void note_plain_load(Warp& warp, const Instruction& instruction, const Target& target);
// A plain load that only seeds a compare-and-swap loop counts as atomic.
void excuse_seeding_loads(Warp& warp, const Target& compare_and_swap);

// Reports the accesses that this one races with, and remembers it. For a store, call it before memory changes.
inline void check_races(Warp& warp, const Instruction& instruction, const Target& target, AccessKind kind) {
  constexpr size_t kMostDeferredReads = 8192;
  if (target.region == nullptr || !target.region->history || !warp.launch().checks_races()) return;
  if (kind == AccessKind::read && warp.launch().program().has_compare_and_swap)
    note_plain_load(warp, instruction, target);
  if (target.shared == nullptr || kind != AccessKind::read ||
      target.region->history->last_write() >= warp.block().barrier_time() ||
      target.shared->deferred_reads.size() == kMostDeferredReads) {
    return record_access(warp, instruction, target, kind);
  }
  SharedArray::DeferredRead& read = target.shared->deferred_reads.emplace_back();
  read.footprint =
      target.is_pattern ? target.footprint : &target.shared->odd_footprints.emplace_back(*target.footprint);
  read.origin = target.footprint->origin;
  read.stamp = stamps::make(warp.order.now, warp.site(instruction), kind, warp.thread(0));
  read.warp_sync = stamps::first_at(warp.order.synced);
}

}  // namespace lockstep::vgpu
