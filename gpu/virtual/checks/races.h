#pragma once

#include "gpu/virtual/checks/async_work.h"
#include "gpu/virtual/checks/state.h"
#include "gpu/virtual/model/fast_paths.h"

namespace lockstep::vgpu {

void record_access(CheckedWarp& warp, const Instruction& instruction, const Target& target, AccessKind kind);
[[gnu::noinline]] void note_plain_load(CheckedWarp& warp, const Instruction& instruction, const Target& target);
// A plain load that only seeds a compare-and-swap loop counts as atomic.
void excuse_seeding_loads(CheckedWarp& warp, const Target& compare_and_swap);

[[gnu::noinline]] void save_pages_of(PastPages& past, const Target& target);
// Before global memory changes.
inline void save_past(CheckedWarp& warp, const Target& target) {
  if (warp.checks().past != nullptr) [[unlikely]] {
    save_pages_of(*warp.checks().past, target);
  }
}

// `span` bytes from `origin` hold all that is read. If it is 0, the whole array counts.
inline bool can_defer_read(const CheckedWarp& warp, SharedArray& array, size_t origin = 0, size_t span = 0) {
  const AccessHistory& history = *array.region.history;
  const Time barrier = warp.block_order().barrier_time;
  return kFastPaths && !warp.block_order().is_in_cluster &&
         (history.last_write() < barrier || (span != 0 && history.is_unwritten_since(barrier, origin, span))) &&
         array.deferred_reads.make_room();
}

// The footprint must last until the next barrier.
inline void defer_read(CheckedWarp& warp, Site site, SharedArray& array, const Footprint& footprint, size_t origin,
                       const TileRun* run = nullptr) {
  SharedArray::DeferredRead& read = array.deferred_reads.add();
  read.footprint = &footprint;
  read.origin = origin;
  read.stamp = stamps::make(warp.order().now, site, AccessKind::read, warp.thread(0));
  read.warp_sync = stamps::first_at(warp.order().synced);
  read.run = run;
  array.deferred_parts |= run != nullptr ? ~uint64_t{0} : array.parts_of(footprint);
}

// Reports the accesses that this one races with, and remembers it. For a store, call it before memory changes.
inline void check_races(CheckedWarp& warp, const Instruction& instruction, const Target& target, AccessKind kind) {
  if (target.region == nullptr || !target.region->history || !warp.checks().finds_races) return;
  if (target.shared != nullptr && target.shared->ledger) [[unlikely]] {
    check_against_async_work(warp, instruction, target, kind);
  }
  if (kind == AccessKind::read && warp.checks().program.has_compare_and_swap)
    note_plain_load(warp, instruction, target);
  if (target.shared == nullptr || kind != AccessKind::read ||
      !can_defer_read(warp, *target.shared, target.footprint->origin, target.footprint->span)) {
    return record_access(warp, instruction, target, kind);
  }
  const Footprint& lasting =
      target.is_pattern ? *target.footprint : target.shared->odd_footprints.emplace_back(*target.footprint);
  defer_read(warp, warp.site(instruction), *target.shared, lasting, lasting.origin);
}

}  // namespace lockstep::vgpu
