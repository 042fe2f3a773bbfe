#include "gpu/virtual/checks/flags.h"

#include <bit>

#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/races.h"

namespace lockstep::vgpu {
namespace {

// Whether an atomic or volatile store has anything to release, or anything earlier to replace.
bool may_order(const CheckedWarp& warp, const Instruction& instruction) {
  return instruction.access.releases || warp.checks().order.may_order_blocks();
}

// One thread may poll for its block, and tell it through shared memory. A row of values that goes there is data.
bool polls(const MemoryAccess& access, const Footprint& footprint) {
  return access.use >= ValueUse::tested ||
         (access.use == ValueUse::shared && std::has_single_bit(footprint.lanes & ~footprint.repeats));
}

void note_site(std::set<Site>& sites, const CheckedWarp& warp, const Instruction& instruction) {
  sites.insert(stamps::site(stamps::make(0, warp.site(instruction), AccessKind::read, 0)));
}

void note_if_raising(CheckedWarp& warp, const Instruction& instruction, LaneMask lanes) {
  if (instruction.access.releases || (lanes & warp.order().about_to_raise) != 0) {
    note_site(warp.checks().order.raising_sites, warp, instruction);
  }
}

void hear_from_other_kernels(CheckedWarp& warp, const Instruction& instruction, const Target& target) {
  const LaunchChecks& checks = warp.checks();
  if (target.shared == nullptr && (checks.overlap.may_share_flags || checks.past != nullptr))
    take_over_flags(warp, instruction, target);
}

void tell_other_kernels(CheckedWarp& warp, const Instruction& write, const Target& target, LaneMask lanes,
                        LaneMask changed) {
  const LaunchChecks& checks = warp.checks();
  if (target.shared == nullptr && (checks.program.releases_to_device || !checks.flags.kernels().empty()))
    hand_on_flags(warp, write, target, lanes, changed);
}

bool is_volatile_data(const MemoryAccess& access, const Target& target) {
  return access.is_volatile && target.shared == nullptr && !polls(access, *target.footprint);
}

}  // namespace

void check_strong_load(CheckedWarp& warp, const Instruction& load, const Target& target) {
  if (target.region == nullptr || !warp.checks().finds_races) return;
  const LaneMask lanes = target.footprint->lanes;
  hear_from_other_kernels(warp, load, target);
  if (!warp.checks().order.flags.empty()) {
    for (const int lane : EachLane(lanes)) observe_flag(warp, lane, target, load.access);
  }
  hear_of_barriers(warp, target);
  check_races(warp, load, target, is_volatile_data(load.access, target) ? AccessKind::read : AccessKind::atomic_read);
  if (load.access.acquires) acquire(warp, lanes, load.access.scope);
}

void check_strong_store(CheckedWarp& warp, const Instruction& store, const Target& target) {
  if (target.region == nullptr || !warp.checks().finds_races) return;
  const LaneMask lanes = target.footprint->lanes;
  note_if_raising(warp, store, lanes);
  hear_from_other_kernels(warp, store, target);
  if (!store.access.is_volatile) {
    check_races(warp, store, target, AccessKind::atomic_write);
    if (target.shared == nullptr) tell_of_barrier(warp, target);
  } else if (target.shared == nullptr) {
    // It has a time to itself, so that to observe it is to come after no other access.
    warp.order().now = warp.checks().timeline.tick();
    check_races(warp, store, target, AccessKind::write);
    warp.order().now = warp.checks().timeline.tick();
  } else {
    const bool is_flag = (lanes & ~warp.order().has_fenced) == 0;
    check_races(warp, store, target, is_flag ? AccessKind::atomic_write : AccessKind::write);
    if (!is_flag) return;
  }
  for (const int lane : EachLane(may_order(warp, store) ? lanes : 0))
    raise_flag(warp, lane, target, store.access, false);
  tell_other_kernels(warp, store, target, lanes, lanes);
}

void check_atomic(CheckedWarp& warp, const Instruction& atomic, const Target& target, const Atomic& event) {
  if (target.region == nullptr || !warp.checks().finds_races) return;
  const LaneMask lanes = target.footprint->lanes, changed = event.changed;
  const auto kind = static_cast<AtomicKind>(atomic.mode);
  const bool may_fail = kind == AtomicKind::compare_and_swap;
  if (may_fail) excuse_seeding_loads(warp, target);
  // To take a ticket from a counter is not to poll it, whatever is done with the ticket.
  if ((kind != AtomicKind::update || changed == 0) && polls(atomic.access, *target.footprint)) {
    note_site(warp.checks().order.polling_sites, warp, atomic);
    warp.block_order().has_taken_lock |= changed != 0;
  }
  note_if_raising(warp, atomic, lanes);
  hear_from_other_kernels(warp, atomic, target);
  warp.order().about_to_raise &= ~lanes;

  // The access is ordered after what it observes, and before the time that its release takes.
  Time time = warp.order().now;
  for (uint32_t turn = 0, turns = may_order(warp, atomic) ? kWarpSize : 0; turn < turns; ++turn) {
    const int lane = event.order.lane(turn);
    if (!has_lane(lanes, lane)) continue;
    if (!atomic.outputs.empty()) observe_flag(warp, lane, target, atomic.access);  // `red` is no read
    if (!may_fail || has_lane(changed, lane)) raise_flag(warp, lane, target, atomic.access, true);
  }
  tell_other_kernels(warp, atomic, target, may_fail ? changed : lanes, changed);
  std::swap(warp.order().now, time);
  check_races(warp, atomic, target, AccessKind::atomic_write);
  warp.order().now = time;
  if (atomic.access.acquires) acquire(warp, lanes, atomic.access.scope);
}

bool are_used_as_flag(const LaunchChecks& checks, Stamp earlier, Stamp later) {
  if (!stamps::is_strong(earlier) || !stamps::is_strong(later)) return false;
  // How another launch used its sites is forgotten, so it gets the benefit of the doubt.
  if (stamps::time(earlier) < checks.timeline.start()) {
    return is_atomic(stamps::kind(earlier)) || is_atomic(stamps::kind(later));
  }
  const auto signals = [&](Stamp writer, Stamp reader) {
    const AccessKind kind = stamps::kind(reader);
    if (!writes(stamps::kind(writer)) || kind == AccessKind::write) return false;
    return kind == AccessKind::atomic_read || checks.order.raising_sites.contains(stamps::site(writer)) ||
           (kind == AccessKind::atomic_write && checks.order.polling_sites.contains(stamps::site(reader)));
  };
  return signals(earlier, later) || signals(later, earlier);
}

}  // namespace lockstep::vgpu
