#include "gpu/virtual/checks/flag_trails.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kLongestTrail = 2048, kMostWritesOfALaunch = 1 << 18;
constexpr size_t kMostKernels = 64;
// Of all kernels together. One that the current launch overlaps is far likelier to be needed.
constexpr size_t kMostKeptNodes = 1 << 19, kMostNodesInUse = 1 << 23;

void drop_oldest(FlagTrail& trail, size_t count) {
  if (count == 0) return;
  trail.last_unkept = stamps::time(trail.changes[count - 1].write);
  trail.changes.erase(trail.changes.begin(), trail.changes.begin() + static_cast<ptrdiff_t>(count));
}

// A thread tests the atomic with which it takes a lock, and as a rule not the one that gives it back. Gives whether
// this change is of the second kind.
bool note_hold(BlockOrder& block, Address flag, const MemoryAccess& access, uint64_t before, uint64_t after) {
  const auto hold = block.holds.find(flag);
  const bool frees = hold != block.holds.end() && hold->second.free_value == after;
  if (access.use != ValueUse::data && !frees) {
    ++block.holds.try_emplace(flag, Hold{.free_value = before}).first->second.count;
    return false;
  }
  if (hold == block.holds.end()) return false;
  if (frees || --hold->second.count == 0) block.holds.erase(hold);
  return true;
}

}  // namespace

uint64_t value_at(const Target& target, int lane) {
  uint64_t value = 0;
  std::memcpy(&value, target.bytes(lane), std::min<size_t>(sizeof value, target.footprint->size));
  return value;
}

const FlagTrail* FlagTrails::find(Address flag) const {
  const auto trail = trails_.find(flag);
  return trail != trails_.end() ? &trail->second : nullptr;
}

bool FlagTrails::note_write(CheckedWarp& warp, const MemoryAccess& access, const Target& target, int lane,
                            uint64_t before, uint64_t after) {
  LaunchChecks& checks = warp.checks();
  Predecessor& own = checks.overlap.own;
  const Address address = target.address(lane);
  const bool has_room = checks.overlap.flag_writes < kMostWritesOfALaunch;
  const bool releases = access.releases || warp.order().fenced_for_device[lane] != SyncGraph::kNothing;
  const bool may_take_lock = has_room && access.use != ValueUse::data && checks.program.releases_to_device;
  if (!releases && !may_take_lock && !trails_.contains(address)) return false;

  FlagTrail& trail = trails_[address];
  if (std::exchange(trail.last_launch, own.start) != own.start) {
    ++trail.launches;
    own.flags.push_back(address);
  }
  const Time now = warp.order().now;
  const bool can_follow = has_room && access.elements == 1;
  if (!can_follow) {
    trail.changes.clear();
    trail.last_unkept = now;
  } else if (trail.size != 0 && (trail.value != before || trail.size != access.size())) {
    drop_oldest(trail, trail.changes.size());
  }
  trail.value = after;
  trail.size = access.size();
  // A write that changes nothing still hides the earlier values from all who come after it. A poll does not.
  if (before == after && access.use != ValueUse::data) return false;
  const bool gives_back = before != after && note_hold(warp.block_order(), address, access, before, after);
  if (!can_follow) return false;

  ++checks.overlap.flag_writes;
  if (trail.changes.size() == kLongestTrail) drop_oldest(trail, kLongestTrail / 2);
  const auto flag = checks.order.flags.find({address, LaunchOrder::Flag::kDevice});
  trail.changes.push_back({.before = before,
                           .released = flag != checks.order.flags.end() ? flag->second.released : SyncGraph::kNothing,
                           .is_idle = before == after,
                           .follows_trigger = warp.block_order().first_trigger != 0,
                           .is_held = warp.block_order().holds.contains(address),
                           .gives_back = gives_back,
                           .block = warp.block_order().number,
                           .write = stamps::make(now, kNoSite, AccessKind::atomic_write, warp.thread(lane))});
  return true;
}

// One that a programmatic launch may still overlap has another owner, and stays.
void FlagTrails::forget_old_kernels(const Timeline& timeline) {
  size_t nodes = 0;
  for (size_t newer = 0, index = kernels_.size(); index-- > 0; ++newer) {
    Predecessor& kernel = *kernels_[index];
    if (kernels_[index].use_count() > 1) continue;
    kernel.late_reads.clear();
    const size_t size = kernel.order->graph.size() + kernel.flags.size();
    if (newer < kMostKernels && nodes + size <= (timeline.is_ordered(kernel.end) ? kMostKeptNodes : kMostNodesInUse)) {
      nodes += size;
      continue;
    }
    forget(kernel);
    kernels_.erase(kernels_.begin() + static_cast<ptrdiff_t>(index));
  }
}

void FlagTrails::forget(const Predecessor& kernel) {
  for (const Address address : kernel.flags) {
    FlagTrail& trail = trails_.at(address);
    const auto is_older = [&](const FlagTrail::Change& change) { return stamps::time(change.write) <= kernel.end; };
    drop_oldest(trail, std::ranges::partition_point(trail.changes, is_older) - trail.changes.begin());
    if (--trail.launches == 0) trails_.erase(address);
  }
}

}  // namespace lockstep::vgpu
