// The seam between the interpreter and the checks. Whichever handler makes it, every access of a kernel comes to one
// on_access(), once for each object that its lanes touch. The bounds are settled by then. To add a check of accesses,
// write it in a file here, keep what it remembers in state.h, and call it from the events that it needs.
#pragma once

#include "gpu/virtual/checks/discarded_loads.h"
#include "gpu/virtual/checks/flags.h"
#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/races.h"
#include "gpu/virtual/checks/sampled_access.h"
#include "gpu/virtual/checks/touches.h"
#include "gpu/virtual/checks/undefined_memory.h"

namespace lockstep::vgpu {

// Before the bytes move.
struct Load {};
struct Store {};
struct AsyncStore {};  // when it begins; it comes again as a Store once it is awaited
struct BeforeAtomic {};
// After they have, an atomic comes again as the Atomic of flags.h.

// All the loads of a run at once, if the checks agree to that.
struct TileLoads {
  const TileRun& run;
  size_t origin;  // of the target's footprint, for a load with no offset of its own
};

inline bool may_be_undefined(const Target& target) { return target.region == nullptr || !target.region->defined.all(); }

inline void check_order_of_load(CheckedWarp& warp, const Instruction& load, const Target& target) {
  note_touch(warp, load, target, false);
  if (load.control == Control::poll) {
    check_strong_load(warp, load, target);
  } else {
    check_races(warp, load, target, AccessKind::read);
  }
}

[[gnu::noinline]] inline void check_order_of_used_lanes(CheckedWarp& warp, const Instruction& load, Target target) {
  const Footprint used = without_lanes(*target.footprint, discarding_lanes(warp, load.target));
  target.footprint = &used;
  target.is_pattern = false;
  if (used.lanes != 0) check_order_of_load(warp, load, target);
}

inline void on_access(CheckedWarp& warp, const Instruction& load, const Target& target, Load) {
  note_sampled_access(warp, load, target);
  if ((discarding_lanes(warp, load.target) & target.footprint->lanes) == 0) [[likely]] {
    check_order_of_load(warp, load, target);
  } else {
    check_order_of_used_lanes(warp, load, target);
  }
  if (may_be_undefined(target) && warp.checks().finds_undefined) load_definedness(warp, load, target);
}

inline void on_access(CheckedWarp& warp, const Instruction& store, const Target& target, Store) {
  note_sampled_access(warp, store, target);
  note_touch(warp, store, target, true);
  if (store.control == Control::poll) {
    check_strong_store(warp, store, target);
  } else {
    check_races(warp, store, target, AccessKind::write);
  }
  if (may_be_undefined(target) || warp.frame().undefined.any()) store_definedness(warp, store, target);
}

inline void on_access(CheckedWarp& warp, const Instruction& store, const Target& target, AsyncStore) {
  check_races(warp, store, target, AccessKind::write);
  undefine_until_copied(target);
}

inline void on_access(CheckedWarp& warp, const Instruction& atomic, const Target& target, BeforeAtomic) {
  note_sampled_access(warp, atomic, target);
  if (warp.checks().past != nullptr && target.region != nullptr && target.shared == nullptr) {
    note_use_of_host_memory(warp, target);
    save_past(warp, target);
  }
  if (target.region != nullptr && may_be_undefined(target) && target.region->is_host_visible())
    notice_host_writes(target);
}

inline void on_access(CheckedWarp& warp, const Instruction& atomic, const Target& target, const Atomic& event) {
  note_touch(warp, atomic, target, event.changed != 0, true);
  const bool tracks = warp.checks().finds_undefined && (may_be_undefined(target) || warp.frame().undefined.any());
  for (uint32_t turn = 0; tracks && turn < kWarpSize; ++turn) {
    const int lane = event.order.lane(turn);
    if (!has_lane(target.footprint->lanes, lane)) continue;
    for (size_t i = 0; i < atomic.access.elements; ++i) update_definedness(warp, atomic, target, lane, i);
  }
  check_atomic(warp, atomic, target, event);
}

// Gives false, with nothing done, where a check needs to see each as a Load.
inline bool on_access(CheckedWarp& warp, const Instruction&, const Target& target, TileLoads event) {
  if (warp.checks().program.has_compare_and_swap || warp.frame().context != kNoSite || target.shared->is_reserved ||
      target.shared->ledger || may_be_undefined(target) || !can_defer_read(warp, *target.shared)) {
    return false;
  }
  const std::optional<LaneMask> discarding = discarding_lanes(warp, event.run);
  if (!discarding || *discarding == kAllLanes) return discarding.has_value();
  const Footprint& used =
      *discarding == 0 ? *target.footprint
                       : target.shared->odd_footprints.emplace_back(without_lanes(*target.footprint, *discarding));
  defer_read(warp, kNoSite, *target.shared, used, event.origin, &event.run);
  return true;
}

}  // namespace lockstep::vgpu
